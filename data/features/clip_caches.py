"""The names by which Tip-Adapter, APE and ProKeR keep a data set's features in one folder."""

import re
from collections.abc import Collection

TIP_ADAPTER_KEYS = re.compile(r"keys_(?P<shots>\d+)shots\.pt")
PROKER_SHOTS = re.compile(r"shots_s\d+_k(?P<shots>\d+)\.pt")
_TEXT = re.compile(r"text_?weights.*\.pt")
_SCORED = re.compile(r"(val|test)_(?!l\.pt).*\.pt")


def shots_in(name: str) -> int | None:
    """How many training images of each class a file of this name holds, if it is a cache's."""
    found = TIP_ADAPTER_KEYS.fullmatch(name) or PROKER_SHOTS.fullmatch(name)
    return int(found["shots"]) if found else None


def training_file(names: Collection[str], named: Collection[str]) -> str | None:
    """The file of a cache that is its train split: one that the user named, or else the largest."""
    found = sorted(name for name in names if shots_in(name))
    preferred = [name for name in found if name in named] or found
    return max(preferred, key=lambda name: shots_in(name) or 0, default=None)


def is_scored_split(name: str) -> bool:
    return bool(_SCORED.fullmatch(name))


def is_text(name: str) -> bool:
    return bool(_TEXT.fullmatch(name))
