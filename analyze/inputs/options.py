"""The options that several commands of stage two share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from ...common.errors import InputError
from ...common.options import Count, option
from ...data.features.options import ClassSplitOption, LabelsOption, PickingOptions
from ...data.splits import split_name

# The types, in words, of the options that take many kinds of value.
FEATURES = "array, tensor, DataFrame, path or feature set"
LABELS = "array of n names or numbers, path or column name"
METHODS = "str, function, a list of those, or a dict from printed names to those"


def _names_by_features(value: Any) -> dict[str, str]:
    """Read `FEATURES=NAME` items. A bare name, which is every feature set's, gets the key ""."""
    if isinstance(value, Mapping):
        return {str(features): str(name) for features, name in value.items()}
    names = {}
    texts = [value] if isinstance(value, str) else value or []
    for text in texts:
        is_a_list = text.count("=") > 1  # in a single item, a comma is part of the name
        for item in text.split(",") if is_a_list else [text]:
            features, _, name = item.rpartition("=")
            if not name.strip():
                raise InputError("A --dataset-name has no name. Give it as FEATURES=NAME.")
            names[features.strip()] = name.strip()
    return names


SplitName = Annotated[str, AfterValidator(split_name)]


class ReadingOptions(PickingOptions):
    """How feature files are read."""

    base: Any = option(
        None,
        "The features that the training statistics are taken from, in place of the train split.",
        takes=f"{FEATURES}, or a pair (features, labels)",
        metavar="FEATURES",
    )


class ResultOptions(LabelsOption, ReadingOptions):
    """The options of the commands that measure one split and can store the results."""

    split: SplitName = option("test", "The split to measure: train, val or test.")
    dataset_name: Annotated[dict[str, str], BeforeValidator(_names_by_features)] = option(
        None,
        "Which data set a feature file is of, where the file doesn't say.",
        takes="str, or a dict from feature sets to names",
        metavar="FEATURES=NAME",
        repeated=True,
    )
    out: Path | None = option(
        None, "The folder that stores the results and their CSV files.", metavar="DIR"
    )


class ManySetsOptions(ResultOptions, ClassSplitOption):
    """The options of the commands that measure any number of feature sets."""

    jobs: Count | None = option(
        None, "How many feature sets are measured at a time. By default, one for each core."
    )
