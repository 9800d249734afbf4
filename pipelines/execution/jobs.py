"""What a step does, inside its child process. Each job returns the names of its outputs."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...common.errors import InputError, concerning, log
from ...data.images.dataset import DataSpec
from ...extract import runfolder
from ...extract.settings import Training
from ..planning.steps import FEATURES

Job = dict[str, Any]
Report = Callable[[float], None]  # told what share of the job is done, first before any work


def _best(candidates: list[str]) -> str:
    """The run with the highest validation accuracy, or the first of those that tie."""
    if len(candidates) == 1:
        return candidates[0]
    from ...extract.training.claim import selected

    scores = {run: selected(Path(run))["val_accuracy"] or 0 for run in candidates}
    best = max(scores, key=scores.__getitem__)
    tried = ", ".join(f"{Path(run).name}: {score:.2f} %" for run, score in scores.items())
    log.info(f"Validation chooses {Path(best).name} ({tried}).")
    return best


def train(job: Job, folder: Path, report: Report) -> list[str]:
    from ...extract.training.run import train

    train(
        Training.from_json(job["training"]),
        DataSpec(**job["spec"]),
        folder,
        weights=_best(job["weights"]) if "weights" in job else None,
        split_seed=job["split_seed"],
        device=job["device"],
        quiet=True,
        report=report,
    )
    return [runfolder.WEIGHTS]


def extract(job: Job, folder: Path, report: Report) -> list[str]:
    from ...extract.embedding import extract

    extract(
        _best(job["weights"]),
        DataSpec(**job["spec"]),
        backbone=job["backbone"],
        preprocess=job["preprocess"],
        size=job.get("size"),
        views=job.get("views"),
        splits=job["splits"],
        device=job["device"],
        out=folder / FEATURES,
        split_seed=job["split_seed"],
        quiet=True,
        grid=job["grid"],
    )
    return [FEATURES]


def join(job: Job, folder: Path, report: Report) -> list[str]:
    from ...data.features import hdf5
    from ...data.features.files import load_features
    from ...data.features.joining import join_features

    sets = [replace(load_features(path), name=name) for name, path in job["features"].items()]
    hdf5.write(folder / FEATURES, join_features(sets))
    return [FEATURES]


def try_networks(job: Job, folder: Path, report: Report) -> None:
    """Build each network and embed an image with it, so that none fails hours into a run."""
    import numpy as np

    from ...data.images.cache import Pixels
    from ...data.images.dataset import open_dataset
    from ...extract.backbones import create_backbone
    from ...extract.devices import pick_device
    from ...extract.embedding import Embedder, find_model

    dataset = open_dataset(DataSpec(**job["spec"]), quiet=True)
    split = next(iter(dataset.splits.values()))
    for backbone, weights, preprocess, size in job["networks"]:
        with concerning(backbone):
            source = weights or create_backbone(backbone)
            preprocess = preprocess or (None if weights else "auto")
            model = find_model(source, dataset, backbone, preprocess, size)
            image = model.preprocess.view.of(split.cache.open(split.rows[0]))
            pixels = Pixels(2, np.stack([image, image]).__getitem__)
            try:
                Embedder(model, pick_device("cpu")).pixels(pixels, "Trying the network")
            except (RuntimeError, TypeError) as error:
                raise InputError(
                    f"It fails on images of {len(image)} px ({error}). Mend it, or choose another."
                ) from error


def _records(folder: Path) -> list[str]:
    from ...analyze.results.records import record_files

    return [path.relative_to(folder).as_posix() for path in record_files(folder)]


def evaluate(job: Job, folder: Path, report: Report) -> list[str]:
    from ...analyze import evaluate

    options = dict(job["options"])
    device = "cuda" if job["device"] == "cuda" else "cpu"  # only if asked, as it loads torch
    for split in options.pop("splits"):
        evaluate(job["features"], split=split, device=device, out=folder, **options)
    return _records(folder)


def hubness(job: Job, folder: Path, report: Report) -> list[str]:
    from ...analyze import hubness

    # torch having a GPU doesn't mean that FAISS has, and both devices give the same answers.
    device = "cpu" if job["device"] == "cpu" else "auto"
    hubness(job["features"], device=device, out=folder, **job["options"])
    return _records(folder)


def report(job: Job, folder: Path, report: Report) -> list[str]:
    from ...analyze.report.writing import write_report

    written = write_report([Path(path) for path in job["results"]], folder, title=job["title"])
    return [path.relative_to(folder).as_posix() for path in written]


def count_gpus(job: Job, folder: Path, report: Report) -> tuple[int, str | None]:
    import torch

    from ...extract.devices import gpu_fault

    # With a driver that is too old, torch counts GPUs that it can't use.
    if torch.cuda.is_available():
        return torch.cuda.device_count(), None
    return 0, gpu_fault()


JOBS: dict[str, Callable[[Job, Path, Report], Any]] = {
    job.__name__: job
    for job in (train, extract, join, evaluate, hubness, report, count_gpus, try_networks)
}
