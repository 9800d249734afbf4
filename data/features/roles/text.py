"""Which of a file's arrays are the vectors of its class names."""

from dataclasses import replace

from ..class_text import ClassText
from ..containers.arrays import Arrays, loaded
from ..containers.contents import Contents
from ..conversion import as_text
from ..hints import PickedNames
from .labels import repeats

_PARTS = [("text",), ("class_names",), ("text_scale",), ("text_templates",)]


def text_in(arrays: Arrays) -> ClassText | None:
    """The matrix `text`, if `class_names` has another name for each of its rows."""
    vectors, names, scale, templates = (arrays.get(address) for address in _PARTS)
    if vectors is None or names is None or vectors.ndim != 2 or vectors.dtype.kind != "f":
        return None
    if loaded(names).size != len(vectors) or repeats(names):  # they may be the rows' captions
        return None
    return ClassText.make(
        loaded(vectors),
        loaded(names),
        scale=None if scale is None else float(loaded(scale).ravel()[0]),
        templates=() if templates is None else map(as_text, loaded(templates).ravel().tolist()),
    )


def apart_from_text(contents: Contents, key: PickedNames) -> tuple[Contents, ClassText | None]:
    """The file without its text, and the text, unless that is to be read as the features."""
    text = None if key.features == ("text",) else text_in(contents.arrays)
    if text is None:
        return contents, None
    rest = {address: array for address, array in contents.arrays.items() if address not in _PARTS}
    widths = {array.shape[-1] for array in rest.values() if array.ndim > 1}
    if not widths and not contents.is_versioned:  # our own file may be a model of names alone
        return contents, None
    lies_in_their_space = not widths or text.vectors.shape[1] in widths
    return replace(contents, arrays=rest), text if lies_in_their_space else None
