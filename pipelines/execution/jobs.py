"""What each kind of job does, inside its child process.

The job of a step returns the names of its outputs. Each job imports its own work, so that a child
of stage one loads no FAISS, and one of stage two no torch.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...common.devices import torch_gpus
from ...common.errors import log
from ...data.images.dataset import DataSpec
from ...extract import runfolder
from ...extract.options import ExtractOptions
from ...extract.settings import Training
from ..planning.steps import FEATURES
from .messages import JobRequest


def perform(request: JobRequest, tell_share: Callable[[float], None] = lambda share: None) -> Any:
    """Do the job. A training calls `tell_share` with the share of it that is done."""
    if request.kind == "train":
        return _train(request, tell_share)
    return _JOBS[request.kind](request)


def _train(request: JobRequest, tell_share: Callable[[float], None]) -> list[str]:
    from ...extract.training.run import train

    job = request.job
    train(
        Training.from_json(job["training"]),
        DataSpec(**job["spec"]),
        request.folder,
        weights=_best_weights(job["weights"]) if job["weights"] else None,
        split_seed=job["split_seed"],
        device=request.device,
        cut_short=job.get("cut_short"),
        quiet=True,
        report=tell_share,
    )
    return [runfolder.WEIGHTS]


def _extract(request: JobRequest) -> list[str]:
    from ...extract.embedding import extract_in_run

    job = request.job
    options = ExtractOptions.checked(
        **job["spec"],
        **job["options"],
        weights=_best_weights(job["weights"]),
        split=job["splits"],
        device=request.device,
        out=request.folder / FEATURES,
    )
    extract_in_run(options, split_seed=job["split_seed"], grid=job["grid"])
    return [FEATURES]


def _best_weights(candidates: list[str]) -> str:
    """The training with the highest validation accuracy, or the first of those that tie."""
    if len(candidates) == 1:
        return candidates[0]
    from ...extract.training.claim import selected

    accuracies = {folder: selected(Path(folder))["val_accuracy"] or 0 for folder in candidates}
    best = max(candidates, key=lambda folder: accuracies[folder])
    tried = ", ".join(f"{Path(folder).name}: {accuracies[folder]:.2f} %" for folder in candidates)
    log.info(f"Validation chooses {Path(best).name} ({tried}).")
    return best


def _join(request: JobRequest) -> list[str]:
    from ...data.features import hdf5
    from ...data.features.files import load_features
    from ...data.features.joining import join_features

    paths = request.job["features"]
    sets = [replace(load_features(path), name=name) for name, path in paths.items()]
    hdf5.write(request.folder / FEATURES, join_features(sets))
    return [FEATURES]


def _evaluate(request: JobRequest) -> list[str]:
    from ...analyze import evaluate

    device = "cuda" if request.device == "cuda" else "cpu"  # only if asked, as it loads torch
    return _measure(evaluate, request, device)


def _hubness(request: JobRequest) -> list[str]:
    from ...analyze import hubness

    # torch having a GPU doesn't mean that FAISS has, and both devices give the same answers.
    device = "cpu" if request.device == "cpu" else "auto"
    return _measure(hubness, request, device)


def _measure(command: Callable[..., Any], request: JobRequest, device: str) -> list[str]:
    """Call `evaluate` or `hubness` for each of the job's splits, and name the records."""
    from ...analyze.results.store import record_files

    job = request.job
    features = f"{job['name']}={job['features']}"
    for split in job["splits"]:
        command(features, split=split, device=device, out=request.folder, **job["options"])
    return [path.relative_to(request.folder).as_posix() for path in record_files(request.folder)]


def _report(request: JobRequest) -> list[str]:
    from ...analyze.report.options import ReportOptions
    from ...analyze.report.writing import write_report

    results = [Path(folder) for folder in request.job["results"]]
    options = ReportOptions.checked(
        folders=results, papers=request.job["papers"], out=request.folder
    )
    written = write_report(options, title=request.job["title"])
    return [path.relative_to(request.folder).as_posix() for path in written]


def _try_networks(request: JobRequest) -> None:
    """Build each network and embed an image with it, so that none fails hours into a run."""
    from ...data.images.dataset import open_dataset
    from ...extract.training.rehearsal import try_network

    dataset = open_dataset(DataSpec(**request.job["spec"]), quiet=True)
    for backbone, weights, preprocess, size in request.job["networks"]:
        try_network(
            dataset,
            backbone=backbone,
            weights=weights,
            preprocess=preprocess,
            size=size,
            device=request.device,
        )


_JOBS: dict[str, Callable[[JobRequest], Any]] = {
    "extract": _extract,
    "join": _join,
    "evaluate": _evaluate,
    "hubness": _hubness,
    "report": _report,
    "try_networks": _try_networks,
    "find_gpus": lambda request: torch_gpus(),
}
