"""What a step does, inside its child process. Each job returns the names of its outputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...data.errors import log
from ...data.images.dataset import DataSpec
from ...extract import runfolder
from ...extract.settings import Episodic, Pretraining, Training

Job = dict[str, Any]
Report = Callable[[float], None]  # told what share of the job is done, first before any work


def _best(candidates: list[str]) -> str:
    """The run with the highest validation accuracy, or the first of those that tie."""
    if len(candidates) == 1:
        return candidates[0]
    scores = {c: runfolder.read_run(Path(c))["selected"]["val_accuracy"] or 0 for c in candidates}
    best = max(scores, key=scores.__getitem__)
    tried = ", ".join(f"{Path(run).name}: {score:.2f} %" for run, score in scores.items())
    log.info(f"Validation chooses {Path(best).name} ({tried}).")
    return best


def train(job: Job, folder: Path, report: Report) -> list[str]:
    from ...extract.training.run import train

    described = job["training"]
    values: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in described["settings"].items()
    }
    kind = Pretraining if described["method"] == "pretrain" else Episodic
    train(
        Training(**described | {"settings": kind(**values)}),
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
        splits=job["splits"],
        device=job["device"],
        out=folder / "features.h5",
        split_seed=job["split_seed"],
        quiet=True,
        grid=job["grid"],
    )
    return ["features.h5"]


def _records(folder: Path) -> list[str]:
    from ...analyze.results.records import record_files

    return [path.relative_to(folder).as_posix() for path in record_files(folder)]


def evaluate(job: Job, folder: Path, report: Report) -> list[str]:
    from ...analyze import evaluate

    options = dict(job["options"])
    for split in options.pop("splits"):
        evaluate(job["features"], split=split, out=folder, **options)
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


def count_gpus(job: Job, folder: Path, report: Report) -> int:
    import torch

    return torch.cuda.device_count()


JOBS: dict[str, Callable[[Job, Path, Report], Any]] = {
    job.__name__: job for job in (train, extract, evaluate, hubness, report, count_gpus)
}
