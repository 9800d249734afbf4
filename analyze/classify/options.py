"""The options of `fit` and `predict`."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, field_validator, model_validator

from ...common.errors import InputError
from ...common.options import Count, option
from ...data.features.options import TextOption
from ...data.images.options import NetworkOptions, TemplateOptions, file_or_names
from ..inputs.options import FEATURES, LABELS, ReadingOptions

if TYPE_CHECKING:
    from ..methods.spelling import Spelling

DEFAULT_FALSE_ALARMS = 0.05
GROUPINGS = ("folder", "time", "none")  # any other value of --groups names a column

_PHOTOS_OR_FEATURES = f"folder, list of paths or PIL images, {FEATURES}"
_SOURCE = "PHOTOS|FEATURES"
_EXAMPLES = "Labelled examples: a folder with a folder of photos for each class, or features."
_TABLE = f"{LABELS}, or a DataFrame with the columns id and label"
_METHOD = "str or function"


class NamedMethod(NamedTuple):
    """The normalization and the classifier that the user named. None leaves one to its default."""

    norm: "Spelling | None"
    classifier: "Spelling | None"


class ClassifyOptions(NetworkOptions, TemplateOptions, TextOption, ReadingOptions):
    """How examples are read, and which method is fitted to them."""

    labels: Any = option(
        None,
        "The examples' classes, such as the corrections from predict's page. A table may cover "
        "only some of the photos.",
        takes=_TABLE,
        metavar="FILE",
    )
    names: Annotated[Any, BeforeValidator(file_or_names)] = option(
        None,
        "The classes' names, for a network that reads text. A class then needs no example.",
        takes="str, list of str, or path",
        metavar="LIST|FILE",
    )
    groups: str | None = option(
        None,
        "Which examples show one scene, and so can't vouch for each other. By default, those that "
        "look alike or were taken moments apart.",
        metavar="COLUMN|folder|time|none",
    )
    norm: Any = option(
        None,
        "The normalization. By default, a model's own, or else the one that suits the classifier.",
        takes=_METHOD,
    )
    classifier: Any = option(
        None,
        "The classifier. By default, a model's own, or else whitened_cosine, or text_prior with "
        "--names. auto chooses one.",
        takes=_METHOD,
    )
    tune: bool = option(False, "Choose the parameters by cross-validation on the examples.")

    @property
    def gives_names(self) -> bool:
        return self.names is not None or self.text is not None

    @property
    def groups_column(self) -> str | None:
        return None if self.groups in GROUPINGS else self.groups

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
        None,
        f"{_EXAMPLES} Give a model and new photos to add them to it.",
        takes=f"{_PHOTOS_OR_FEATURES}, or a list of those",
        metavar=f"[{_SOURCE}|MODEL]...",
        argument=True,
        repeated=True,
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

    @model_validator(mode="after")
    def _require_examples_or_names(self) -> Self:
        if self.examples is None and not self.gives_names:
            raise InputError("Give a folder of examples, or the classes' names as --names a,b.")
        return self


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
        None, "A page to write, on which the labels can be checked and corrected.", metavar="FILE"
    )
    false_alarms: float | None = option(
        None,
        "The share of the known classes' photos that a model may mark as unknown. By default, "
        f"{DEFAULT_FALSE_ALARMS}.",
        metavar="SHARE",
    )
    suggest: Count | None = option(
        None, "Mark this many queries as the most worth labelling next. It needs no model.", le=2000
    )
    truth: Any = option(
        None,
        "The right labels to score against: a table, or a folder with a folder for each class.",
        takes=_TABLE,
        metavar="FILE|FOLDER",
    )
    sort_into: Path | None = option(
        None, "Copy the photos to here, into a folder for each class.", metavar="DIR"
    )

    @property
    def knows_classes(self) -> bool:
        return self.model is not None or self.support is not None or self.gives_names

    @field_validator("false_alarms")
    @classmethod
    def _require_a_share(cls, share: float | None) -> float | None:
        if share is not None and not 0 <= share < 1:
            raise InputError(f"--false-alarms is {share:g}. Give a share, such as 0.05.")
        return share

    @model_validator(mode="after")
    def _require_queries_and_examples(self) -> Self:
        has_both = self.support is not None and self.model is not None
        if self.query is None or has_both or not (self.knows_classes or self.suggest):
            raise InputError(
                "Give --query, and either --model or --support. With neither, --suggest picks the "
                "photos to label first."
            )
        if not self.knows_classes:
            for name in ("labels", "truth", "sort_into", "false_alarms", "norm", "classifier"):
                if getattr(self, name) is not None:
                    raise InputError(f"{self.declared()[name].flag} needs --model or --support.")
        return self
