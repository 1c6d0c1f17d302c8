"""Beyond the paper: `CountTransfer`, which treats the paper's own few rows as counts.

Start with estimator.py. The forecaster shares the tools in poisson.py.
"""
