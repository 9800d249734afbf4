"""One training run, from its inputs to the files in its folder."""

import platform
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import torch

from ...data.errors import InputError, listed, log
from ...data.images.dataset import Dataset, DataSpec, open_dataset
from ...data.storage import write_json
from ...data.usercode import code_fingerprint, is_function_name
from ...data.version import __version__
from .. import runfolder
from ..backbones import create_backbone
from ..checkpoints import Model, load_model, save_model
from ..devices import seed, training_state
from ..preprocessing import preprocess_for
from ..runfolder import RUN, STATE, WEIGHTS
from ..settings import Training
from .checks import check_data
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
        if team.size > 1 and training.method != "pretrain":
            raise InputError("Episodic training takes one episode a step. Run it without torchrun.")
        dataset = open_dataset(spec, split_seed, quiet or not team.leads)
        check_data(dataset, training)
        stack.enter_context(training_state(team.device, False))
        seed(training.seed, team.device)
        model = _starting_model(training, dataset, weights)
        run = _describe(training, dataset, model if weights else None, team)
        if team.leads:
            stack.enter_context(runfolder.exclusive(folder))
            _claim(folder, run)
        team.wait()
        if (folder / WEIGHTS).exists() and "selected" in runfolder.read_run(folder):
            log.info(f"{folder} already holds this run, finished.")
            return
        if workers is None:
            workers = min(16, max(1, joblib.cpu_count() // team.size))
        trainer = Trainer(training, model, dataset, team, workers)
        if team.leads and trainer.validator is None:
            log.warning(f"{dataset.name} has no validation split, so the last epoch is kept.")
        if (folder / STATE).exists():
            trainer.restore(folder / STATE)
        report(trainer.share_done())
        for row in trainer.epochs(folder):
            report(trainer.share_done())
            validation = (
                f", validation {row['val_accuracy']:.2f} %" if "val_accuracy" in row else ""
            )
            log.info(
                f"Epoch {row['epoch']} of {training.settings.epochs}: loss {row['train_loss']:.3f}"
                f"{validation} ({row['seconds']:.0f} s)"
            )
        if team.leads:
            _finish(folder, run, trainer, model)


def _starting_model(training: Training, dataset: Dataset, weights: str | Path | None) -> Model:
    name = training.settings.preprocess
    if training.backbone.startswith("timm:"):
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
        "recipe": training.as_json(),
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


def _claim(folder: Path, run: dict[str, Any]) -> None:
    """Refuse to mix two runs in one folder. One that never finished an epoch is replaced."""
    if not any((folder / name).exists() for name in (STATE, WEIGHTS)):
        write_json(folder / RUN, run)
        return

    def flat(run: dict[str, Any]) -> dict[str, Any]:
        recipe = {key: value for key, value in run["recipe"].items() if key != "settings"}
        if run["inputs"]["code"]:  # the code counts, not the path to it
            del recipe["backbone"]
        return recipe | run["recipe"]["settings"] | run["inputs"]

    old, new = flat(runfolder.read_run(folder)), flat(run)
    changes = [
        f"other {key}" if key in run["inputs"] else f"{key} {old[key]}, not {value}"
        for key, value in new.items()
        if old.get(key, value) != value
    ]
    if changes:
        raise InputError(
            f"{folder} holds another run, with {listed(changes, 4)}. "
            "Choose another --out, or delete that folder."
        )


def _finish(folder: Path, run: dict[str, Any], trainer: Trainer, start: Model) -> None:
    chosen = trainer.history[trainer.best_epoch - 1] if trainer.best_epoch else {}
    selected = {"epoch": trainer.best_epoch, "val_accuracy": chosen.get("val_accuracy")}
    # The weights leave out timings, so that the same run writes the same bytes.
    history = [{k: v for k, v in row.items() if k != "seconds"} for row in trainer.history]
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
    save_model(folder / WEIGHTS, replace(start, head=trainer.learner.head(), training=record))
    write_json(folder / RUN, run | {"selected": selected})
    (folder / STATE).unlink(missing_ok=True)
