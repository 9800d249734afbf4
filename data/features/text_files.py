"""Reading what `--text` names: anyone's vectors of the class names."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, concerning, listed
from .class_text import ClassText
from .containers import open_container
from .containers.arrays import Arrays, loaded, spelt
from .containers.contents import Contents
from .containers.nested import arrays_in
from .containers.table import table_of_frame
from .conversion import is_pandas, to_numpy
from .featureset import FeatureSet
from .hints import Hints
from .roles.clues import Clues, Need
from .roles.columns import from_table
from .roles.text import text_in


def with_text(features: FeatureSet, source: Any) -> FeatureSet:
    """The set with the text of `source` in place of its own. None leaves the set as it is."""
    if source is None:
        return features
    files = (Path(source).expanduser(),) if isinstance(source, str | Path) else ()
    return replace(features, text=load_text(source, features.size), files=features.files + files)


def load_text(source: Any, size: int | None = None) -> ClassText:
    """The text in a file or a caller's value, for features of `size` dimensions.

    It may be `text` beside `class_names`, a dictionary from name to vector, a table with a column
    of names, or one matrix, either way up, whose classes are numbered from 0.
    """
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        with concerning(path), open_container(path) as contents:
            return _of_size(_text_of(contents, size), size)
    if isinstance(source, FeatureSet):
        if source.text is None:
            raise InputError(f"{source.name} holds no text. Give the vectors of the class names.")
        source = source.text
    if not isinstance(source, ClassText):
        source = _text_of(_contents(source), size)
    return _of_size(source, size)


def _contents(value: Any) -> Contents:
    if is_pandas(value):
        return Contents(table=table_of_frame(value.reset_index()), in_memory=True)
    return Contents(arrays_in(value if isinstance(value, Mapping | tuple) else to_numpy(value)))


def _text_of(contents: Contents, size: int | None) -> ClassText:
    if contents.table is not None:
        clues = Clues.from_hints("the text", Need(role="support"), Hints())
        [raw] = from_table(contents.table, clues, contents.in_memory).splits.values()
        names = raw.ids if raw.labels is None else raw.labels
        return ClassText.make(loaded(raw.features), None if names is None else loaded(names))
    return text_in(contents.arrays) or _by_name(contents.arrays) or _matrix(contents.arrays, size)


def _by_name(arrays: Arrays) -> ClassText | None:
    """A dictionary from each name to its vector, of shape (D,) or (1, D)."""
    shapes = {array.shape for array in arrays.values()}
    if len(arrays) < 2 or len(shapes) > 1 or shapes.pop()[:-1] not in ((), (1,)):
        return None
    return ClassText.make([loaded(a).ravel() for a in arrays.values()], list(map(spelt, arrays)))


def _matrix(arrays: Arrays, size: int | None) -> ClassText:
    """The one matrix, with the one list of names if there is any."""
    matrices = {spelt(address): a for address, a in arrays.items() if a.ndim == 2}
    for_text = {name: array for name, array in matrices.items() if "text" in name.lower()}
    found = list((for_text or matrices).values())
    is_features = not for_text and any("features" in address[1:] for address in arrays)
    if len(found) != 1 or is_features:
        held = listed(f"{spelt(address)} {a.shape}".strip() for address, a in arrays.items())
        raise InputError(
            f"It holds no text vectors, only {held or 'plain values'}. Store them as `text`, of "
            "shape (classes, D), beside `class_names`."
        )
    matrix = loaded(found[0])
    if _has_a_class_in_each_column(matrix, size):
        matrix = matrix.T
    lists = [a for a in arrays.values() if a.ndim == 1 and a.dtype.kind in "OSU"]
    lists = [a for a in lists if len(a) == len(matrix)] or lists
    return ClassText.make(matrix, loaded(lists[0]) if len(lists) == 1 else None)


def _has_a_class_in_each_column(matrix: np.ndarray, size: int | None) -> bool:
    """CLIP's programs store the text so. In a square matrix, the unit lengths show it."""
    if matrix.shape[0] != matrix.shape[1]:
        return matrix.shape[0] == size
    of_columns, of_rows = (np.linalg.norm(matrix.astype(float), axis=axis) for axis in (0, 1))
    return np.allclose(of_columns, 1, atol=0.01) and not np.allclose(of_rows, 1, atol=0.01)


def _of_size(text: ClassText, size: int | None) -> ClassText:
    if size not in (None, text.vectors.shape[1]):
        raise InputError(
            f"The text has {text.vectors.shape[1]} dimensions, and the features {size}. Embed both "
            "with one model, and keep its projection of the images."
        )
    return text
