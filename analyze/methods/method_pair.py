"""A normalization with a classifier, which is what gets scored, and the candidates for one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from .base import Method
from .classifiers import CLASSIFIERS
from .kinds import Norm, Step
from .norms import NORMS
from .parsing import parse_classifiers, parse_norm
from .spelling import Spelling, combinations, distinct
from .training_set import reads_of


@dataclass(frozen=True)
class MethodPair:
    """One normalization with one classifier: a row of a table, or a candidate for one."""

    norm: Spelling
    classifier: Spelling
    tuned: tuple[str, ...] = ()  # those of its two parts that are still to be chosen

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `NORM/CLASSIFIER`. A classifier alone gets no normalization."""
        [classifier] = parse_classifiers([text])
        return cls(classifier.norm or parse_norm("none"), replace(classifier, norm=None))

    @property
    def parts(self) -> dict[str, Spelling]:
        return {"norm": self.norm, "classifier": self.classifier}

    @property
    def name(self) -> str:
        return f"{self.norm.name}/{self.classifier.name}"

    @property
    def definition(self) -> str:
        """A text that is equal for pairs that compute the same."""
        return f"{self.norm.definition}/{self.classifier.definition}"

    @property
    def methods(self) -> tuple[Method, ...]:
        return (*self.norm.methods, *self.classifier.methods)

    @property
    def has_auto(self) -> bool:
        return bool(self.norm.auto or self.classifier.auto)

    @property
    def transductive(self) -> bool:
        return any(method.transductive for method in self.methods)

    @property
    def reads(self) -> set[str]:
        """Which of the training `mean`, the `train` rows and the `head` it reads.

        `auto` may come to read the first two.
        """
        reads = reads_of(self.methods)
        return reads | {"mean", "train"} if self.has_auto else reads

    def with_part(self, part: str, spelling: Spelling) -> Self:
        if part == "norm":
            return replace(self, norm=spelling)
        return replace(self, classifier=spelling)

    def sweep(self) -> list[Self]:
        """A pair for each combination of the values that the user listed."""
        return [
            replace(self, norm=norm, classifier=classifier)
            for norm in self.norm.sweep()
            for classifier in self.classifier.sweep()
        ]

    def variants(self, part: str, stage: int) -> list[Self]:
        """The pair with each setting in one stage of a part's grids, or as it is after the last."""
        spelling = self.parts[part]
        grids = spelling.grids()
        if stage >= len(grids):
            return [self]
        return [
            self.with_part(part, spelling.using(values)) for values in combinations(grids[stage])
        ]

    def alternatives(self, part: str) -> list[Spelling]:
        """What one part may be: every method that `auto` allows, or else what was listed."""
        spelling = self.parts[part]
        auto = spelling.auto
        if auto is None:
            return spelling.sweep()
        registry = NORMS if part == "norm" else CLASSIFIERS
        allowed = []
        for name, kind in registry.items():
            if not issubclass(kind, Step):
                continue
            if (kind.transductive or kind.slow) and not auto.transductive:
                continue
            if issubclass(kind, Norm):
                allowed.append(
                    parse_norm(f"{name}+{kind.followed_by}" if kind.followed_by else name)
                )
            else:
                allowed += parse_classifiers(name)
        return allowed

    @property
    def auto_candidates(self) -> list[str]:
        """What `auto` chooses among. A stored choice is outdated when this changes."""
        open_parts = [part for part, spelling in self.parts.items() if spelling.auto]
        return [spelling.definition for part in open_parts for spelling in self.alternatives(part)]


def pair_up(
    norms: Sequence[Spelling] | None,
    classifiers: Sequence[Spelling],
    default_norms: Sequence[Spelling],
    tune: bool,
) -> list[MethodPair]:
    """Each normalization with each classifier, and then the classifiers that bring their own.

    Under `tune`, a list of values holds one row's candidates. Otherwise each value has a row.
    """
    shared, with_own_norm = [], []
    for classifier in _rows(classifiers, tune):
        own = own_norm(classifier, norms)
        if own is None:
            shared.append(classifier)
        else:
            alone = replace(classifier, norm=None)
            with_own_norm += [MethodPair(norm, alone) for norm in _rows([own], tune)]
    pairs = [MethodPair(n, c) for n in _rows(norms or default_norms, tune) for c in shared]
    pairs += with_own_norm

    def meaning(spelling: Spelling) -> object:
        return spelling.definition, spelling.grids() if tune else None

    distinct([pair.norm for pair in pairs], "normalization", meaning)
    distinct([pair.classifier for pair in pairs], "classifier", meaning)
    return [replace(pair, tuned=open_parts(pair, tune)) for pair in pairs]


def own_norm(classifier: Spelling, norms: Sequence[Spelling] | None) -> Spelling | None:
    """The normalization that a classifier came with. Without --norm, `auto` picks its own."""
    if classifier.norm is None and classifier.auto and not norms:
        return Spelling((classifier.auto,))
    return classifier.norm


def open_parts(pair: MethodPair, tune: bool) -> tuple[str, ...]:
    """The parts that are to be chosen: `auto`, lists and, under `tune`, those with a grid."""
    return tuple(
        part
        for part, spelling in pair.parts.items()
        if spelling.auto or spelling.lists or (tune and spelling.grids())
    )


def _rows(spellings: Sequence[Spelling], tune: bool) -> Iterator[Spelling]:
    for spelling in spellings:
        if tune and not spelling.auto:
            yield spelling
        else:
            yield from spelling.sweep()
