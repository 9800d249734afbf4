"""Trying one step of each kind where it will run, so that a fault doesn't wait for hours."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...common.errors import log
from ...data.features import hdf5
from ...data.features.featureset import FeatureSet, make_split, mean_of
from ...extract.settings import Training
from ..planning.steps import ANALYSIS_KINDS, FEATURES, PlannedStep
from .executors import StepExecutor
from .messages import LOG

_FOLDER = ".rehearsal"  # in the run's folder, which a cluster's workers can reach
_LONG = 50_000  # billions of multiply-adds: about half an hour on a laptop's CPU
_SMALLEST_ANALYSES = {"evaluate": {"episodes": 10}, "hubness": {}}


def is_long(steps: list[PlannedStep]) -> bool:
    return sum(step.cost for step in steps) > _LONG


def rehearse(steps: list[PlannedStep], executor: StepExecutor, out: Path) -> None:
    """Run miniatures of the steps. The first that fails ends the run, and leaves its log."""
    folder = out.absolute() / _FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    log.info("Trying one step of each kind first.")
    trials = [*_one_batch_of_each_kind(steps), *_small_analyses(steps, folder / FEATURES)]
    for trial in trials:
        moved = replace(trial, name=f"{_FOLDER}/{trial.name}")
        fault = executor.submit(moved, lambda event: None).result().fault
        if fault:
            message = f"A trial of the step {trial.name} failed, so no step was started."
            raise replace(fault, message=f"{message} {fault.message} Log: {out / moved.name / LOG}")
    shutil.rmtree(folder, ignore_errors=True)


def _one_batch_of_each_kind(steps: list[PlannedStep]) -> list[PlannedStep]:
    """A training for each backbone, method, normalization and optimizer that is new.

    Its validation embeds images as an extraction does.
    """
    trials = []
    tried: set[str] = set()
    for step in steps:
        if step.kind != "train":
            continue
        training = Training.from_json(step.job["training"])
        parts = {training.backbone, training.method, training.norm, training.settings.optimizer}
        if training.settings.epochs and not parts <= tried:
            tried |= parts
            job = {
                "training": _one_batch(training).as_json(),
                "weights": []
                if step.parents
                else step.job["weights"],  # a parent's don't exist yet
            }
            trials.append(replace(step, job=step.job | job))
    return trials


def _one_batch(training: Training) -> Training:
    settings = training.settings
    changes = {
        "epochs": 1,
        "val_episodes": 2,
        "val_images": (training.shots or 1) + settings.val_queries,
    }
    if training.episodic:
        changes |= {"episodes": 1}
    else:
        changes |= {"batches": 1, "val_mean_images": 8}
    return replace(training, settings=settings.model_copy(update=changes))


def _small_analyses(steps: list[PlannedStep], path: Path) -> list[PlannedStep]:
    """One `evaluate` and one `hubness`, with their default methods, on made-up features."""
    rows = np.random.default_rng(0).random((200, 16))
    split = make_split(rows, np.arange(len(rows)) % 8)
    hdf5.write(path, FeatureSet({"test": split}, train_mean=mean_of(rows)))
    one_of_each = {step.kind: step for step in steps if step.kind in ANALYSIS_KINDS}
    job = {"name": "trial", "features": str(path), "splits": ["test"]}
    return [
        replace(step, job=job | {"options": _SMALLEST_ANALYSES[kind]})
        for kind, step in one_of_each.items()
    ]
