"""Beyond the paper: a count forecaster for operators."""
