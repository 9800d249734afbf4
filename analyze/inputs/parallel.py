"""Measuring many feature sets side by side, where one bad file stops no other."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from ...common.errors import InputError, concerning, log, unknown
from ...common.progress import track
from ...common.resources import end_with, free_cores, free_memory
from ...common.storage import make_folder
from ...data.features.discovery import FeatureFiles
from .options import ResultOptions
from .sources import LoadedSplit, Source

T = TypeVar("T")

_WORKERS_OWN_MEMORY = 2**29  # bytes, for Python and the libraries
_COPIES_OF_A_FILE = 4  # that a worker may hold while it measures


def for_each(
    sources: Sequence[Source],
    options: ResultOptions,
    measure: Callable[[LoadedSplit], list[T]],
    jobs: int | None = None,
    *,
    role: str = "gallery",
    also: Collection[str] = (),
    queries: object = None,
) -> tuple[list[T], list[InputError]]:
    """Load and measure every feature set, and return all their records and their mistakes.

    `jobs` takes the place of --jobs. `role`, `also` and `queries` are those of `LoadedSplit`.
    """
    dataset_names = _by_source_name(options.dataset_name, [source.name for source in sources])
    options = options.model_copy(update={"dataset_name": dataset_names})
    if options.out:
        make_folder(options.out)
    load = partial(LoadedSplit, options=options, role=role, also=also, queries=queries)
    attempt = partial(_attempt, load=load, measure=measure)

    workers = _count_workers(sources, jobs or getattr(options, "jobs", None))
    results = _in_processes(attempt, sources, workers) if workers > 1 else map(attempt, sources)
    if len(sources) > 1:
        results = track(results, "Feature sets", len(sources))
    records: list[T] = []
    errors: list[InputError] = []
    for result in results:
        if isinstance(result, InputError):
            errors.append(result)
        else:
            records += result
    if not records and not errors:
        raise InputError(f"No feature set has a {options.split} split. Choose another --split.")
    return records, errors


def raise_errors(errors: list[InputError]) -> None:
    """Raise the mistakes that `for_each` collected, if there are any, as one."""
    if len(errors) == 1:
        raise errors[0]
    if errors:
        raise InputError("\n".join([f"{len(errors)} feature sets failed:", *map(str, errors)]))


def _by_source_name(dataset_names: Mapping[str, str], sources: Sequence[str]) -> dict[str, str]:
    """Each --dataset-name under its feature set's name, though it was given by path or for all."""
    found: dict[str, str] = {}
    for features, dataset in dataset_names.items():
        if not features:
            found |= dict.fromkeys(sources, dataset)
        elif features in sources:
            found[features] = dataset
        elif Path(features).name in sources:
            found[Path(features).name] = dataset
        else:
            raise unknown("feature set in --dataset-name:", features, sources)
    return found


def _count_workers(sources: Sequence[Source], jobs: int | None) -> int:
    """The number of workers: at most one a file, by default as many as cores and memory allow."""
    files = [source for source in sources if isinstance(source, FeatureFiles)]
    if jobs is None:
        sizes = [sum(path.stat().st_size for path in file.paths) for file in files]
        memory_of_each = _COPIES_OF_A_FILE * max(sizes, default=0) + _WORKERS_OWN_MEMORY
        jobs = min(free_cores(), free_memory() // memory_of_each)
    return min(jobs, len(files))


def _attempt(
    source: Source,
    load: Callable[[Source], LoadedSplit],
    measure: Callable[[LoadedSplit], list[T]],
) -> list[T] | InputError:
    try:
        with concerning(source.name):
            loaded = load(source)
            found_in_folder = isinstance(source, FeatureFiles) and source.found_in_folder
            if found_in_folder and loaded.split_name not in loaded.features.splits:
                log.warning(f"Skipped {source.name}, which has no {loaded.split_name} split.")
                return []
            return measure(loaded)
    except InputError as error:
        return error


def _in_processes(
    work: Callable[[Source], T], sources: Sequence[Source], workers: int
) -> Iterator[T]:
    """`map` in other processes. Their messages are logged here, as the caller has configured."""
    import joblib  # which takes 0.1 s, and most commands have one feature set

    calls = (joblib.delayed(_with_messages)(work, source) for source in sources)
    with joblib.parallel_config(
        "loky",
        inner_max_num_threads=max(1, free_cores() // workers),
        initializer=end_with,
        initargs=(os.getpid(),),
    ):
        results = joblib.Parallel(workers, return_as="generator")(calls)
    for result, messages in results:
        for level, message in messages:
            log.log(level, message)
        yield result


def _with_messages(work: Callable[[Source], T], source: Source) -> tuple[T, list[tuple[int, str]]]:
    """Do the work in a worker, and hold back what it logs."""
    messages: list[tuple[int, str]] = []

    def hold_back(record: logging.LogRecord) -> bool:
        messages.append((record.levelno, record.getMessage()))
        return False

    log.setLevel(logging.INFO)
    log.addFilter(hold_back)
    try:
        return work(source), messages
    finally:
        log.removeFilter(hold_back)
