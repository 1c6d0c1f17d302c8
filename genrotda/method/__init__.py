"""Gen-ROTDA. Nothing here knows of bicycles, files or plots.

Read the four steps first: `anchor`, `generator`, `transport` and `predictor`. Then read
`GenROTDA.fit` in `estimator`, which joins them. `rounding` makes a fit the same on every
processor. The other modules only support these.
"""
