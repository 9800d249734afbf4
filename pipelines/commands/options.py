"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Dataset = Annotated[
    str, Option(metavar="NAME|FOLDER", help="A benchmark's name, or a folder of images.")
]
Data = Annotated[str | None, Option(metavar="PATH", help="Where the benchmark lies.")]
Download = Annotated[bool, Option("--download", help="Fetch fc100, cifar-fs or omniglot.")]
SkipUnreadable = Annotated[
    bool, Option("--skip-unreadable", help="Leave out images that can't be decoded.")
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="auto takes a GPU if there is one.")]
Recipe = Annotated[str, Option(metavar="NAME|FILE", help="See `hubless list recipes`.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting of the recipe.")
]
Backbone = Annotated[
    str | None, Option(metavar="NAME", help="See `hubless list backbones`; or FILE.py:function.")
]
Weights = Annotated[
    str | None,
    Option(metavar="RUN_DIR|FILE|hf:NAME|timm:NAME", help="The model that embeds the images."),
]
Preprocess = Annotated[
    str | None, Option(metavar="NAME", help="For weights that don't say; see `hubless list`.")
]

Features = Annotated[
    list[str], Argument(help="Feature files or folders of them. NAME=FILE names one.")
]
Norm = Annotated[
    list[str] | None,
    Option(
        metavar="LIST",
        help="Such as none,l2, 'power(beta=0.5)+cl2n' or FILE.py:function; see `hubless list "
        "norms`. By default, all of the papers' that apply.",
    ),
]
Split = Annotated[str, Option(metavar="NAME", help="train, val or test.")]
Base = Annotated[
    str | None, Option(metavar="FEATURES", help="Take the training statistics from here.")
]
Labels = Annotated[Path | None, Option(metavar="FILE", help="The labels of a bare array.")]
ClassSplit = Annotated[
    str | None,
    Option(
        metavar="NAME|TRAIN,VAL,TEST",
        help="How the classes of a (classes, images, D) tensor divide: mini, or 64,16,20.",
    ),
]
Key = Annotated[
    str | None,
    Option(metavar="NAME[,labels=NAME]", help="Which of a file's arrays holds the features."),
]
Columns = Annotated[
    str | None,
    Option(
        metavar="LIST[,labels=NAME]",
        help="Which of a table's columns are the features: a,b,c or f* or first:last.",
    ),
]
DatasetName = Annotated[
    list[str] | None,
    Option(metavar="FEATURES=NAME", help="Which data set a bare feature file is of."),
]
Jobs = Annotated[int | None, Option(help="Feature sets at a time. By default, one for each core.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Store the results and their CSV files.")]


def joined(values: list[str] | None) -> str | None:
    """A list option may be given once with commas, or several times."""
    return None if values is None else ",".join(values)
