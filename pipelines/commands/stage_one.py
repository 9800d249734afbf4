"""`run`, `train` and `extract`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from . import options as o


def run(
    dataset: o.Dataset = "glyphs",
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
    """Run a recipe from images to the report. The same command carries on where it stopped."""
    from ...data.images.dataset import DataSpec
    from ..run import run_recipe

    spec = DataSpec(dataset, data, download, skip_unreadable)
    failures = run_recipe(
        spec, recipe, overrides or [], only or [], out, dry_run, device, scheduler
    )
    for failure in failures:
        print(f"Error: the step {failure.step} failed. {failure.message}", file=sys.stderr)
    if failures:
        raise Exit(2 if all(failure.is_input for failure in failures) else 1)


def train(
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    dataset: o.Dataset = "glyphs",
    data: o.Data = None,
    backbone: o.Backbone = None,
    method: Annotated[str, Option(metavar="NAME", help="See `hubless list methods`.")] = "pretrain",
    norm: Annotated[str, Option(metavar="NAME", help="Within episodic training.")] = "none",
    shots: Annotated[int | None, Option(help="Of episodic training; 1 by default.")] = None,
    weights: Annotated[
        str | None, Option(metavar="RUN_DIR|FILE", help="Start from these weights.")
    ] = None,
    seed: int = 0,
    recipe: o.Recipe = "standard",
    overrides: o.Set = None,
    device: o.Device = "auto",
    workers: Annotated[int | None, Option(min=0, max=256, help="Threads that read images.")] = None,
    download: o.Download = False,
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """Train one network with a recipe's settings. The same command resumes it."""
    from ...data.images.dataset import DataSpec
    from ..single import single_training

    spec = DataSpec(dataset, data, download, skip_unreadable)
    flags = {"backbone": backbone, "method": method, "norm": norm, "shots": shots, "seed": seed}
    training, weights, split_seed = single_training(spec, recipe, overrides or [], flags, weights)

    from ...extract import runfolder
    from ...extract.training.run import train

    train(
        training, spec, out, weights=weights, split_seed=split_seed, device=device, workers=workers
    )
    if os.environ.get("RANK", "0") == "0":
        selected = runfolder.read_run(out)["selected"]
        accuracy = selected["val_accuracy"]
        score = "" if accuracy is None else f" (validation {accuracy:.2f} %)"
        print(f"Kept epoch {selected['epoch']}{score}: {out / runfolder.WEIGHTS}")


def extract(
    out: Annotated[Path, Option(metavar="FILE.h5", help="The feature file to write.")],
    dataset: o.Dataset = "glyphs",
    data: o.Data = None,
    weights: o.Weights = None,
    backbone: o.Backbone = None,
    preprocess: o.Preprocess = None,
    split: Annotated[list[str] | None, Option(metavar="NAME", help="By default, all.")] = None,
    device: o.Device = "auto",
    batch_size: Annotated[int | None, Option(min=1, help="It doesn't affect the features.")] = None,
    download: o.Download = False,
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """Embed a data set's images, and write them as a feature file."""
    from ...analyze.arguments import as_list
    from ...data.images.dataset import DataSpec
    from ...extract.embedding import extract
    from .inspection import describe_splits

    features = extract(
        weights,
        DataSpec(dataset, data, download, skip_unreadable),
        backbone=backbone,
        preprocess=preprocess,
        splits=as_list(o.joined(split) or []),
        device=device,
        batch_size=batch_size,
        out=out,
    )
    describe_splits(f"Wrote {out}", features)
