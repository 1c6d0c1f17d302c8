"""`GenROTDA`: the four steps as one scikit-learn estimator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from genrotda.method.anchor import default_anchor, fit_anchor
from genrotda.method.checks import as_rows, check_positive
from genrotda.method.generator import Labelled, LossWeights, fit_generator
from genrotda.method.predictor import fit_predictor
from genrotda.method.transport import check_transport, couple

_Result = TypeVar("_Result")


class GenROTDA(RegressorMixin, BaseEstimator):
    """Predict a non-negative target in a new domain, from an old one and a few new labels.

    The paper's nine methods are settings: ``GenROTDA(A, T, **METHODS["ROTDA"])``.

    Parameters
    ----------
    anchor_features, transfer_features : lists of column names, or of column numbers
        The stable features A, and the features T that the generator and the transport move.
    anchor, predictor : regressors, optional
        By default a random forest and gradient boosting. ``anchor="none"`` makes a(A) zero.
    generator : bool
    mmd_weight, identity_weight, label_weight, supervised_weight : float
        The weights of the generator's four loss terms.
    generator_steps : int
    transport : "trim", "partial", "unbalanced" or None
    keep_mass, reg : float
        As in `robust_transport`.
    train_on : "both", "source", "target" or "nothing"
        The rows that the residual predictor is fitted on.
    target_weight : float
        What a labelled target row counts there, against 1 for a source row.
    random_state : int, RandomState or None

    Attributes
    ----------
    anchor_, generator_, predictor_ : the fitted steps; None where a step is off
    moved_ : the source's standardised transfer features after steps 2 and 3
    target_trust_ : for each target row in order, the share of its mass that the transport used
    """

    __metadata_request__fit: ClassVar = {"sample_domain": True}

    def __init__(
        self,
        anchor_features: Sequence[str | int] = (),
        transfer_features: Sequence[str | int] = (),
        *,
        anchor: Any = None,
        predictor: Any = None,
        generator: bool = True,
        mmd_weight: float = 1.0,
        identity_weight: float = 0.1,
        label_weight: float = 0.1,
        supervised_weight: float = 0.1,
        generator_steps: int = 150,
        transport: str | None = "trim",
        keep_mass: float = 0.8,
        reg: float = 0.05,
        train_on: str = "both",
        target_weight: float = 2.0,
        random_state: Any = 0,
    ) -> None:
        self.anchor_features = anchor_features
        self.transfer_features = transfer_features
        self.anchor = anchor
        self.predictor = predictor
        self.generator = generator
        self.mmd_weight = mmd_weight
        self.identity_weight = identity_weight
        self.label_weight = label_weight
        self.supervised_weight = supervised_weight
        self.generator_steps = generator_steps
        self.transport = transport
        self.keep_mass = keep_mass
        self.reg = reg
        self.train_on = train_on
        self.target_weight = target_weight
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_domain: ArrayLike | None = None,
        shared: dict[str, Any] | None = None,
    ) -> Self:
        """Fit on source rows (`sample_domain` > 0) and target rows (< 0; NaN `y` if unlabelled).

        Fits that are given one `shared` dict compute the steps that they have in common once.
        """
        weights = self._check_settings()
        stable, transfer = self._columns(X)
        z, source, target, labelled = _check_labels(y, sample_domain, len(stable))
        state = self.random_state
        seed = state if isinstance(state, int) else check_random_state(state).randint(2**31)
        self.n_features_in_ = X.shape[1] if hasattr(X, "shape") else len(X[0])
        self.scaler_ = StandardScaler().fit(transfer[source])
        transfer = self.scaler_.transform(transfer)

        # 1. Anchor and residual
        self.anchor_, held_out = _once(
            shared, fit_anchor, self._anchor(), stable[labelled], z[labelled], seed
        )
        level = self.anchor_.predict(stable[source])
        old = Labelled(transfer[source], level, z[source] - level)
        new = Labelled(transfer[labelled], held_out, z[labelled] - held_out)
        moved, pool = old.features, transfer[target]

        # 2. Generator
        self.generator_ = None
        if self.generator:
            trust = None
            if self.transport in ("partial", "unbalanced"):  # shield the MMD term as well
                screen = _once(shared, couple, moved, pool, *self._transport())
                trust = screen.move(moved)[1], screen.trust(pool)
            self.generator_ = _once(
                shared, fit_generator, old, new, pool, weights, self.generator_steps, seed, trust
            )
            moved = self.generator_(moved)

        # 3. Robust transport
        self.target_trust_ = np.ones(len(pool))
        if self.transport:
            plan = self._couple(moved, pool, shared)
            moved, self.target_trust_ = plan.move(moved)[0], plan.trust(pool)
        self.moved_ = moved

        # 4. Residual predictor
        self.predictor_ = None
        if self.train_on != "nothing":
            features = np.block(
                [[moved, stable[source], level[:, None]],
                 [new.features, stable[labelled], held_out[:, None]]]
            )  # fmt: skip
            shares = self.train_on != "target", (self.train_on != "source") * self.target_weight
            weight = np.repeat(shares, [len(level), len(held_out)]).astype(float)
            residual, used = np.append(old.residual, new.residual), weight > 0
            self.predictor_ = fit_predictor(
                self.predictor, features[used], residual[used], weight[used], seed
            )
        return self

    def predict(self, X: Any, anchor_values: np.ndarray | None = None) -> np.ndarray:
        """exp(a(A) + r) - 1 for target rows, clipped at 0. Pass `anchor_values` if known."""
        check_is_fitted(self, "predictor_")
        stable, transfer = self._columns(X)
        if not isinstance(X, pd.DataFrame) and np.shape(X)[1] != self.n_features_in_:
            raise ValueError(f"X has {np.shape(X)[1]} columns; fit saw {self.n_features_in_}.")
        z = self.anchor_.predict(stable) if anchor_values is None else anchor_values
        if self.predictor_ is not None:
            features = np.column_stack([self.scaler_.transform(transfer), stable, z])
            z = z + self.predictor_.predict(features)
        return np.maximum(np.expm1(z), 0)

    def _anchor(self) -> Any:
        if isinstance(self.anchor, str):
            return DummyRegressor(strategy="constant", constant=0.0)
        return default_anchor() if self.anchor is None else self.anchor

    def _transport(self) -> tuple[float, float, str]:
        return self.keep_mass, self.reg, self.transport or "trim"

    def _couple(self, source: np.ndarray, target: np.ndarray, shared: dict | None) -> Any:
        if self.transport != "trim" or self.keep_mass < 1:
            return _once(shared, couple, source, target, *self._transport())
        # Untrimmed transport is the default plan without its threshold, so both share one solve.
        return replace(
            _once(shared, couple, source, target, 0.8, self.reg, "trim"), threshold=np.inf
        )

    def _columns(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
        picked = []
        for name in "anchor_features", "transfer_features":
            columns = getattr(self, name)
            if isinstance(columns, str) or not len(columns):
                raise ValueError(f"{name} must be a list of at least one column of X.")
            if absent := [column for column in columns if column not in table]:
                if not all(isinstance(c, int | np.integer) and c < table.shape[1] for c in columns):
                    raise ValueError(f"X has no column {absent}, which {name} names.")
                columns = table.columns[list(columns)]
            picked.append(as_rows(table[list(columns)], f"X, in {name},"))
        return picked[0], picked[1]

    def _check_settings(self) -> LossWeights:
        check_transport(*self._transport())
        check_positive("target_weight", self.target_weight)
        check_positive("generator_steps", self.generator_steps)
        weights = {name: getattr(self, f"{name}_weight") for name in LossWeights._fields}
        for name, weight in weights.items():
            check_positive(f"{name}_weight", weight, zero=True)
        if self.train_on not in (choices := ("both", "source", "target", "nothing")):
            raise ValueError(f"train_on must be one of {choices}, not {self.train_on!r}.")
        if isinstance(self.anchor, str) and self.anchor != "none":
            raise ValueError(f"anchor must be a regressor, None or 'none', not {self.anchor!r}.")
        return LossWeights(**weights)


def _check_labels(
    y: ArrayLike, sample_domain: ArrayLike | None, rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """log(1 + y), and which rows are source, target, and labelled target."""
    if sample_domain is None:
        raise ValueError("Pass sample_domain: above 0 for source rows, below 0 for target rows.")
    labels, domain = np.array(y, dtype=float), np.array(sample_domain, dtype=float)
    if labels.shape != (rows,) or domain.shape != (rows,):
        raise ValueError(f"y and sample_domain must each have one value for X's {rows} rows.")
    source, target, known = domain > 0, domain < 0, ~np.isnan(labels)
    if not (source | target).all() or not source.any() or not target.any():
        raise ValueError("sample_domain needs source rows (> 0), target rows (< 0) and no others.")
    if (labels < 0).any() or np.isinf(labels).any():
        raise ValueError("y must be finite and non-negative, or NaN where unlabelled.")
    if not known[source].all():
        raise ValueError("Every source row needs a label, but y is NaN in some.")
    if (target & known).sum() < 2:
        raise ValueError("The anchor needs at least 2 labelled target rows.")
    return np.log1p(labels), source, target, target & known


def _once(shared: dict[str, Any] | None, step: Callable[..., _Result], *inputs: Any) -> _Result:
    if shared is None:
        return step(*inputs)
    key = f"{step.__name__} {joblib.hash(inputs)}"
    if key not in shared:
        shared[key] = step(*inputs)
    return shared[key]
