"""The options of `fit` and `predict`."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pydantic import field_validator, model_validator

from ...common.errors import InputError
from ...common.options import REQUIRED, option
from ...data.features.options import LabelsOption
from ...data.images.options import NetworkOptions
from ..inputs.options import FEATURES, ReadingOptions

if TYPE_CHECKING:
    from ..methods.spelling import Spelling

DEFAULT_FALSE_ALARMS = 0.05

_PHOTOS_OR_FEATURES = f"folder, list of paths or PIL images, {FEATURES}"
_SOURCE = "PHOTOS|FEATURES"
_EXAMPLES = "Labelled examples: a folder with a folder of photos for each class, or features."
_METHOD = "str or function"


class NamedMethod(NamedTuple):
    """The normalization and the classifier that the user named. None leaves one to its default."""

    norm: "Spelling | None"
    classifier: "Spelling | None"


class ClassifyOptions(NetworkOptions, LabelsOption, ReadingOptions):
    """How examples are read, and which method is fitted to them."""

    norm: Any = option(
        None, "The normalization. By default, the one that suits the classifier.", takes=_METHOD
    )
    classifier: Any = option(
        None, "The classifier. By default, whitened_cosine. auto chooses one.", takes=_METHOD
    )
    tune: bool = option(False, "Choose the parameters by cross-validation on the examples.")

    @cached_property
    def method(self) -> NamedMethod:
        # The parser is imported late, as it loads NumPy and `--help` must be instant.
        from ..methods.parsing import parse_classifiers, parse_norms

        norms = parse_norms(self.norm) or []
        classifiers = [] if self.classifier is None else parse_classifiers(self.classifier)
        if len(norms) > 1 or len(classifiers) > 1:
            raise InputError("Give one norm and one classifier, or `auto` to have them chosen.")
        norm = norms[0] if norms else None
        if not classifiers:
            return NamedMethod(norm, None)
        [classifier] = classifiers
        if norm and classifier.norm:
            raise InputError(
                f"--classifier names the normalization {classifier.norm.name}. Leave out --norm."
            )
        return NamedMethod(norm or classifier.norm, replace(classifier, norm=None))


class FitOptions(ClassifyOptions):
    """What `fit` was asked."""

    examples: Any = option(
        REQUIRED, _EXAMPLES, takes=_PHOTOS_OR_FEATURES, metavar=_SOURCE, argument=True
    )
    out: Path | None = option(None, "The model to write, for `predict`.", metavar="FILE.h5")
    html: Path | None = option(
        None, "The review, as a page with pictures. By default, beside the model.", metavar="FILE"
    )

    @property
    def page(self) -> Path | None:
        """Where the review is written."""
        if self.html is None and self.out is not None and self.out.name:
            return self.out.with_suffix(".html")
        return self.html


class PredictOptions(ClassifyOptions):
    """What `predict` was asked."""

    query: Any = option(None, "What to label.", takes=_PHOTOS_OR_FEATURES, metavar=_SOURCE)
    out: Path | None = option(None, "The table of labels to write.", metavar="FILE.csv")
    model: Any = option(
        None, "The model that `fit` made.", takes="path or feature set", metavar="FILE.h5"
    )
    support: Any = option(
        None,
        f"{_EXAMPLES} They take the place of a model.",
        takes=_PHOTOS_OR_FEATURES,
        metavar=_SOURCE,
    )
    html: Path | None = option(
        None, "A contact sheet to write, by class and with the least sure first.", metavar="FILE"
    )
    false_alarms: float | None = option(
        None,
        "The share of the known classes' photos that a model may mark as unknown. By default, "
        f"{DEFAULT_FALSE_ALARMS}.",
        metavar="SHARE",
    )
    norm: Any = option(
        None,
        "The normalization. By default, the model's, or else trained, cl2n or zn, as available.",
        takes=_METHOD,
    )
    classifier: Any = option(
        None,
        "The classifier. By default, the model's, or else centroid. auto chooses one.",
        takes=_METHOD,
    )

    @field_validator("false_alarms")
    @classmethod
    def _require_a_share(cls, share: float | None) -> float | None:
        if share is not None and not 0 <= share < 1:
            raise InputError(f"--false-alarms is {share:g}. Give a share, such as 0.05.")
        return share

    @model_validator(mode="after")
    def _require_queries_and_examples(self) -> Self:
        if self.query is None or (self.support is None) == (self.model is None):
            raise InputError("Give --query, and either --model or --support.")
        return self
