"""A record is one result, with all that tables and figures need of it."""

import re
from dataclasses import field
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import AfterValidator
from pydantic.dataclasses import dataclass

from ...common.storage import fingerprint
from .caveats import Caveats as Caveats
from .identity import NO_UNKNOWN_FIELDS, Identity, MethodIdentity, TaskSet


class RanStep(NamedTuple):
    """One method as it was run, after tuning and the protocol had settled its parameters."""

    name: str
    settings: dict[str, Any]


def _without_folders(spelling: str) -> str:
    """`l2//home/me/mine.py:f` as `l2/mine.py:f`, as a result holds no absolute path."""
    return re.sub(r"(^|[+/])(?:/|[A-Z]:\\)[^:]*?([^/\\:]+\.py:)", r"\1\2", spelling)


@dataclass(frozen=True, kw_only=True, config=NO_UNKNOWN_FIELDS)
class Chosen:
    """What tuning chose."""

    spelling: Annotated[str, AfterValidator(_without_folders)]
    where: str  # the features that it was chosen on
    candidates: int
    share: float = 1.0  # of the tasks, those that chose this, where each chooses for itself


@dataclass(frozen=True, eq=False, kw_only=True, config=NO_UNKNOWN_FIELDS)
class Record:
    """What accuracies and searches have in common."""

    kind: ClassVar[str]

    identity: Identity
    ran: dict[str, list[RanStep]]  # by part
    chosen: Chosen | None = None
    caveats: Caveats = field(default_factory=Caveats)
    # These say which images the result is of.
    provenance: dict[str, Any]
    classes: np.ndarray  # empty without labels
    labelling: str  # the fingerprint of the split's labels, which models of its images share
    ids_key: str | None = None  # the fingerprint of the images' ids

    @cached_property
    def outcome(self) -> str:
        """The fingerprint of its main numbers, which is equal for copies of one result."""
        raise NotImplementedError

    @property
    def features(self) -> str:
        return self.identity.features

    @property
    def split(self) -> str:
        return self.identity.split

    @property
    def base(self) -> str | None:
        return self.identity.base

    @property
    def methods(self) -> dict[str, MethodIdentity]:
        return self.identity.methods

    @property
    def norm(self) -> str:
        return self.methods["norm"].name

    @property
    def built_in_norm(self) -> str | None:
        """Which normalization it is, whatever the user called it. None for the user's own."""
        return self.methods["norm"].built_in

    @property
    def tuned_parts(self) -> list[str]:
        return [part for part, method in self.methods.items() if method.tuned]

    @property
    def transductive(self) -> bool:
        return bool(self.caveats.transductive_parts)

    @property
    def training(self) -> dict[str, Any]:
        """How the network was trained, as far as the feature file says."""
        return self.provenance.get("training") or {}

    def given_setting(self, part: str, parameter: str) -> Any:
        """The value of a part's parameter, unless it has none of that name or was tuned."""
        if self.methods[part].tuned:
            return None
        having = [step for step in self.ran[part] if parameter in step.settings]
        return having[0].settings[parameter] if having else None


@dataclass(frozen=True, eq=False, kw_only=True, config=NO_UNKNOWN_FIELDS)
class Accuracy(Record):
    """How one normalization and classifier did on one set of tasks."""

    kind: ClassVar[str] = "accuracy"

    correct: np.ndarray  # (tasks,) the queries that were right
    confusions: np.ndarray  # (pairs, 3): the true class, the predicted class and the count
    top_prototype_share: float
    supports: np.ndarray  # (classes,) in a single task with given supports; otherwise empty
    disjoint_correct: np.ndarray  # like `correct`, for episodes that share no image; may be empty
    # (tasks,) the queries of each, where their number varies; otherwise empty
    queries_asked: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    # (tasks,) in percent, under a protocol whose classes differ in size; otherwise empty
    class_mean: np.ndarray = field(default_factory=lambda: np.empty(0))
    macro_f1: np.ndarray = field(default_factory=lambda: np.empty(0))
    episode_hubness: dict[str, float | int] = field(default_factory=dict)

    @cached_property
    def outcome(self) -> str:
        counts = (self.correct.astype(np.int64), self.confusions.astype(np.int64))
        return fingerprint(self.tasks.key, *counts)

    @property
    def tasks(self) -> TaskSet:
        assert isinstance(self.identity.protocol, TaskSet)
        return self.identity.protocol

    @property
    def classifier(self) -> str:
        return self.methods["classifier"].name

    @property
    def percentages(self) -> np.ndarray:
        """(tasks,) the accuracy on each."""
        return 100 * self.correct / (self.tasks.asked or self.queries_asked)

    def measures(self) -> dict[str, np.ndarray]:
        """Each measure that it has, by the name of its column, as (tasks,) percentages."""
        found = {"accuracy": self.percentages}
        if len(self.class_mean):
            found["class_mean_accuracy"] = self.class_mean
        elif self.tasks.has_given_supports:
            found["class_mean_accuracy"] = self.class_percentages().mean(keepdims=True)
        if len(self.macro_f1):
            found["macro_f1"] = self.macro_f1
        return found

    @property
    def labels(self) -> int | None:
        """How many labels of the scored classes a task used. None if its supports vary."""
        tasks = self.tasks
        if not self.caveats.reads_supports:
            return self.caveats.val_labels
        if tasks.ways and tasks.shots:
            return tasks.ways * tasks.shots + self.caveats.val_labels
        return int(self.supports.sum()) + self.caveats.val_labels if len(self.supports) else None

    def class_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each class, its queries that were right, and all its queries."""
        true, predicted, count = self.confusions.T
        right = np.bincount(true, count * (true == predicted), len(self.classes))
        return right, np.bincount(true, count, len(self.classes))

    def class_percentages(self) -> np.ndarray:
        """(classes,) the accuracy on each."""
        right, asked = self.class_totals()
        return 100 * (right / asked)
