"""The three splits, under the names that other projects give them."""

from ..common.errors import choose

SPLITS = ("train", "val", "test")
SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "base": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
    "novel": "test",
}


def split_name(name: str) -> str:
    """Our name for a split that the user asked for. An unknown one is refused."""
    return choose("split", name, SPLITS, SPLIT_WORDS)


def split_of(word: str) -> str | None:
    """The split that a folder or group of this name holds, if any."""
    return SPLIT_WORDS.get(word.lower().removeprefix("meta-").removeprefix("meta_"))
