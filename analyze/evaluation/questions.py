"""From the normalizations and classifiers that were named to the rows of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..methods.auto import Auto
from ..methods.spelling import Spelling, distinct


@dataclass(frozen=True)
class Question:
    """One normalization with one classifier."""

    norm: Spelling
    classifier: Spelling
    tuned: tuple[str, ...] = ()  # the parts, `norm` and `classifier`, that validation settles

    @property
    def parts(self) -> dict[str, Spelling]:
        return {"norm": self.norm, "classifier": self.classifier}

    @property
    def name(self) -> str:
        return f"{self.norm.name}/{self.classifier.name}"


def auto_of(choice: Spelling) -> Auto | None:
    method = choice.methods[0]
    return method if isinstance(method, Auto) else None


def is_tuned(choice: Spelling, tune: bool) -> bool:
    return bool(auto_of(choice) or (tune and (choice.lists or choice.grids())))


def rows_of(choice: Spelling, tune: bool) -> list[Spelling]:
    """Without tuning, a list is a sweep."""
    return [choice] if tune and not auto_of(choice) else choice.sweep()


def questions(
    norms: list[Spelling] | None, defaults: list[Spelling], classifiers: list[Spelling], tune: bool
) -> Iterator[Question]:
    """Each normalization with each classifier, and then the classifiers that bring their own."""

    def own_norm(classifier: Spelling) -> Spelling | None:
        auto = auto_of(classifier)
        return classifier.norm or (Spelling((auto,)) if auto and not norms else None)

    rules = [row for choice in classifiers for row in rows_of(choice, tune)]
    pairs = [
        (row, rule)
        for norm in norms or defaults
        for row in rows_of(norm, tune)
        for rule in rules
        if not own_norm(rule)
    ]
    pairs += [(row, r) for r in rules if (norm := own_norm(r)) for row in rows_of(norm, tune)]
    for what, side in zip(("normalization", "classifier"), zip(*pairs, strict=True), strict=True):
        alone = (replace(choice, norm=None) for choice in side)
        distinct(alone, what, lambda choice: (choice.definition, tune and choice.grids()))
    for norm, rule in pairs:
        question = Question(norm, replace(rule, norm=None))
        tuned = tuple(part for part, choice in question.parts.items() if is_tuned(choice, tune))
        yield replace(question, tuned=tuned)
