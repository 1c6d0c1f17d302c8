"""One weighted fit of the default predictor, beside scikit-learn's plain boosting.

python benchmarks/binning.py
"""

from functools import partial
from timeit import repeat

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from genrotda.method.predictor import default_predictor

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for rows in 4_500, 112_500:
        # As in step 4: eight columns with many values, and five with few.
        X = np.hstack([rng.normal(size=(rows, 8)), rng.integers(0, 12, (rows, 5))])
        y, weights = X[:, 0] + rng.normal(size=rows), rng.integers(1, 3, rows)
        quick = default_predictor()
        plain = HistGradientBoostingRegressor(**quick.get_params())
        with threadpool_limits(1):  # as in `compare`
            ours, theirs = (
                min(repeat(partial(model.fit, X, y, weights), number=1, repeat=3))
                for model in (quick, plain)
            )
        print(f"{rows:,} simulated rows: {ours:.3f} s, {theirs / ours:.1f} times as fast")
