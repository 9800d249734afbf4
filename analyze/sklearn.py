"""The normalizations and the few-shot classifier as scikit-learn estimators.

scikit-learn requires them to take a row of zeros, which hubless otherwise refuses. It draws a
warning, teaches nothing, and gets zeros back.
"""

from typing import Any, Self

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
from .methods.base import Needs
from .methods.kinds import SplitNorm
from .methods.norms import NORMS
from .methods.parsing import Spelled
from .methods.training_set import TrainingSet

__all__ = ["CL2N", "L2N", "ZN", "FewShotClassifier", "Power", "Whiten"]


def _usable(marks: np.ndarray) -> np.ndarray:
    """Warn of the rows that aren't marked as usable, and hand the marks back."""
    if not marks.all():
        log.warning(
            f"Rows {listed(np.flatnonzero(~marks))} have no direction, and are passed over."
        )
    return marks


class _Normalization(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """One of the registry's normalizations, with its parameters. `fit` takes training features."""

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
    """Scale each row to unit length, as the normalization `l2` does."""

    _name = "l2"


class CL2N(_Normalization):
    """Subtract the mean of the training rows, then scale to unit length, as `cl2n` does."""

    _name = "cl2n"


class ZN(_Normalization):
    """Give each row's own components mean 0 and deviation 1, as `zn` does."""

    _name = "zn"


class Whiten(_Normalization):
    """Even out the spread within the training classes, as `whiten` does.

    Parameters
    ----------
    shrinkage : float, default 5
        The multiple of the mean variance that is added in every direction. Higher whitens less.
    """

    _name = "whiten"

    def __init__(
        self, shrinkage: float = NORMS["whiten"].parameters()["shrinkage"].default
    ) -> None:
        self.shrinkage = shrinkage


class Power(_Normalization):
    """Apply Tukey's power transform to features that are never negative, as `power` does.

    Parameters
    ----------
    beta : float, default 0.5
        The exponent.
    """

    _name = "power"

    def __init__(self, beta: float = 0.5) -> None:
        self.beta = beta

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """A classifier from a few examples of each class: `hubless.analyze.fit`, on features.

    Parameters
    ----------
    norm : str or function, optional
        The normalization. By default, the one that suits the classifier.
    classifier : str or function, optional
        The classifier. By default, whitened_cosine. auto chooses one.
    tune : bool, default False
        Choose the parameters by cross-validation on the examples.
    base : array, path or feature set, or a pair (features, labels), optional
        The features that the training statistics are taken from.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The labels, in the order of the scores' columns.
    model_ : FeatureSet
        What `hubless.analyze.fit` returned.
    """

    def __init__(
        self,
        norm: Spelled | None = None,
        classifier: Spelled | None = None,
        *,
        tune: bool = False,
        base: Any = None,
    ) -> None:
        self.norm = norm
        self.classifier = classifier
        self.tune = tune
        self.base = base

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(labels)
        kept = _usable(x.any(1))
        self.classes_, codes = np.unique(labels[kept], return_inverse=True)
        order = np.argsort(codes, kind="stable")  # so that the scores' columns follow `classes_`
        self.model_ = fit(x[kept][order], codes[order], **self.get_params(deep=False))
        return self

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        model = self.model_
        assert isinstance(model.method, MethodInMemory)
        training = TrainingSet("base", model.train_mean, lambda: model.splits.get("train"))
        examples = Examples(model["test"], training)
        scores = np.zeros((len(x), len(self.classes_)))
        kept = _usable(x.any(1))
        if kept.any():
            scores[kept] = examples.scores(model.method.pair, Split(x[kept]))
        return scores

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The scores (n, classes), or for two classes (n,) the second's less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probabilities (n, classes), as calibrated on the left-out examples."""
        scores = self._scores(X)
        assert self.model_.method is not None
        temperature = self.model_.method["temperature"]
        if temperature is None:
            raise InputError("Probabilities need a class with two examples. Add some.")
        return probabilities(scores, temperature)
