"""The words by which files, arrays and columns say what they are."""

import re

from ..splits import SPLIT_WORDS

# Each part's names, the most telling first. Other names are told apart by their shapes.
NAMES = {
    "features": [
        "features",
        "feature",
        "feats",
        "feat",
        "embeddings",
        "embedding",
        "all_feats",
        "vectors",
    ],
    "labels": ["labels", "label", "all_labels", "class_name", "class", "targets", "target", "y"],
    "ids": [
        "ids",
        "id",
        "image_id",
        "filename",
        "filenames",
        "file_name",
        "file",
        "path",
        "paths",
        "image",
        "name",
    ],
    "split": ["split", "splits"],
    "support": ["support"],
}
# `y` may well be a coordinate when it heads a column.
_COLUMNS = {n: role for role in NAMES for n in NAMES[role] if role != "features" and n != "y"}

FEATURES = re.compile(r"(?<![a-z])(features?|feats?|embeddings?|embs?|x)(?![a-z])", re.I)
LABELS = re.compile(r"(?<![a-z])(labels?|targets?|class(es)?|category|y)(?![a-z])", re.I)
# A word of its own, or joined as in `testfeat` and `Xtrain`.
_SPLIT = re.compile(
    rf"(?:(?<![a-z])|(?<=(?<![a-z])[xy]))({'|'.join(SPLIT_WORDS)})"
    r"(?=[^a-z]|$|feat|label|emb|data|[xy](?![a-z]))",
    re.I,
)


def split_word(text: str) -> re.Match[str] | None:
    # "base" is also a model size, as in vit_base_test.npz, so any other word goes first.
    words = sorted(_SPLIT.finditer(text), key=lambda word: word[0].lower() != "base")
    return words[-1] if words else None


def says_labels(key: str) -> bool:
    """A model's guesses are no labels by their name alone."""
    return bool(LABELS.search(key)) and not re.search(r"pred|pseudo|(?<![a-z])hat", key)


def column_key(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def column_role(key: str) -> str | None:
    return _COLUMNS.get(key)


def stem(name: str) -> str:
    """What `f0` and `f511` share."""
    return re.sub(r"\d+", "", name)
