"""The vectors of the classes' names, from --names, from --text or from an earlier model."""

import unicodedata

import numpy as np

from ...common.errors import InputError, listed, log
from ...data.features.class_text import ClassText
from ...data.features.featureset import FeatureSet, Split
from ...data.features.text_files import load_text
from ...data.images.class_names import in_words, names_of, read_names
from .reading import Reader


def class_text(
    reader: Reader, first: FeatureSet | None, examples: Split | None
) -> ClassText | None:
    """A vector for each class, whether it has examples or only a name, if names are in use.

    `first` is the first source of the examples. Only the names that it lacks are embedded.
    """
    options = reader.options
    is_model = first is not None and first.method is not None
    known = first.text if first else None
    if not options.gives_names and not (is_model and known):
        if options.template:
            log.warning("--template has no effect without --names.")
        return None
    if options.text is not None:
        known = load_text(options.text, first.size if first else None)

    labels = [] if examples is None else examples.classes.tolist()
    spoken = {label: label for label in labels}  # what each class is called in a sentence
    if known and (is_model or (first is None and options.names is None)):
        spoken |= {name: name for name in np.delete(known.names, _rows_in(known, labels)).tolist()}
    if options.names is not None:
        spoken |= _named(options.names, list(spoken), may_rename=not is_model)

    classes = list(spoken)
    rows = np.full(len(classes), -1)
    if known and not options.template:
        rows = known.rows_of(spoken.values())
    missing = [name for name, row in zip(classes, rows, strict=True) if row < 0]
    if known and not missing:
        return ClassText.make(known.vectors[rows], classes, known.scale, known.templates)
    if known and not (first and first.provenance.get("backbone")) and not reader.network.is_named:
        raise InputError(
            f"There is no text vector for {listed(missing, 4)}. Give --text with all the classes, "
            "or --weights to embed their names."
        )
    templates = options.template or (known.templates if known else None)
    fresh = reader.network.text(missing, templates, [spoken[name] for name in missing], like=first)
    vectors = np.empty((len(classes), fresh.vectors.shape[1]))
    vectors[rows < 0] = fresh.vectors
    if known:
        vectors[rows >= 0] = known.vectors[rows[rows >= 0]]
    return ClassText.make(vectors, classes, fresh.scale, fresh.templates)


def _rows_in(text: ClassText, labels: list[str]) -> np.ndarray:
    rows = text.rows_of(labels)
    return rows[rows >= 0]


def _named(given: object, classes: list[str], may_rename: bool) -> dict[str, str]:
    """What --names calls each class. A name that is no class yet makes a new one.

    If no name is a class, they are what those classes are called, as for `extract`.
    """
    names = read_names(given)
    if isinstance(names, dict):
        return names
    class_of = {_plain(name): name for name in classes}
    if classes and may_rename and not any(_plain(name) in class_of for name in names):
        return dict(zip(classes, names_of(classes, names), strict=True))
    for name in names:
        class_of.setdefault(_plain(name), unicodedata.normalize("NFC", name))
    return {name: name for name in class_of.values()}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", in_words(name)).casefold()
