"""The fields of a result that `--rows`, `--columns` and `--only` can name."""

import fnmatch
from collections.abc import Callable, Sequence

from ..methods.base import literal
from ..results.folders import Origin
from ..results.grouping import grouped
from ..results.records import Accuracy, Record
from ..results.searches import Search

Getter = Callable[[Record, Origin], object]


def imbalance(record: Record) -> str | None:
    """Dirichlet's concentration, `balanced`, or `imbalanced` for uneven episodes from a file."""
    if not isinstance(record, Accuracy) or record.tasks.shots is None:
        return None
    if record.tasks.dirichlet:
        return literal(record.tasks.dirichlet)
    return "balanced" if record.tasks.balanced else "imbalanced"


def _of_tasks(name: str) -> Getter:
    return lambda r, _: getattr(r.tasks, name) if isinstance(r, Accuracy) else None


def _of_search(name: str) -> Getter:
    return lambda r, _: getattr(r.setup, name) if isinstance(r, Search) else None


_OF_EVERY_KIND: dict[str, Getter] = {
    "features": lambda _, origin: origin.features,
    "norm": lambda r, _: r.norm,
    "base": lambda r, _: r.base,
    "val_shots": lambda r, _: r.identity.val_shots,
    "shrinkage": lambda r, _: r.given_setting("norm", "shrinkage"),
    "backbone": lambda r, _: r.provenance.get("backbone"),
    "method": lambda r, _: r.training.get("method"),
    "train_norm": lambda r, _: r.training.get("norm"),
    "train_shots": lambda r, _: r.training.get("shots"),
    "dataset": lambda r, origin: origin.dataset_name or r.provenance.get("dataset"),
    "split": lambda r, _: r.split,
}
# These are None for a result of the other kind.
_OF_ONE_KIND: dict[str, Getter] = {
    "classifier": lambda r, _: r.classifier if isinstance(r, Accuracy) else None,
    "protocol": _of_tasks("name"),
    "ways": _of_tasks("ways"),
    "shots": _of_tasks("shots"),
    "dirichlet": lambda r, _: imbalance(r),
    "queries": _of_tasks("queries"),
    "episodes": _of_tasks("count"),
    "seed": _of_tasks("seed"),
    "k": _of_search("k"),
    "n": _of_search("n"),
}
FIELDS = _OF_EVERY_KIND | _OF_ONE_KIND


def is_selected(record: Record, origin: Origin, only: Sequence[tuple[str, str]]) -> bool:
    """Whether `--only` keeps a result. Patterns for one field are alternatives."""
    return all(
        place_among_patterns(name, [text for _, text in pairs], record, origin) is not None
        for name, pairs in grouped(only, lambda pair: pair[0]).items()
    )


def place_among_patterns(
    name: str, patterns: Sequence[str], record: Record, origin: Origin
) -> int | None:
    """The position of the first pattern that a result's field matches. Commas divide patterns."""
    value = FIELDS[name](record, origin)
    if value is None and name in _OF_ONE_KIND:  # so `shots=1` leaves hubness alone
        return 0
    texts = [str(value)]
    if name in record.methods:  # `whiten` keeps whiten(shrinkage=1) too
        texts.append(str(value).partition("(")[0])
    for place, pattern in enumerate(p for whole in patterns for p in (whole, *whole.split(","))):
        if any(matches(text, pattern) for text in texts):
            return place
    return None


def matches(text: str, pattern: str) -> bool:
    """Whether the text fits a pattern, as in a shell. A name with brackets also matches itself."""
    return text == pattern or fnmatch.fnmatchcase(text, pattern)
