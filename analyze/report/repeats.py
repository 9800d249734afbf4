"""Which feature sets repeat one method, so that their results are pooled."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...common.errors import InputError, listed
from ...common.storage import fingerprint
from ..results.grouping import grouped
from ..results.records import Record
from .fields import matches

_SEED_IN_A_NAME = re.compile(r"[-_/]?seed[-_=]?\d+")


def find_families(sets: Mapping[str, Record], repeats: Sequence[tuple[str, str]]) -> dict[str, str]:
    """For each feature set, given with any record of it, a name that its repeats share.

    Runs that differ only in their training seed are repeats, and so are those of `--repeats`.
    """
    families = {name: name for name in sets}
    for recipe, names in grouped(sets, lambda name: _recipe_less_seed(sets[name])).items():
        by_seed = grouped(names, lambda name: sets[name].training.get("seed"))
        if recipe is None or len(by_seed) == 1:
            continue
        title = _SEED_IN_A_NAME.sub("", names[0]).strip("/") or names[0]
        is_taken = title not in names and (title in sets or title in families.values())
        for first, *_ in by_seed.values():  # a second copy of one seed is no repeat
            families[first] = names[0] if is_taken else title
    for title, pattern in repeats:
        names = [name for name in sets if matches(name, pattern)]
        if not names:
            raise InputError(
                f"--repeats {pattern} matches none of {listed(sets)}. Mend the pattern."
            )
        families |= dict.fromkeys(names, title)
    return families


def _recipe_less_seed(record: Record) -> str | None:
    """The fingerprint of all that made the features but the seed, if that is recorded."""
    if "seed" not in record.training:
        return None
    provenance, training = record.provenance, _without_chance(record.training)
    # Each seed may have chosen another value from one grid.
    training["settings"] = training.get("settings", {}) | provenance.get("grid", {})
    networks = len(provenance.get("joined", []))
    return fingerprint(training, provenance.get("images"), provenance.get("preprocess"), networks)


def _without_chance(training: dict[str, Any]) -> dict[str, Any]:
    kept = {k: v for k, v in training.items() if k not in ("seed", "selected", "history")}
    if "started_from" in kept:
        kept["started_from"] = _without_chance(kept["started_from"])
    return kept
