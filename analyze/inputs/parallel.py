"""Measuring many feature sets side by side, where one bad file stops no other."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib

from ...common.errors import InputError, concerning, log
from ...common.progress import track
from ...common.resources import end_with, free_cores, free_memory
from ...common.storage import make_folder
from ...data.features.discovery import FeatureFiles
from ..arguments import whole_number
from ..results.records import Record
from .request import Request
from .sources import LoadedSplit, Source

R = TypeVar("R", bound=Record)


def for_each(
    found: Sequence[Source],
    request: Request,
    measure: Callable[[LoadedSplit], list[R]],
    jobs: int | None,
    role: str = "gallery",
) -> tuple[list[R], list[InputError]]:
    """Measure every feature set, side by side. One bad file doesn't stop the others."""
    request = request.for_sources([source.name for source in found])
    if request.out:
        make_folder(request.out)
    files = [source for source in found if isinstance(source, FeatureFiles)]
    if jobs is None:
        largest = max((sum(p.stat().st_size for p in f.roles) for f in files), default=0)
        jobs = min(free_cores(), max(1, free_memory() // (4 * largest + 2**29)))
    jobs = min(whole_number("jobs", jobs), len(files))
    if jobs <= 1:
        outcomes: Any = (_attempt(source, request, role, measure) for source in found)
    else:
        tasks = (joblib.delayed(_in_worker)(source, request, role, measure) for source in found)
        threads = max(1, free_cores() // jobs)
        with joblib.parallel_config(
            "loky", inner_max_num_threads=threads, initializer=end_with, initargs=(os.getpid(),)
        ):
            outcomes = map(_replay, joblib.Parallel(jobs, return_as="generator")(tasks))
    records, errors = [], []
    for outcome in track(outcomes, "Feature sets", len(found)) if len(found) > 1 else outcomes:
        if isinstance(outcome, InputError):
            errors.append(outcome)
        else:
            records += outcome
    if not records and not errors:
        raise InputError(f"No feature set has a {request.split} split. Choose another --split.")
    return records, errors


def _attempt(
    source: Source, request: Request, role: str, measure: Callable[[LoadedSplit], list[R]]
) -> list[R] | InputError:
    try:
        with concerning(source.name):
            subject = LoadedSplit(source, request, role)
            incidental = isinstance(source, FeatureFiles) and source.found_in_folder
            if incidental and request.split not in subject.features.splits:
                log.warning(f"Skipped {source.name}, which has no {request.split} split.")
                return []
            return measure(subject)
    except InputError as error:
        return error


def _in_worker(*arguments: Any) -> tuple[Any, list[tuple[int, str]]]:
    """A worker's messages travel back with its result, to be shown as the caller has chosen."""
    messages: list[tuple[int, str]] = []

    def keep(record: logging.LogRecord) -> bool:
        messages.append((record.levelno, record.getMessage()))
        return False

    log.setLevel(logging.INFO)
    log.addFilter(keep)
    try:
        return _attempt(*arguments), messages
    finally:
        log.removeFilter(keep)


def _replay(outcome: tuple[Any, list[tuple[int, str]]]) -> Any:
    for level, message in outcome[1]:
        log.log(level, message)
    return outcome[0]


def raise_errors(errors: list[InputError]) -> None:
    if len(errors) == 1:
        raise errors[0]
    if errors:
        raise InputError("\n".join([f"{len(errors)} feature sets failed:", *map(str, errors)]))
