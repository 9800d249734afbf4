"""Loading and saving feature sets."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...common.errors import InputError, listed, log
from ..splits import SPLITS, split_name
from . import hdf5
from .assembly import load_set
from .class_text import ClassText
from .conversion import is_pandas
from .discovery import FeatureFiles, find_feature_sets
from .featureset import FeatureSet, Split, make_split, mean_of
from .hints import HOMES, Hints
from .matching import matched, warn_of_test_mean
from .memory import from_memory
from .roles.clues import Need
from .roles.labels import unlabelled
from .text_files import with_text


def load_features(
    path: str | Path,
    *,
    split: str | Sequence[str] = SPLITS,
    labels: str | Path | None = None,
    class_split: str | None = None,
    key: str | None = None,
    columns: str | Sequence[str] | None = None,
) -> FeatureSet:
    """Read a feature file, with the files beside it that hold its other splits and its labels.

    The format is told from the content: HDF5, .npy, .npz, torch, pickle, safetensors, MATLAB,
    Parquet, CSV, TSV, JSON, JSON Lines, .fvecs or the text of word vectors. Reading runs no code
    from the file. What was inferred goes in one line to the logger `hubless`, at the level INFO.

    Parameters
    ----------
    path : str or path
        A feature file, or a folder that holds one feature set. `NAME=FILE` gives the set a name.
    split : str or list of str, default ('train', 'val', 'test')
        The splits to keep in memory. The training mean is computed in any case.
    labels : str or path, optional
        A file of labels, or the name of the array or column that holds them.
    class_split : str, optional
        How the classes of a (classes, images, D) tensor divide into splits: a benchmark's name
        such as 'mini', or three counts such as '64,16,20'.
    key : str, optional
        The array or group that holds the features, such as 'pool5' or 'pool5,labels=y,ids=files'.
    columns : str or list of str, optional
        The columns of a table that are the features, such as 'area,hue', 'f*' or 'f0:f511'. The
        item 'labels=NAME' names the column of the labels.

    Returns
    -------
    FeatureSet
        `result["test"]` is a split, with `features` (n, D) in float32, `labels` (n,) and `ids`
        (n,). The last two are None where the file has none. The set also has `train_mean` (D,),
        `head`, `provenance` and `text`, which is None or has `vectors` (C, D) and `names` (C,).

    Raises
    ------
    ValueError
        If the file is damaged, or can be read in two ways. The message then names each reading
        and the argument that chooses it.

    See Also
    --------
    save_features : Write a feature file.

    Examples
    --------
    >>> np.savez("birds.npz", X_test=np.eye(4), y_test=["wren", "wren", "lark", "lark"])
    >>> test = load_features("birds.npz")["test"]
    >>> test.features.shape, test.labels.tolist()
    ((4, 4), ['wren', 'wren', 'lark', 'lark'])
    """
    wanted = [split_name(name) for name in ([split] if isinstance(split, str) else split)]
    hints = Hints(Path(labels).expanduser() if labels else None, class_split, key, columns)
    return announced(load_set(one_set(path), hints, Need(wanted)))


def announced(features: FeatureSet) -> FeatureSet:
    """Log how a set was read, and what is odd about it."""
    if features.reading:
        log.info(features.reading)
    note_oddities(features)
    return features


def note_oddities(features: FeatureSet) -> None:
    """Warn of what is odd about a set that was loaded in no role, and so keeps all of its rows."""
    warn_of_test_mean(features, features)
    for name, rows in features.splits.items():
        if (marked := unlabelled(rows.labels)) is not None:
            log.warning(f"{marked.sum():,} {name} rows are labelled -1, which stands for no label.")


def one_set(path: str | Path) -> FeatureFiles:
    """The files of the feature set at this path, which must be the only one there."""
    sets = find_feature_sets([path])
    if len(sets) > 1:
        raise InputError(
            f"{path} holds several feature sets: {listed(s.name for s in sets)}. Name one."
        )
    return sets[0]


def load_role(
    source: Any,
    role: str,
    hints: Hints | None = None,
    *,
    labels: Any = None,
    split: str | None = None,
    also: Collection[str] = (),
    like: FeatureSet | None = None,
    mean: bool = True,
    rows: bool = True,
) -> FeatureSet:
    """Load features for one of the roles in `HOMES`.

    Parameters
    ----------
    source
        A path, `FeatureFiles`, a loaded set, an array, a DataFrame, a dictionary of arrays, or a
        pair (features, labels).
    labels
        The labels of the role's rows, in place of their own and those of the `hints`.
    split
        The split under which the role's rows come, if not the role's usual one.
    also
        Further splits to load, where the source has them.
    like
        The set whose space these features must share.
    mean, rows
        Whether the training mean and the role's own rows are needed of a file.
    """
    home = split_name(split) if split else HOMES[role]
    need = Need(
        wanted=[home, *also] if rows else also,
        role=role,
        split=home,
        labels=labels,
        like=like.columns if like else None,
        mean=mean and role not in ("query", "bank"),
    )
    if isinstance(source, str | Path):
        source = one_set(source)
    if isinstance(source, FeatureFiles):
        features = load_set(source, hints or Hints(), need)
    else:
        features = from_memory(source, hints or Hints(), replace(need, wanted=SPLITS))
    if features.reading:
        log.info(features.reading)
    if role == "base" and features.train_mean is None and "val" not in features.stored_splits:
        raise InputError(
            f"--base {features.name} has no train split. Embed that too, or choose another of "
            "its splits as in --key base=val."
        )
    if like:
        features = matched(features, like, f"--{role}")
    if role in ("scored", "gallery"):
        warn_of_test_mean(features, like or features)
    elif role == "base" and like:
        warn_of_test_mean(features, like)
    splits = {name: _without_unlabelled(features, name, need) for name in features.splits}
    return replace(features, splits=splits)


def _without_unlabelled(features: FeatureSet, name: str, need: Need) -> Split:
    """Rows marked −1 leave a split whose classes are scored. Any other keeps its rows."""
    split = features.splits[name]
    marked = unlabelled(split.labels)
    if marked is None:
        return split
    fact = f"{marked.sum():,} {name} rows of {features.name} are labelled -1, for no label"
    is_scored = need.role in ("scored", "support") and name in (need.split, "val")
    if is_scored and not marked.all():
        log.warning(f"{fact}, and are left out. If -1 is a class, give it another number.")
        return split.subset(np.flatnonzero(~marked))
    is_expected = need.role == "query" and marked.all()
    if not is_expected:
        log.warning(f"{fact}. All the rows are used, and only --truth reads their labels.")
    return replace(split, labels=None, some_labels=split.labels)


def save_features(
    path: str | Path,
    features: ArrayLike | FeatureSet | Mapping[str, ArrayLike | tuple[ArrayLike | None, ...]],
    labels: ArrayLike | None = None,
    *,
    ids: ArrayLike | None = None,
    split: str = "test",
    text: ArrayLike | Mapping[str, ArrayLike] | str | Path | None = None,
    class_names: ArrayLike | None = None,
) -> None:
    """Write features as our HDF5 file, in float32 and with checksums.

    The file is written whole or not at all. With a train split, it holds the training mean too.

    Parameters
    ----------
    path : str or path
        The file to write, which usually ends in `.h5`. A file of that name is replaced.
    features : (n, D) array, tensor or DataFrame, dict, or feature set
        The rows of one split, or a dict from the names of splits to their features, to pairs
        (features, labels) or to triples (features, labels, ids), or a loaded feature set.
    labels : (n,) array of names or numbers, optional
        The class of each row, where `features` is one split.
    ids : (n,) array of str, optional
        The name of each row's image, where `features` is one split.
    split : 'train', 'val' or 'test', default 'test'
        Which split the rows are, where `features` is one split.
    text : (C, D) array, dict from name to vector, or path, optional
        The class names' vectors, from the text tower of the same model. They are made unit.
    class_names : (C,) array of str, optional
        The class of each row of the array `text`. Without it, the classes are numbered from 0.

    Raises
    ------
    ValueError
        If the features hold NaN or infinity, a label is missing, or the sizes don't agree.

    See Also
    --------
    load_features : Read a feature file.

    Examples
    --------
    >>> rows, kinds = np.eye(4), ["wren", "wren", "lark", "lark"]
    >>> save_features("birds.h5", {"train": 2 * rows, "test": (rows, kinds)})
    >>> load_features("birds.h5").train_mean.tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    if not isinstance(features, FeatureSet | Mapping):
        features = {split: (features, labels, ids)}
    elif labels is not None or ids is not None:
        raise InputError("`labels` and `ids` go with one array. Put them beside each split's own.")
    if not isinstance(features, FeatureSet):
        features = _set_of_splits(features)
    if class_names is not None and text is None:
        raise InputError("`class_names` names the rows of `text`. Give both, or neither.")
    source = text if class_names is None else ClassText.make(text, class_names)
    hdf5.write(Path(path).expanduser(), with_text(features, source))


def _set_of_splits(parts: Mapping[str, Any]) -> FeatureSet:
    splits = {}
    first_table = None
    for name, part in parts.items():
        values = part if isinstance(part, tuple) else (part,)
        arrays = dict(zip(("features", "labels", "ids", "support"), values, strict=False))
        if is_pandas(arrays["features"]):  # its columns are read as a file's are
            table = _read_frame(arrays["features"], arrays.get("labels"))
            first_table = first_table or table
            [rows] = matched(table, first_table, "every split").splits.values()
            arrays.update(features=rows.features, labels=rows.labels)
            if arrays.get("ids") is None:
                arrays["ids"] = rows.ids
        splits[split_name(name)] = make_split(**arrays)
    if len({split.features.shape[1] for split in splits.values()}) != 1:
        raise InputError("Give at least one split, and the same feature size in each.")
    mean = mean_of(splits["train"].features) if "train" in splits else None
    return FeatureSet(splits, mean, columns=first_table.columns if first_table else None)


def _read_frame(frame: Any, labels: Any) -> FeatureSet:
    table = from_memory(frame, Hints(), Need(role="scored", labels=labels))
    if len(table.splits) > 1:
        raise InputError("Give each split as a DataFrame of its own.")
    return table
