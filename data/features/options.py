"""The options by which a user says how a feature file is to be read."""

from pathlib import Path
from typing import Any

from ...common.options import REQUIRED, Options, option


class PickingOptions(Options):
    """Which of a file's arrays or columns are meant."""

    key: str | None = option(
        None, "Which of a file's arrays holds the features.", metavar="NAME[,labels=NAME]"
    )
    columns: Any = option(
        None,
        "Which of a table's columns are the features: a,b,c or f* or first:last.",
        takes="str or list of str",
        metavar="LIST[,labels=NAME]",
    )


class LabelsOption(Options):
    """Labels that come apart from their features."""

    labels: Any = option(
        None,
        "The classes of features that come without any.",
        takes="array of n names or numbers, path or column name",
        metavar="FILE",
    )


class ClassSplitOption(Options):
    """The splits of a file that holds its classes in one tensor, as EASY's do."""

    class_split: str | None = option(
        None,
        "How the classes of a (classes, images, D) tensor divide into splits: mini, or 64,16,20.",
        metavar="NAME|TRAIN,VAL,TEST",
    )


class TextOption(Options):
    """The vectors of the class names, where they come apart from the features."""

    text: Any = option(
        None,
        "The class names' vectors, from the text tower of the features' model.",
        takes="path, (classes, D) array, or dict from name to vector",
        metavar="FILE",
    )


class FileOptions(PickingOptions, LabelsOption, ClassSplitOption):
    """All that a user can say of how a feature file is read."""


class ImportOptions(FileOptions, TextOption):
    """What `import` was asked."""

    files: list[str] = option(
        REQUIRED, "The files of one model, in any known format.", argument=True, repeated=True
    )
    out: Path = option(REQUIRED, "The feature file to write.", metavar="FILE.h5")
    join: bool = option(False, "Put several networks' features of the same images side by side.")
