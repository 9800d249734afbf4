"""`train`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from ...common.errors import InputError
from . import options as o


def command(
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    dataset: o.Dataset = "glyphs",
    data: o.Data = None,
    backbone: o.Backbone = None,
    method: Annotated[str | None, Option(metavar="NAME", help="See `hubless list`.")] = None,
    norm: Annotated[str | None, Option(metavar="NAME", help="Within episodic training.")] = None,
    shots: Annotated[int | None, Option(help="Of episodic training.")] = None,
    weights: Annotated[
        str | None, Option(metavar="RUN_DIR|FILE", help="Start from these weights.")
    ] = None,
    seed: int | None = None,
    recipe: o.Recipe = "standard",
    overrides: o.Set = None,
    device: o.Device = "auto",
    workers: Annotated[int | None, Option(min=0, max=256, help="Threads that read images.")] = None,
    download: o.Download = False,
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    from ...data.images.dataset import DataSpec
    from ..planning.one_training import single_training
    from ..planning.steps import PLAN, RECORD

    spec = DataSpec(dataset, data, download, skip_unreadable)
    flags = {"backbone": backbone, "method": method, "norm": norm, "shots": shots, "seed": seed}
    training, weights, split_seed = single_training(spec, recipe, overrides or [], flags, weights)
    if taken := [name for name in (PLAN, RECORD) if (out / name).exists()]:
        raise InputError(f"{out} belongs to a run: it holds {taken[0]}. Choose another --out.")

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
