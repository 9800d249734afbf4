"""What limits the meaning of a result's numbers, and so goes wherever they go."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

from pydantic.dataclasses import dataclass

from .identity import NO_UNKNOWN_FIELDS

_COLLAPSED_ABOVE = 0.5  # the share of the tasks from which a method counts as collapsed
_PRETRAINED = ("hf:", "timm:")


class Mark(NamedTuple):
    """A warning that stands beside a number."""

    brief: str  # a few words, for a finding
    note: str  # a sentence, for the notes under a table
    subject: str = ""  # what the words are about, if not the whole result

    @property
    def short(self) -> str:
        """The mark for a terminal or a CSV file."""
        return f"{self.subject} {self.brief}".lstrip()


@dataclass(frozen=True, kw_only=True, config=NO_UNKNOWN_FIELDS)
class Caveats:
    """A new caveat is a field with a default, a column in `columns` and a mark in `marks`."""

    transductive_parts: tuple[str, ...] = ()  # those that read the other queries
    reads_supports: bool = True  # a zero-shot method uses no label at all
    val_labels: int = 0  # of the scored classes, which a task's tuning read beyond its supports
    collapsed_share: float = 0.0  # of the tasks, those in which all queries went to one class
    at_edge: tuple[str, ...] = ()  # tuned values that end their grids, such as `alpha=100`
    # These two are clauses from the features' provenance.
    may_have_seen_classes: str | None = None
    training_cut_short: str | None = None

    def with_provenance(self, provenance: dict[str, Any]) -> Self:
        """The same caveats, with those of the network that made the features."""
        seen = provenance.get("may_have_seen_classes")
        networks = str(provenance.get("backbone", "")).split("+")
        if seen is None and any(network.startswith(_PRETRAINED) for network in networks):
            seen = "the network was pretrained on data that may include the test classes"
        return replace(
            self,
            may_have_seen_classes=seen,
            training_cut_short=provenance.get("training_cut_short"),
            at_edge=tuple(dict.fromkeys([*self.at_edge, *provenance.get("at_edge", [])])),
        )

    @property
    def has_collapsed(self) -> bool:
        return self.collapsed_share > _COLLAPSED_ABOVE

    def columns(self) -> dict[str, Any]:
        """The caveats as cells of a table. A column that is None in every row is left out."""
        return {
            "transductive": bool(self.transductive_parts),
            "transductive_part": " and ".join(self.transductive_parts) or None,
            "marks": "; ".join(mark.short for mark in self.marks()) or None,
            "collapsed_share": self.collapsed_share if self.has_collapsed else None,
            "at_edge": ", ".join(self.at_edge) or None,
            "may_have_seen_classes": self.may_have_seen_classes,
            "training_cut_short": self.training_cut_short,
        }

    def marks(self) -> list[Mark]:
        """The warnings. Tables show what is transductive, and the labels, in ways of their own."""
        found = []
        if self.has_collapsed:
            note = "Collapsed: in most tasks, all queries were put in one class."
            found.append(Mark("collapsed", note))
        if self.at_edge:
            note = "A tuned value is at the edge of its grid, so a better one may lie beyond it."
            found.append(Mark("at its grid's edge", note, subject=", ".join(self.at_edge)))
        if self.may_have_seen_classes:
            note = f"May not be few-shot: {self.may_have_seen_classes}."
            found.append(Mark("may have seen the classes", note))
        if self.training_cut_short:
            note = f"Training was cut short: {self.training_cut_short}."
            found.append(Mark("training cut short", note))
        return found
