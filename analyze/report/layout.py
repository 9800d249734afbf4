"""What the user asks of a report: the fields of a result, and which go where."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ...common.errors import InputError, choose
from ..arguments import as_list
from ..methods.base import literal
from ..results.identity import grouped
from ..results.pairing import data_title
from ..results.records import Accuracy, Hubness, Record

Fields = str | Sequence[str] | None
Pairs = Mapping[str, object] | Sequence[str] | None


def imbalance(record: Record) -> str | None:
    """Dirichlet's concentration, `balanced`, or `imbalanced` for uneven episodes from a file."""
    if not isinstance(record, Accuracy) or record.shots is None:
        return None
    if record.dirichlet:
        return literal(record.dirichlet)
    return "balanced" if record.balanced else "imbalanced"


FIELDS: dict[str, Callable[[Record], object]] = {
    "features": lambda r: r.features,
    "norm": lambda r: r.norm,
    "classifier": lambda r: getattr(r, "classifier", None),
    "base": lambda r: r.base,
    "shrinkage": lambda r: r.shrinkage,
    "backbone": lambda r: r.provenance.get("backbone"),
    "method": lambda r: r.training.get("method"),
    "train_norm": lambda r: r.training.get("norm"),
    "train_shots": lambda r: r.training.get("shots"),
    "dataset": data_title,
    "split": lambda r: r.split,
    "ways": lambda r: getattr(r, "ways", None),
    "shots": lambda r: getattr(r, "shots", None),
    "dirichlet": imbalance,
    "queries": lambda r: getattr(r, "queries", None),
    "episodes": lambda r: len(r.correct) if isinstance(r, Accuracy) else None,
    "seed": lambda r: r.seed if isinstance(r, Accuracy) else None,
    "k": lambda r: getattr(r, "k", None),
    "n": lambda r: len(r.neighbors) if isinstance(r, Hubness) else None,
}
_ONE_KIND = ("classifier", "ways", "shots", "dirichlet", "queries", "episodes", "seed", "k", "n")


@dataclass(frozen=True)
class Layout:
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    baseline: str | None = None
    only: list[tuple[str, str]] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    repeats: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def make(
        cls,
        rows: Fields = None,
        columns: Fields = None,
        baseline: str | None = None,
        only: Pairs = None,
        name: Pairs = None,
        repeats: Pairs = None,
    ) -> "Layout":
        axes = [
            [choose("field", item, FIELDS) for item in as_list(a or [])] for a in (rows, columns)
        ]
        filters = [(choose("field", key, FIELDS), pattern) for key, pattern in _pairs("only", only)]
        return cls(
            axes[0],
            axes[1],
            baseline,
            filters,
            dict(_pairs("name", name)),
            _pairs("repeats", repeats),
        )

    def keeps(self, record: Record) -> bool:
        """Patterns for one field are alternatives. One for `shots` leaves hubness alone."""
        for name, patterns in grouped(self.only, lambda pair: pair[0]).items():
            value = FIELDS[name](record)
            shapes = [shape for _, pattern in patterns for shape in (pattern, *pattern.split(","))]
            # `whiten` keeps whiten(shrinkage=1) too.
            texts = {str(value), str(value).partition("(")[0] if name in record.parts else value}
            matches = any(
                str(text) == s or fnmatch.fnmatchcase(str(text), s)
                for text in texts
                for s in shapes
            )
            if not matches and not (value is None and name in _ONE_KIND):
                return False
        return True


def _pairs(flag: str, given: Pairs) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [(key, str(value)) for key, value in given.items()]
    items = [given] if isinstance(given, str) else given or []
    if odd := [item for item in items if "=" not in item[1:]]:
        raise InputError(f"--{flag} {odd[0]} has no '='. Write it as A=B.")
    cuts = [item.index("=", 1) for item in items]  # a name may itself start with "="
    return [(item[:cut], item[cut + 1 :]) for item, cut in zip(items, cuts, strict=True)]
