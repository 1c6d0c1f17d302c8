"""The daily job: the forecast, its backtest, and the two commands that run them."""
