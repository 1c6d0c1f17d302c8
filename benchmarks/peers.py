"""skada's methods for regression beside `CountTransfer`, on the same samples of all pairs.

    python benchmarks/peers.py TRIPS docs/tables/peers.csv

As skada ships them, they use no target label, which would be an unfair start. So each one takes the
place of steps 2 and 3 in the paper's pipeline, and keeps its anchor, its labels and its predictor.
JDOT and kernel mean matching did badly by default, and have the best of a few settings on pairs up
to 2024.
"""

import sys
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import skada
from sklearn.base import BaseEstimator, RegressorMixin, clone

from genrotda import METHODS, CountTransfer, GenROTDA, compare
from genrotda.method.predictor import default_predictor
from genrotda.study.features import CALENDAR, TRANSFER
from genrotda.study.months import Pairs
from genrotda.study.settings import Settings

STABLE = ["lat", "lng", *CALENDAR]


class Weighted(RegressorMixin, BaseEstimator):
    """The paper's predictor, whose first rows, those of the source, get these further weights."""

    def __init__(self, source_weights: np.ndarray) -> None:
        self.source_weights = source_weights

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        weights = sample_weight.copy()
        weights[: len(self.source_weights)] *= self.source_weights / self.source_weights.mean()
        self.model_ = default_predictor().fit(X, y, sample_weight=weights)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)


class Peer:
    """Fine-tuning on source rows that a skada adapter has moved or weighted."""

    random_state = 0

    def __init__(self, adapter: Any) -> None:
        self.adapter = adapter

    def fit(self, X: pd.DataFrame, y: np.ndarray, sample_domain: np.ndarray) -> None:
        adapter, is_source = clone(self.adapter), sample_domain > 0
        adapted = adapter.fit_transform(X[TRANSFER].to_numpy(), sample_domain=sample_domain)
        weights = np.ones(is_source.sum())
        if isinstance(adapted, tuple):
            weights = adapted[1]["sample_weight"][is_source]
        else:  # CORAL also centres the rows
            X[TRANSFER] = adapted + getattr(adapter, "mean_target_", 0)
        settings = METHODS["Fine-tuning"] | {"predictor": Weighted(weights)}
        self.model = GenROTDA(STABLE, TRANSFER, random_state=self.random_state, **settings)
        self.model.fit(X, y, sample_domain)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(X)


class Jdot:
    """The paper's anchor. Then JDOT carries every known residual over to the target's rows."""

    random_state = 0

    def __init__(self, model: skada.JDOTRegressor) -> None:
        self.model = model

    def fit(self, X: pd.DataFrame, y: np.ndarray, sample_domain: np.ndarray) -> None:
        self.anchor = GenROTDA(STABLE, TRANSFER, random_state=self.random_state)
        self.anchor.set_params(**METHODS["Anchor-only"]).fit(X, y, sample_domain)
        residual = np.log1p(y) - np.log1p(self.anchor.predict(X))
        known, is_target = ~np.isnan(y), sample_domain < 0
        features = self.features(X)
        self.spread = features.std(axis=0)
        rows = np.vstack([features[known], features[is_target]]) / self.spread
        labels = np.append(residual[known], np.zeros(is_target.sum()))
        self.model.fit(rows, labels, np.repeat([1, -1], [known.sum(), is_target.sum()]))

    def features(self, X: pd.DataFrame) -> np.ndarray:
        return np.column_stack([X[TRANSFER + STABLE], np.log1p(self.anchor.predict(X))])

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        features = self.features(X)
        return np.expm1(features[:, -1] + self.model.predict(features / self.spread))


if __name__ == "__main__":
    data, out = sys.argv[1:]
    methods = {
        "Fine-tuning": METHODS["Fine-tuning"],
        "CORAL": Peer(skada.CORALAdapter()),
        "Linear transport": Peer(skada.LinearOTMappingAdapter()),
        "Weights by a classifier": Peer(skada.DiscriminatorReweightAdapter()),
        "Weights by KLIEP": Peer(skada.KLIEPReweightAdapter([0.1, 0.3, 1], random_state=0)),
        "Weights by kernel mean matching": Peer(skada.KMMReweightAdapter(smooth_weights=True)),
        "JDOT": Jdot(skada.JDOTRegressor(default_predictor(), alpha=0.1, n_iter_max=10)),
        "CountTransfer (ours)": CountTransfer(),
    }
    result = compare(Pairs(Settings(data=str(Path(data).resolve()))).tasks, methods, seeds=1)
    table = result.summary().join(result.against("Fine-tuning", "mae_whole"))
    table.round(4).to_csv(out)
    print(table.round(3).to_string())
