"""The words by which files, arrays and columns say what they are."""

import re
from collections.abc import Iterable, Sequence

from ..splits import SPLIT_WORDS

# The usual names of each part of a split, the most telling first.
FEATURE_NAMES = (
    *("features", "feature", "feats", "feat"),
    *("embeddings", "embedding", "all_feats", "vectors"),
)
LABEL_NAMES = ("labels", "label", "all_labels", "class_name", "class", "targets", "target", "y")
ID_NAMES = (
    *("ids", "id", "_id", "image_id"),
    *("filename", "filenames", "file_name", "file", "path", "paths", "image", "name"),
    *("qid", "query_id", "query-id", "docid", "doc_id", "corpus_id", "corpus-id"),
)
SPLIT_NAMES = ("split", "splits")
# The parts that are known by these names alone. Features and labels are also told in other ways.
OTHER_PARTS = {"ids": ID_NAMES, "splits": SPLIT_NAMES, "support": ("support",)}

# The same as words within a longer name, such as `clip_features`.
FEATURE_WORD = re.compile(r"(?<![a-z])(features?|feats?|embeddings?|embs?|x)(?![a-z])", re.I)
LABEL_WORD = re.compile(r"(?<![a-z])(labels?|targets?|class(es)?|category|y)(?![a-z])", re.I)
_LAYER_ENDINGS = (".weight", ".bias", ".running_mean", ".running_var")
_PREDICTION_WORD = re.compile(r"pred|pseudo|(?<![a-z])hat")

_SPLIT_WORD = re.compile(
    rf"""
    (?: (?<![a-z]) | (?<=(?<![a-z])[xy]) )                  # a word starts, or as in `Xtrain`
    ({"|".join(SPLIT_WORDS)})
    (?= [^a-z] | $ | feat | label | emb | data | [xy](?![a-z]) )  # it ends, or as in `testfeat`
    """,
    re.IGNORECASE | re.VERBOSE,
)

_PARTS_OF_COLUMNS = {
    **{name: part for part, names in OTHER_PARTS.items() for name in names},
    **{name: "labels" for name in LABEL_NAMES if name != "y"},  # a column `y` may be a coordinate
}


def find_split(name: str) -> tuple[str, str] | None:
    """The split that a word in the name stands for, and the name with `*` in that word's place."""
    words = list(_SPLIT_WORD.finditer(name))
    if not words:
        return None
    # "base" is also a model's size, as in vit_base_test.npz, so it counts only on its own.
    word = next((w for w in reversed(words) if w[0].lower() != "base"), words[-1])
    return SPLIT_WORDS[word[0].lower()], f"{name[: word.start()]}*{name[word.end() :]}"


def split_in(name: str) -> str | None:
    """The split that a word in the name stands for."""
    found = find_split(name)
    return found[0] if found else None


def says_labels(key: str) -> bool:
    """Whether a name has a word for labels, and none that marks them as a model's guesses."""
    return bool(LABEL_WORD.search(key)) and not _PREDICTION_WORD.search(key)


def are_weights(names: Sequence[str]) -> bool:
    """Whether arrays of these names are a network's weights, with no features among them."""
    layers = sum(name.endswith(_LAYER_ENDINGS) for name in names)
    return layers > 1 and not any(name in FEATURE_NAMES for name in names)


def are_predictions(names: Iterable[str]) -> bool:
    """Whether columns of these names are the table that `hubless predict` writes."""
    return {"label", "runner_up", "margin"} <= set(map(column_key, names))


def column_key(name: str) -> str:
    """A column's name in the form in which names are compared."""
    return name.strip().lower().replace(" ", "_")


def column_part(name: str) -> str | None:
    """What a column of this name holds: labels, ids, splits or support."""
    return _PARTS_OF_COLUMNS.get(column_key(name))


def without_digits(name: str) -> str:
    """What numbered names such as `f0` and `f511` share."""
    return re.sub(r"\d+", "", name)
