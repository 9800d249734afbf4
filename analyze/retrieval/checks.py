"""What can be known of a measurement of hubness before its features exist.

A run asks this before it trains, so that a mistake in its recipe costs no time.
"""

from collections.abc import Collection

from ...common.errors import InputError
from ..methods.auto import Auto
from ..methods.base import Needs
from ..methods.kinds import EpisodeNorm
from ..methods.norms import NORMS
from ..methods.parsing import parse_norms
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from .options import HubnessOptions

REVISION = 1  # raise it whenever the same inputs would give other results


def check_rows(options: HubnessOptions, rows: int) -> None:
    """Refuse a k that a set of this many rows is too small for, when it is searched within."""
    points = min(rows, options.samples or rows)
    k = max(options.k)
    if k >= points:
        raise InputError(
            f"k is {k}, but each of the {points} points has {points - 1} others. Lower k."
        )


def splits_read(options: HubnessOptions, available: Collection[str]) -> set[str]:
    """The splits that are read beside the one that is measured."""
    norms = parse_norms(options.norm)
    if norms is None:  # the papers' normalizations include `cl2n` where it can be fitted
        return {"train"} & set(available)
    return {"train"} if reads_of_all(norms) & {"mean", "train"} else set()


def reads_of_all(norms: list[Spelling] | None) -> set[str]:
    """What the normalizations that the user named read beside the split that they normalize."""
    return {what for norm in norms or [] for what in reads_of(norm.methods)}


def applies_to_whole_split(norm: Spelling, head_norm: str | None) -> bool:
    """Whether a normalization needs no episode. `head_norm` is that of a meta-trained head."""
    for method in norm.methods:
        kind = type(method)
        if Needs.HEAD in method.needs:
            if head_norm is None:
                raise InputError(
                    f"Only a meta-trained model has `{method.name}`. Leave it out of the norms."
                )
            kind = NORMS[head_norm]
        if issubclass(kind, EpisodeNorm | Auto):
            return False
    return True
