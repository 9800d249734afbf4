"""The normalizations and the few-shot classifier as scikit-learn estimators.

scikit-learn requires them to take a row of zeros, which hubless otherwise refuses. It draws a
warning, teaches nothing, and gets zeros back.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils import Tags
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
except ImportError as error:
    raise ImportError(
        "hubless.analyze.sklearn needs scikit-learn 1.6 or later. Install it with "
        "`pip install -U scikit-learn`.",
        name="sklearn",
    ) from error

from ..common.errors import InputError, listed, log
from ..data.features.featureset import Split
from .classify.calibration import probabilities
from .classify.examples import Examples
from .classify.fit import fit
from .classify.model import MethodInMemory
from .inputs.sources import Features
from .methods.base import Needs
from .methods.kinds import SplitNorm
from .methods.norms import NORMS
from .methods.parsing import Spelled
from .methods.training_set import TrainingSet

__all__ = ["CL2N", "L2N", "ZN", "FewShotClassifier", "Power", "Whiten"]


def _usable(marks: np.ndarray) -> np.ndarray:
    if not marks.all():
        log.warning(
            f"Rows {listed(np.flatnonzero(~marks))} have no direction, and are passed over."
        )
    return marks


class _Normalization(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """`fit` takes the training features. The parameters are those of the registry's method."""

    _name: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = Needs.LABELS in NORMS[self._name].needs
        return tags

    def _checked(self, x: np.ndarray) -> np.ndarray:
        if self.__sklearn_tags__().input_tags.positive_only:
            check_non_negative(x, type(self).__name__)
        return x

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        method = NORMS[self._name]().using(self.get_params())
        assert isinstance(method, SplitNorm)
        if Needs.LABELS in method.needs:
            x, y = validate_data(self, X, y, ensure_min_samples=2, ensure_min_features=2)
            kept = _usable(x.any(1))
            rows = Split(x[kept], np.unique(np.asarray(y)[kept], return_inverse=True)[1])
        else:
            rows = Split(self._checked(validate_data(self, X, dtype=np.float64)))
        training = TrainingSet("X", rows.features.mean(0), lambda: rows)
        self.method_ = training.fitted(method)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        x = self._checked(validate_data(self, X, dtype=np.float64, reset=False))
        with np.errstate(all="ignore"):
            mapped = self.method_.apply(x)
        return np.where(_usable(np.isfinite(mapped).all(1))[:, None], mapped, 0.0)


class L2N(_Normalization):
    """Unit length: `l2`."""

    _name = "l2"


class CL2N(_Normalization):
    """Centred on the mean of the rows that it was fitted on, then unit length: `cl2n`."""

    _name = "cl2n"


class ZN(_Normalization):
    """Each row's own components get mean 0 and deviation 1: `zn`."""

    _name = "zn"


class Whiten(_Normalization):
    """Evens out the spread within the classes that it was fitted on: `whiten`."""

    _name = "whiten"

    def __init__(
        self, shrinkage: float = NORMS["whiten"].parameters()["shrinkage"].default
    ) -> None:
        self.shrinkage = shrinkage


class Power(_Normalization):
    """Tukey's power transform, for features that are never negative: `power`."""

    _name = "power"

    def __init__(self, beta: float = 0.5) -> None:
        self.beta = beta

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """`hubless.analyze.fit` on features, with its defaults. `model_` is its result."""

    def __init__(
        self,
        norm: Spelled | None = None,
        classifier: Spelled | None = None,
        *,
        tune: bool = False,
        base: Features | None = None,
    ) -> None:
        self.norm, self.classifier, self.tune, self.base = norm, classifier, tune, base

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(labels)
        kept = _usable(x.any(1))
        x, (self.classes_, codes) = x[kept], np.unique(labels[kept], return_inverse=True)
        order = np.argsort(codes, kind="stable")  # so that the scores' columns follow `classes_`
        self.model_ = fit(x[order], codes[order], **self.get_params(deep=False))
        return self

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        model, x = self.model_, validate_data(self, X, dtype=np.float64, reset=False)
        training = TrainingSet("base", model.train_mean, lambda: model.splits.get("train"))
        assert isinstance(model.method, MethodInMemory)
        scores, kept = np.zeros((len(x), len(self.classes_))), _usable(x.any(1))
        if kept.any():
            scores[kept] = Examples(model["test"], training).scores(
                model.method.pair, Split(x[kept])
            )
        return scores

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(n, classes), or for two classes (n,): the second's score less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Calibrated on the left-out examples."""
        scores = self._scores(X)
        if (temperature := (self.model_.method or {})["temperature"]) is None:
            raise InputError("Probabilities need a class with two examples. Add some.")
        return probabilities(scores, temperature)
