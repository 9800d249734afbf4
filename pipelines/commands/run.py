"""`run`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ...common.errors import listed
from . import options as o


def command(
    dataset: Annotated[
        str | None,
        Option(metavar="NAME|FOLDER", help="A benchmark or a folder; glyphs by default."),
    ] = None,
    data: o.Data = None,
    recipe: o.Recipe = "standard",
    overrides: o.Set = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Run a part, such as table4 or 'resnet12/*'."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default, runs/DATASET-RECIPE.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the steps.")] = False,
    device: o.Device = "auto",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or its scheduler file.")
    ] = None,
    download: o.Download = False,
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    from ...data.images.dataset import DataSpec
    from ..execution.recipe_run import run_recipe

    spec = DataSpec(dataset or "glyphs", data, download, skip_unreadable)
    failures = run_recipe(
        spec, bool(dataset), recipe, overrides or [], only or [], out, dry_run, device, scheduler
    )
    for message in dict.fromkeys(failure.fault.message for failure in failures):
        same = [failure for failure in failures if failure.fault.message == message]
        steps = f"step{'s' * (len(same) > 1)} {listed(failure.step for failure in same)}"
        print(f"Error: the {steps} failed. {message} Log: {same[0].log}", file=sys.stderr)
    if failures:
        raise Exit(min(failure.fault.status for failure in failures))
