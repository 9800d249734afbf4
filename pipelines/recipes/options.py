"""The options of the commands that read a recipe."""

from pathlib import Path

from ...common.options import Options, option
from ...data.images.options import DatasetOptions, DeviceOptions


class RecipeOptions(Options):
    """Which recipe is read, and what is changed in it."""

    recipe: str = option(
        "standard", "A recipe's file, or a name from `hubless list recipes`.", metavar="NAME|FILE"
    )
    set: list[str] = option(
        (), "Override a setting of the recipe.", metavar="KEY=VALUE", repeated=True
    )


class RunOptions(DatasetOptions, RecipeOptions, DeviceOptions):
    """What `run` was asked."""

    only: list[str] = option(
        (),
        "Run only the steps with this tag or name, such as table4 or 'resnet12/*', and those that "
        "they need.",
        metavar="PATTERN",
        repeated=True,
    )
    out: Path | None = option(
        None, "The run's folder. By default, runs/DATASET-RECIPE.", metavar="DIR"
    )
    dry_run: bool = option(False, "Only list the steps.")
    scheduler: str | None = option(
        None,
        "Run the steps on the Dask cluster with this scheduler, or this scheduler file.",
        metavar="ADDRESS",
    )
