"""`GenROTDA`: the four steps as one scikit-learn estimator."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Self, get_type_hints

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_memory

from genrotda.method import inputs, parameters
from genrotda.method.anchor import fit_anchor
from genrotda.method.fast.coupling import couple, trusted_rows
from genrotda.method.generator import Generator, LossWeights, fit_generator, repeatable_torch
from genrotda.method.inputs import Clouds, Labelled
from genrotda.method.own_steps import own_move
from genrotda.method.parameters import Count, KeepMass, NonNegative, Positive, Reg, Transport
from genrotda.method.predictor import fit_predictor, predictor_inputs
from genrotda.method.repair import fit_feature_anchor, move_helps
from genrotda.method.rounding import Scaler, log_labels

_WEIGHTS = LossWeights()
# The values under which these settings do what the versions without them did.
_LATER_SETTINGS = {
    "memory": None,
    "predictor_sees": "all",
    "align_to": "target",
    "shield": "auto",
    "residual_features": False,
    "trimming": None,
    "feature_anchors": False,
    "check_move": False,
}


class GenROTDA(RegressorMixin, BaseEstimator):
    """Predict a non-negative target in a new domain, from an old one and a few new labels.

    The paper's nine methods are settings: ``GenROTDA(A, T, **METHODS["ROTDA"])``. Its formula
    undoes a logarithm, so predictions tend to be too low. Do not add them up to plan for a total.

    Features must be finite numbers. Those that you name are found anywhere in a DataFrame, and
    numbered ones need the same columns as in `fit`.

    Parameters
    ----------
    anchor_features : list of column names, or of column numbers
        The stable features A, which mean the same in both domains.
    transfer_features : list of column names, or of column numbers
        The features T, which the generator and the transport move.
    anchor : regressor, None or "none"
        The model of step 1. None is a random forest with 6 rows or more in a leaf, and "none"
        makes a(A) zero. A model without out-of-bag values is fitted five more times.
    residual_features : bool
        Whether T - a(A) takes the place of T. This suits a T on the scale of log(1 + y).
    feature_anchors : bool
        Ours: whether T gains a column for each feature, with its distance from its usual value at
        that place and time. A second random forest learns those values from the labelled rows.
    predictor : regressor or None
        The model of step 4. None is gradient boosting. If it takes no weights, rows are repeated.
    predictor_sees : "all" or "transfer"
        Its inputs: T, A and a(A), or T alone.
    align_to : "target" or "unlabelled"
        The rows that steps 2 and 3 move the source towards: all target rows, or those without y.
    generator : bool or function
        Whether step 2 runs; or your own step, as for `transport`.
    mmd_weight : float, from 0
        How strongly the generator pulls the source towards the target.
    identity_weight : float, from 0
        How strongly it holds each row in its place.
    label_weight : float, from 0
        How much it counts that moved rows still predict their own residual.
    supervised_weight : float, from 0
        How much it counts that the same rule holds on the labelled target rows.
    generator_steps : int, from 1
        The number of batches that the generator is trained on.
    shield : bool or "auto"
        Ours: whether the MMD term sees only the rows that the transport trusts. "auto" is on
        for our two transports, and off for the paper's.
    transport : "trim", "exact", "partial", "unbalanced", None or function
        The form of step 3, as in `robust_transport`. "trim" is the paper's; None skips the step.
        Your own ``move(source, target)`` gets arrays of standardised T, and returns the moved
        source. It may also name `seed`, `keep_mass`, `reg`, `r_source`, `labelled`, `r_labelled`.
    trimming : function or None
        Your own ``trim(plan, cost, keep_mass)``, for "trim" or "exact". It gets the whole plan,
        of at most 100 million pairs, and returns what is kept. None is the paper's rule.
    keep_mass : float in (0, 1]
        The share of the transport plan's mass that is used.
    reg : float, above 0
        Entropic regularisation; more gives a more blurred plan.
    check_move : bool
        Ours: whether steps 2 and 3 are undone unless they clearly lower the MAE on the labelled
        target rows.
    train_on : "both", "source", "target" or "nothing"
        The rows that the predictor is fitted on.
    target_weight : float, above 0
        What a labelled target row counts there, against 1 for a source row.
    random_state : int, RandomState or None
        Seeds the generator, and any regressor that has no seed of its own.
    memory : str, joblib.Memory or None
        As in scikit-learn's `Pipeline`: a cache, so that fits share equal steps 1 to 3.

    Attributes
    ----------
    anchor_, feature_anchor_ : regressors
        The fitted anchor; and with `feature_anchors`, the second forest.
    generator_, predictor_ : the fitted steps 2 and 4
        None if the step is off, or is your function.
    scaler_ : StandardScaler
        Standardises T on the source, and rounds it, so that all processors give the same fit.
    moved_ : array of shape (source rows, transfer features)
        The source's standardised T after steps 2 and 3.
    move_undone_ : bool
        Whether `check_move` undid those steps. `moved_` is then the unmoved source.
    target_trust_ : array of shape (target rows,)
        The share of each target row's mass that the transport used.
    n_features_in_, feature_names_in_ : int, array
        The columns of the X that `fit` saw; their names if it was a DataFrame.
    """

    # With scikit-learn's metadata routing on, ask for `sample_domain` without being told to.
    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__predict: ClassVar = {"sample_domain": True}
    __metadata_request__score: ClassVar = {"sample_domain": True}

    def __init__(
        self,
        anchor_features: Sequence[str | int] = (),
        transfer_features: Sequence[str | int] = (),
        *,
        anchor: Any = None,
        residual_features: bool = False,
        feature_anchors: bool = False,
        predictor: Any = None,
        predictor_sees: Literal["all", "transfer"] = "all",
        align_to: Literal["target", "unlabelled"] = "target",
        generator: Callable | bool = True,
        mmd_weight: NonNegative = _WEIGHTS.mmd,
        identity_weight: NonNegative = _WEIGHTS.identity,
        label_weight: NonNegative = _WEIGHTS.label,
        supervised_weight: NonNegative = _WEIGHTS.supervised,
        generator_steps: Count = parameters.GENERATOR_STEPS,
        shield: bool | Literal["auto"] = "auto",
        transport: Callable | Transport | None = "trim",
        trimming: Callable | None = None,
        keep_mass: KeepMass = parameters.KEEP_MASS,
        reg: Reg = parameters.REG,
        check_move: bool = False,
        train_on: Literal["both", "source", "target", "nothing"] = "both",
        target_weight: Positive = parameters.TARGET_WEIGHT,
        random_state: Any = 0,
        memory: Any = None,
    ) -> None:
        self.anchor_features = anchor_features
        self.transfer_features = transfer_features
        self.anchor = anchor
        self.residual_features = residual_features
        self.feature_anchors = feature_anchors
        self.predictor = predictor
        self.predictor_sees = predictor_sees
        self.align_to = align_to
        self.generator = generator
        self.mmd_weight = mmd_weight
        self.identity_weight = identity_weight
        self.label_weight = label_weight
        self.supervised_weight = supervised_weight
        self.generator_steps = generator_steps
        self.shield = shield
        self.transport = transport
        self.trimming = trimming
        self.keep_mass = keep_mass
        self.reg = reg
        self.check_move = check_move
        self.train_on = train_on
        self.target_weight = target_weight
        self.random_state = random_state
        self.memory = memory

    def fit(self, X: Any, y: ArrayLike, sample_domain: ArrayLike | None = None) -> Self:
        """Fit on source rows (`sample_domain` > 0) and target rows (< 0; NaN `y` if unlabelled).

        Every source row needs a label. So do at least two target rows, except for Source-only.
        """
        A, T, y, rows = self._check_fit(X, y, sample_domain)
        seed = inputs.seed_of(self.random_state)
        z_s, z_l = log_labels(y[rows.source]), log_labels(y[rows.labelled])

        # 1. Anchor and residual
        fit = check_memory(self.memory).cache(fit_anchor)
        self.anchor_, a_l = fit(self.anchor, A[rows.labelled], z_l, seed)
        a_s = self.anchor_.predict(A[rows.source])
        T = self._fit_features(A, T, rows.labelled, a_l, seed)
        self.scaler_ = Scaler().fit(T[rows.source])
        T = self.scaler_.transform(T)
        source = Labelled(T[rows.source], A[rows.source], a_s, z_s - a_s)
        labelled = Labelled(T[rows.labelled], A[rows.labelled], a_l, z_l - a_l)
        target = T[rows.aligned]
        self.moved_ = source.transfer

        # 2. Generator
        self.generator_ = None
        if callable(self.generator):
            self.moved_ = self._own_step("generator", source, labelled, target, seed)
        elif self.generator:
            self.generator_ = self._fit_generator(source, labelled, target, seed)
            self.moved_ = self.scaler_.round(self.generator_.move(self.moved_))

        # 3. Robust transport
        self.target_trust_ = np.ones(rows.target.sum())
        if callable(self.transport):
            self.moved_ = self._own_step("transport", source, labelled, target, seed)
        elif self.transport:
            coupling = self._couple(self.moved_, target, self.transport)
            self.moved_ = self.scaler_.round(coupling.move(self.moved_).rows)
            if self.keep_mass < 1:
                self.target_trust_ = coupling.trust(T[rows.target])

        self.move_undone_ = self.check_move and not self._move_helps(source, labelled, seed)
        if self.move_undone_:
            self.moved_ = source.transfer

        # 4. Residual predictor
        self.predictor_ = None
        if self.train_on != "nothing":
            moved = source._replace(transfer=self.moved_)
            self.predictor_ = self._fit_predictor(moved, labelled, seed)
        return self

    def predict(self, X: Any, sample_domain: ArrayLike | None = None) -> np.ndarray:
        """exp(a(A) + r) - 1, clipped at 0. All rows count as target rows, whatever their domain."""
        check_is_fitted(self, "predictor_")
        A, T = inputs.features_of(self, X, fitting=False)
        anchor = self.anchor_.predict(A)
        residual = 0.0
        if self.predictor_ is not None:
            usual = self.feature_anchor_.predict(A) if self.feature_anchors else None
            T = self.scaler_.transform(self._features(T, anchor, usual))
            residual = self.predictor_.predict(predictor_inputs(T, A, anchor, self.predictor_sees))
        return np.maximum(np.expm1(anchor + residual), 0)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
    ) -> float:
        """R² on the rows that have a label; with `sample_domain`, on the target's only."""
        predicted = self.predict(X)
        labels = inputs.labels_of(y, len(predicted))
        scored, weights = inputs.rows_to_score(labels, sample_weight, sample_domain)
        return r2_score(labels[scored], predicted[scored], sample_weight=weights)

    def _features(self, T: np.ndarray, anchor: np.ndarray, usual: np.ndarray | None) -> np.ndarray:
        """T as steps 2 to 4 see it. By default, that is T itself."""
        features = T - anchor[:, None] if self.residual_features else T
        if usual is None:
            return features
        return np.hstack([features, T - usual.reshape(T.shape)])

    def _fit_features(
        self, A: np.ndarray, T: np.ndarray, labelled: np.ndarray, a_l: np.ndarray, seed: int
    ) -> np.ndarray:
        """As for r, a labelled row's anchors come from fits that did not see that row."""
        if not (self.residual_features or self.feature_anchors):
            return T
        anchor = self.anchor_.predict(A).astype(float)
        anchor[labelled] = a_l
        usual = None
        if self.feature_anchors:
            fit = check_memory(self.memory).cache(fit_anchor)
            self.feature_anchor_, held_out = fit_feature_anchor(fit, A[labelled], T[labelled], seed)
            usual = self.feature_anchor_.predict(A).copy()
            usual[labelled] = held_out
        return self._features(T, anchor, usual)

    def _move_helps(self, source: Labelled, labelled: Labelled, seed: int) -> bool:
        moved = source._replace(transfer=self.moved_)
        return move_helps(self.predictor, source, moved, labelled, seed, self.predictor_sees)

    def _fit_generator(
        self, source: Labelled, labelled: Labelled, target: np.ndarray, seed: int
    ) -> Any:
        clouds = Clouds(source.transfer, target)
        is_ours = self.transport in ("partial", "unbalanced")
        shield = is_ours if self.shield == "auto" else self.shield
        if shield and isinstance(self.transport, str):
            clouds = trusted_rows(clouds, self.keep_mass, self.reg, self.transport, seed)
        weights = LossWeights(
            self.mmd_weight, self.identity_weight, self.label_weight, self.supervised_weight
        )
        fit = check_memory(self.memory).cache(fit_generator)
        return fit(source, labelled, clouds, weights, self.generator_steps, seed)

    def _couple(self, source: np.ndarray, target: np.ndarray, method: str) -> Any:
        if self.trimming and self.keep_mass < 1:  # a cache cannot tell that a user's code changed
            return couple(source, target, self.keep_mass, self.reg, method, self.trimming)
        fit = check_memory(self.memory).cache(couple)
        return fit(source, target, self.keep_mass, self.reg, method)

    def _own_step(
        self, step: str, source: Labelled, labelled: Labelled, target: np.ndarray, seed: int
    ) -> np.ndarray:
        offered = {
            "seed": seed,
            "keep_mass": self.keep_mass,
            "reg": self.reg,
            "r_source": source.residual,
            "labelled": labelled.transfer,
            "r_labelled": labelled.residual,
        }
        return self.scaler_.round(own_move(step, getattr(self, step), self.moved_, target, offered))

    def _fit_predictor(self, source: Labelled, labelled: Labelled, seed: int) -> Any:
        train_on, weight, sees = self.train_on, self.target_weight, self.predictor_sees
        return fit_predictor(self.predictor, source, labelled, train_on, weight, seed, sees)

    def _check_fit(
        self, X: Any, y: ArrayLike, sample_domain: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, inputs.Roles]:
        for name, allowed in get_type_hints(GenROTDA.__init__, include_extras=True).items():
            if name not in ("anchor_features", "transfer_features", "return"):
                parameters.checked(name, getattr(self, name), allowed)
        if not (self.anchor in (None, "none") or hasattr(self.anchor, "fit")):
            raise ValueError(f"anchor must be a regressor, None or 'none', not {self.anchor!r}.")
        if not (self.predictor is None or hasattr(self.predictor, "fit")):
            raise ValueError(f"predictor must be a regressor or None, not {self.predictor!r}.")
        has_own_step = callable(self.generator) or callable(self.transport) or self.trimming
        if self.shield is True and (has_own_step or not self.transport):
            raise ValueError("shield=True needs a transport to say what to trust, and no own step.")
        if self.trimming and self.transport not in ("trim", "exact", None):
            raise ValueError("trimming is a part of the transports 'trim' and 'exact' only.")

        stable, transfer = inputs.features_of(self, X, fitting=True)
        labels = inputs.labels_of(y, len(stable))
        source_only = self.anchor == "none" and not self.generator and self.train_on == "source"
        min_labelled = 0 if source_only and not (self.feature_anchors or self.check_move) else 2
        roles = inputs.roles_of(labels, sample_domain, min_labelled, self.align_to)
        return stable, transfer, labels, roles

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Open what an earlier version pickled, too."""
        super().__setstate__(_LATER_SETTINGS | state)
        if state.get("generator_") is not None:
            self.generator_ = _in_its_present_form(state["generator_"])


def _in_its_present_form(stored: Any) -> Generator:
    if "weights" not in vars(stored):
        return stored.double()  # up to version 0.7 it was in float32

    # Version 0.1 held the layers as a list of arrays.
    hidden_weight, hidden_bias, output_weight, output_bias = map(torch.tensor, stored.weights)
    with repeatable_torch():
        generator = Generator(len(output_bias), torch.Generator())
    layers = [hidden_weight.T, hidden_bias, output_weight.T, output_bias]
    generator.h.load_state_dict(dict(zip(generator.h.state_dict(), layers, strict=True)))
    generator.history = stored.history
    return generator
