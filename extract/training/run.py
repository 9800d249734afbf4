"""One training run, from its inputs to the files in its folder."""

import platform
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ...common.errors import InputError, log
from ...common.resources import free_cores, require_disk
from ...common.usercode import code_fingerprint, is_function_name
from ...common.version import __version__
from ...data.images.dataset import Dataset, DataSpec, open_dataset
from .. import runfolder
from ..backbones import create_backbone, is_pretrained
from ..checkpoints import Model, load_model, save_model
from ..devices import memory_advice, seed, training_state
from ..preprocessing import preprocess_for
from ..runfolder import STATE, WEIGHTS
from ..settings import Training
from ..stamps import stamp
from .checks import check_data
from .claim import claim, identity
from .loop import Trainer
from .team import Team, join


def train(
    training: Training,
    spec: DataSpec,
    folder: Path,
    *,
    weights: str | Path | None = None,
    split_seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
    quiet: bool = False,
    report: Callable[[float], None] = lambda share: None,
) -> None:
    """Train into `folder`, carrying on from whatever an earlier attempt finished."""
    with join(device) as team, ExitStack() as stack:
        if team.size > 1 and training.entry.episodic:
            raise InputError("Episodic training takes one episode a step. Run it without torchrun.")
        dataset = open_dataset(spec, split_seed, quiet or not team.leads)
        check_data(dataset, training)
        stack.enter_context(training_state(team.device, training.settings.deterministic))
        stack.enter_context(memory_advice(_less_memory(training)))
        seed(training.seed, team.device)
        model = _starting_model(training, dataset, weights)
        run = _describe(training, dataset, model if weights else None, team)
        if team.leads:
            stack.enter_context(runfolder.exclusive(folder))
            claim(folder, run)
        team.wait()
        if (folder / WEIGHTS).exists():
            log.info(f"{folder} already holds this run, finished.")
            return
        if workers is None:
            workers = min(16, max(1, free_cores() // team.size))
        trainer = Trainer(training, model, dataset, team, workers)
        if team.leads and trainer.validator is None:
            log.warning(f"{dataset.name} has no validation split, so the last epoch is kept.")
        if (folder / STATE).exists():
            trainer.restore(folder / STATE)
            if team.leads:
                log.info(f"Resuming after epoch {len(trainer.progress.history)}.")
        elif team.leads:
            # At the least: the weights, the best ones and a momentum, old and new side by side.
            size = sum(weight.nbytes for weight in trainer.learner.parameters())
            require_disk(size * (6 if training.settings.total_epochs > 1 else 1), folder)
        trainer.progress.run = identity(run)
        total = training.settings.total_epochs
        report(trainer.share_done())
        for row in trainer.epochs(folder):
            report(trainer.share_done())
            validation = (
                f", validation {row['val_accuracy']:.2f} %" if "val_accuracy" in row else ""
            )
            log.info(
                f"Epoch {row['epoch']} of {total}: loss {row['train_loss']:.3f}"
                f"{validation} ({row['seconds']:.0f} s)"
            )
        if team.leads:
            _finish(folder, run, trainer, model)


def _less_memory(training: Training) -> str:
    smaller = "ways or queries" if training.entry.episodic else "batch_size"
    return (
        "Free some, and the same command carries on from the last finished epoch. Or start another "
        f"run with a lower {smaller}, or with precision=bfloat16."
    )


def _starting_model(training: Training, dataset: Dataset, weights: str | Path | None) -> Model:
    name = training.settings.preprocess
    if is_pretrained(training.backbone):
        weights = weights or training.backbone
    if weights:
        return load_model(weights, dataset, training.backbone, None if name == "auto" else name)
    network = create_backbone(training.backbone)
    return Model(network, training.backbone, preprocess_for(name, dataset))


def _describe(
    training: Training, dataset: Dataset, start: Model | None, team: Team
) -> dict[str, Any]:
    own = is_function_name(training.backbone)
    packages = ("torch", "torchvision", "numpy", "pillow")
    return {
        "format_version": runfolder.FORMAT_VERSION,
        "recipe": stamp(training),
        "inputs": {
            "images": {n: s.fingerprint for n, s in dataset.splits.items() if n != "test"},
            "weights": start and start.fingerprint,
            "code": code_fingerprint(training.backbone) if own else None,
        },
        "dataset": dataset.name,
        "split_seed": dataset.split_seed,
        "classes": {name: split.classes for name, split in dataset.splits.items()},
        "device": torch.cuda.get_device_name() if team.device.type == "cuda" else "cpu",
        "processes": team.size,
        "versions": {"hubless": __version__, "python": platform.python_version()}
        | {name: version(name) for name in packages},
    }


def _finish(folder: Path, run: dict[str, Any], trainer: Trainer, start: Model) -> None:
    progress = trainer.progress
    chosen = progress.history[progress.best_epoch - 1] if progress.best_epoch else {}
    selected = {"epoch": progress.best_epoch, "val_accuracy": chosen.get("val_accuracy")}
    # The weights leave out timings, so that the same run writes the same bytes.
    history = [{k: v for k, v in row.items() if k != "seconds"} for row in progress.history]
    seen = [*start.training.get("classes", []), *run["classes"]["train"]]
    record = run["recipe"] | {
        "dataset": run["dataset"],
        "split_seed": run["split_seed"],
        "classes": list(dict.fromkeys(seen)),
        "selected": selected,
        "history": history,
        "started_from": {
            k: v for k, v in start.training.items() if k not in ("classes", "history")
        },
    }
    model = replace(start, head=trainer.learner.head(), training=record)
    save_model(folder / WEIGHTS, model, run=identity(run))
    runfolder.write_run(folder, run | {"selected": selected})
    (folder / STATE).unlink(missing_ok=True)
