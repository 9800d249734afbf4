"""Which photo a label belongs to, for --labels and --truth."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed
from ...data.features.conversion import as_labels
from ...data.features.roles.label_files import labels_by_id


def is_table(labels: Any) -> bool:
    """Whether the labels may say whose they are. Others go by their order."""
    names_ids = isinstance(labels, pd.DataFrame) and {"id", "label"} <= set(labels)
    return names_ids or isinstance(labels, str | Path | Mapping)


def labels_for(
    ids: list[str], labels: Any, folder: Path | None = None, without: str | None = None
) -> np.ndarray:
    """Each id's label, or None. The ids lie within `folder`, and `without` is another column."""
    if isinstance(labels, str | Path):
        return labels_by_id(labels, ids, folder=folder, without=without)
    if not is_table(labels):
        return as_labels(labels, len(ids), "labels").astype(object)
    if isinstance(labels, pd.DataFrame):
        labels = dict(zip(labels["id"], labels["label"], strict=True))
    given = {
        str(name).removeprefix(f"{folder}/"): label
        for name, label in labels.items()
        if pd.notna(label) and label != ""
    }
    if strays := given.keys() - set(ids):
        raise InputError(
            f"The labels name {listed(sorted(strays), 4)}, but the ids are such as {ids[0]}. Spell "
            "them alike."
        )
    if not given:
        raise InputError("The labels are all empty. Fill them in.")
    checked = as_labels(list(given.values()), len(given), "labels")
    label_of = dict(zip(given, checked.tolist(), strict=True))
    return np.array([label_of.get(name) for name in ids], object)


def filled(values: np.ndarray) -> np.ndarray:
    """The rows of the values that aren't None."""
    return np.flatnonzero(pd.notna(values))


def spelled_as(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The labels as text. One that differs from a class only in its capitals is that class."""
    names = classes.tolist()
    spelling = {name.casefold(): name for name in names} | {name: name for name in names}
    texts = map(str, labels.tolist())
    return np.array([spelling.get(t) or spelling.get(t.casefold(), t) for t in texts], str)
