"""`hubless train`."""

import os
from pathlib import Path

from ...common.errors import InputError
from ...common.options import REQUIRED, Count, Seed, option
from ...data.images.options import DatasetOptions, DeviceOptions
from ..recipes.options import RecipeOptions
from .flags import with_flags


class TrainOptions(RecipeOptions, DatasetOptions, DeviceOptions):
    """What `train` was asked. The recipe gives whatever is None."""

    out: Path = option(REQUIRED, "The training's folder.", metavar="DIR")
    backbone: str | None = option(
        None, "The network: one of `hubless list backbones`, or FILE.py:function."
    )
    method: str | None = option(None, "How it learns: one of `hubless list methods`.")
    norm: str | None = option(None, "The normalization within episodic training.")
    shots: Count | None = option(None, "The supports of each class in episodic training.")
    weights: str | None = option(
        None, "The weights to start from.", metavar="RUN_DIR|FILE|hf:NAME|timm:NAME"
    )
    seed: Seed | None = option(None, "The seed of the first weights, the batches and the crops.")
    workers: int | None = option(
        None, "The threads that read images. By default, one for each core.", ge=0, le=256
    )


@with_flags(TrainOptions)
def command(options: TrainOptions) -> None:
    from ...data.images.dataset import DataSpec
    from ...extract.training.run import train
    from ..planning.one_training import single_training

    spec = DataSpec.of(options)
    flags = options.model_dump(include={"backbone", "method", "norm", "shots", "seed"})
    single = single_training(spec, options.recipe, options.set, flags, options.weights)
    _refuse_folder_of_a_run(options.out)
    train(
        single.training,
        spec,
        options.out,
        weights=single.weights,
        split_seed=single.split_seed,
        cut_short=single.cut_short,
        device=options.device,
        workers=options.workers,
    )
    if os.environ.get("RANK", "0") == "0":  # under torchrun, the first process speaks for all
        _print_outcome(options.out)


def _refuse_folder_of_a_run(folder: Path) -> None:
    from ..planning.steps import PLAN, RECORD

    for name in (PLAN, RECORD):
        if (folder / name).exists():
            raise InputError(f"{folder} belongs to a run: it holds {name}. Choose another --out.")


def _print_outcome(folder: Path) -> None:
    from ...extract.runfolder import WEIGHTS, read_run

    selected = read_run(folder)["selected"]
    accuracy = selected["val_accuracy"]
    score = "" if accuracy is None else f" (validation {accuracy:.2f} %)"
    print(f"Kept epoch {selected['epoch']}{score}: {folder / WEIGHTS}")
