"""One training run, from its inputs to the files in its folder."""

import logging
import platform
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ...common.errors import InputError, log
from ...common.outputs import check_folder
from ...common.resources import free_cores, require_disk
from ...common.usercode import code_fingerprint, is_function_name
from ...common.version import __version__
from ...data.images.dataset import Dataset, DataSpec, open_dataset
from .. import runfolder
from ..backbones import create_backbone, is_pretrained
from ..checkpoints import save_model
from ..devices import memory_advice, seed, training_state
from ..loading import load_model
from ..model import ImageModel
from ..preprocessing import preprocess_for
from ..runfolder import STATE, WEIGHTS, Run
from ..settings import Training
from .checks import check_data
from .claim import claim, identity
from .loop import Trainer
from .progress import EpochRow
from .team import Team, join

_MOST_WORKERS = 16  # threads that read images, unless the caller asks for more


def train(
    training: Training,
    spec: DataSpec,
    folder: Path,
    *,
    weights: str | Path | None = None,
    split_seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
    cut_short: str | None = None,
    quiet: bool = False,
    report: Callable[[float], None] = lambda share: None,
) -> None:
    """Train into `folder`, carrying on from whatever an earlier attempt finished.

    `weights` are those to start from. `report` is told the share of the work that is done, before
    the first epoch and after each. `quiet` is for a step of a recipe's run, which has reported on
    the data set already and draws its own bar: the epochs are then logged at the debug level.
    `cut_short` says how the training is shorter than its recipe, which the weights record.
    """
    with join(device) as team, ExitStack() as stack:
        if team.size > 1 and training.episodic:
            raise InputError("Episodic training takes one episode a step. Run it without torchrun.")
        check_folder(folder)
        dataset = open_dataset(spec, split_seed, quiet or not team.leads)
        check_data(dataset, training)

        stack.enter_context(training_state(team.device, training.settings.deterministic))
        stack.enter_context(memory_advice(_how_to_use_less_memory(training)))
        seed(training.seed, team.device)
        model = _starting_model(training, dataset, weights)
        run = _describe(training, dataset, model.fingerprint if weights else None, team)
        if team.leads:
            stack.enter_context(runfolder.exclusive(folder))
            claim(folder, run)
        team.wait()
        if (folder / WEIGHTS).exists():
            log.info(f"{folder} already holds this run, finished.")
            return

        if workers is None:
            workers = min(_MOST_WORKERS, max(1, free_cores() // team.size))
        trainer = Trainer(training, model, dataset, team, workers)
        if team.leads and trainer.validator is None:
            log.warning(f"{dataset.name} has no validation split, so the last epoch is kept.")
        _resume_or_begin(trainer, folder)
        trainer.progress.run = identity(run)
        report(trainer.share_done())
        for row in trainer.epochs(folder):
            report(trainer.share_done())
            log.log(logging.DEBUG if quiet else logging.INFO, _epoch_line(row, training))
        if team.leads:
            _finish(folder, run, trainer, model, cut_short)


def _how_to_use_less_memory(training: Training) -> str:
    smaller = "ways or queries" if training.episodic else "batch_size"
    return (
        "Free some, and the same command carries on from the last finished epoch. Or start another "
        f"run with a lower {smaller}, or with precision=bfloat16."
    )


def _starting_model(training: Training, dataset: Dataset, weights: str | Path | None) -> ImageModel:
    name = training.settings.preprocess
    if is_pretrained(training.backbone):
        weights = weights or training.backbone
    if weights:
        preprocess = None if name == "auto" else name  # auto keeps the weights' own
        return load_model(weights, dataset, backbone=training.backbone, preprocess=preprocess)
    network = create_backbone(training.backbone)
    return ImageModel(network, training.backbone, preprocess_for(name, dataset))


def _describe(training: Training, dataset: Dataset, weights: str | None, team: Team) -> Run:
    """The content of `run.json`. `weights` is the fingerprint of those that it starts from."""
    images = {name: split.fingerprint for name, split in dataset.splits.items() if name != "test"}
    code = code_fingerprint(training.backbone) if is_function_name(training.backbone) else None
    versions = {"hubless": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("torch", "torchvision", "numpy", "pillow")}
    return {
        "format_version": runfolder.FORMAT_VERSION,
        "recipe": training.stamp(),
        "inputs": {"images": images, "weights": weights, "code": code},
        "dataset": dataset.name,
        "split_seed": dataset.split_seed,
        "classes": {name: split.classes for name, split in dataset.splits.items()},
        "device": torch.cuda.get_device_name() if team.device.type == "cuda" else "cpu",
        "processes": team.size,
        "versions": versions,
    }


def _resume_or_begin(trainer: Trainer, folder: Path) -> None:
    if (folder / STATE).exists():
        trainer.restore(folder / STATE)
        if trainer.team.leads:
            log.info(f"Resuming after epoch {len(trainer.progress.history)}.")
    elif trainer.team.leads:
        # A state holds at least the weights, the best ones and a momentum, and the old state stays
        # until the new one is written.
        copies = 6 if trainer.settings.total_epochs > 1 else 1
        size = sum(weight.nbytes for weight in trainer.learner.parameters())
        require_disk(copies * size, folder)


def _epoch_line(row: EpochRow, training: Training) -> str:
    line = f"Epoch {row['epoch']} of {training.settings.total_epochs}: loss {row['train_loss']:.3f}"
    if "val_accuracy" in row:
        line += f", validation {row['val_accuracy']:.2f} %"
    return f"{line} ({row['seconds']:.0f} s)"


def _finish(
    folder: Path, run: Run, trainer: Trainer, start: ImageModel, cut_short: str | None
) -> None:
    """Write the selected weights, with the record of their training, and remove the state."""
    progress = trainer.progress
    selected = {"epoch": progress.best_epoch, "val_accuracy": progress.best_accuracy}
    classes_seen = [*start.training.get("classes", []), *run["classes"]["train"]]
    record = run["recipe"] | {
        "dataset": run["dataset"],
        "split_seed": run["split_seed"],
        "classes": list(dict.fromkeys(classes_seen)),
        "selected": selected,
        # The weights leave out timings, so that the same run writes the same bytes.
        "history": [_without(row, "seconds") for row in progress.history],
        "started_from": _without(start.training, "classes", "history"),
    }
    if cut_short:
        record["cut_short"] = cut_short
    model = replace(start, head=trainer.learner.head(), training=record)
    save_model(folder / WEIGHTS, model, run=identity(run))
    runfolder.write_run(folder, run | {"selected": selected})
    (folder / STATE).unlink(missing_ok=True)


def _without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}
