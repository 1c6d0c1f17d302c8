"""The experiments: their settings, data and protocol, and `compare`, which runs them."""
