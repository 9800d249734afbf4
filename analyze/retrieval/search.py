"""Queries against a gallery."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from ...common.storage import atomic
from ...data.delimited import to_csv
from ...data.features.featureset import row_blocks
from ..arguments import seed_number, whole_number
from ..inputs.parallel import raise_errors
from ..inputs.request import Request
from ..inputs.sources import Features, Labels, LoadedSplit, sources
from ..methods.parsing import Spelled
from ..methods.reductions.base import Plain
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from ..nearest import faiss_routines
from ..nearest.exact import MOST_NEIGHBORS
from ..results.searches import Search, neighbor_table, search_table
from .export import check_exportable
from .measuring import Plan, measure_all, searched
from .problem import Problem, Sides
from .reduced import answer, asked_reductions, parse_reductions, reduction_of
from .truth import Answers, RightAnswers
from .tuning import is_tunable

NORM = "l2"  # so that the plain search is by cosine, like most reductions


def neighbors(
    features: Features,
    k: int = 5,
    *,
    query: Features | None = None,
    reduce: str = "none",
    bank: Features | None = None,
    norm: Spelled = "none",
    split: str = "test",
    query_split: str | None = None,
    base: Features | None = None,
    device: str = "auto",
    key: str | None = None,
    columns: str | None = None,
) -> np.ndarray:
    """(queries, k) row numbers of `features`, best first. Exact, with ties to the lower row.

    Without `query`, each row is a query, and is not its own neighbour. `reduce` names a hubness
    reduction, such as `csls(k=10)`, and `bank` holds other queries for it to learn from.
    """
    request = Request.make(norm=norm, split=split, base=base, key=key, columns=columns)
    found, choices = sources(features, None, request.split), asked_reductions(reduce, bank)
    if len(found) > 1 or not _is_one(request.norms) or not _is_one(choices):
        raise InputError("`neighbors` takes one feature set, one normalization and one reduction.")
    assert request.norms
    assert choices
    k, subject = (
        whole_number("k", k, 1, MOST_NEIGHBORS),
        LoadedSplit(found[0], request.beside(query)),
    )
    problem = Problem.load(subject, Sides(query, bank, query_split=query_split))
    sets = problem.sets(request.norms[0], faiss_routines.use_gpu(device))
    subject.note_unused_base(reads_of(request.norms[0].methods))
    return answer(sets, [reduction_of(choices[0])], k, scored=False)[0].rows


def search(
    gallery: Features,
    query: Features | None = None,
    *,
    k: int = 10,
    norm: Spelled = NORM,
    reduce: Spelled = "none",
    bank: Features | None = None,
    truth: RightAnswers | None = None,
    tune: bool = False,
    export: str | Path | None = None,
    labels: Labels | None = None,
    query_labels: Labels | None = None,
    seed: int = 0,
    split: str = "test",
    query_split: str | None = None,
    base: Features | None = None,
    dataset_name: str | Mapping[str, str] | None = None,
    key: str | None = None,
    columns: str | None = None,
    device: str = "auto",
    out: str | Path | None = None,
) -> pd.DataFrame:
    """One row for each reduction: the hubness of its answers and, given `truth`, their quality.

    `truth` is "rows", "labels", a file or table of pairs (query id, gallery id), or a mapping from
    the one to the other. The answers themselves go to `out`, and `neighbors` returns them. The
    other keywords are the command's flags.
    """
    request = Request.make(
        norm=norm,
        split=split,
        base=base,
        labels=labels,
        out=out,
        key=key,
        columns=columns,
        dataset_name=dataset_name,
    )
    sides = Sides(query, bank, query_labels, query_split)
    plan = search_plan(sides, reduce, k, truth, tune, export, seed, device)
    return search_table(run_search(gallery, labels, request, plan))


def search_plan(
    sides: Sides,
    reduce: Spelled,
    k: int,
    truth: RightAnswers | None,
    tune: bool,
    export: str | Path | None,
    seed: int,
    device: str,
) -> Plan:
    choices = asked_reductions(reduce, sides.bank)
    if tune and truth is None:
        raise InputError("--tune chooses by the right answers. Give --truth too.")
    if tune and not any(map(is_tunable, choices or parse_reductions(None))):
        log.warning("--tune has no effect, as no reduction has a parameter left to choose.")
        tune = False
    if export is not None:
        corrections = [c for c in choices or [] if reduction_of(c) != Plain()] or choices
        if not corrections or len(corrections) > 1 or (corrections[0].lists and not tune):
            raise InputError("--export saves one reduction. Name one with --reduce.")
        check_exportable(reduction_of(corrections[0]))
    return Plan(
        sides,
        choices,
        [whole_number("k", k, 1, MOST_NEIGHBORS)],
        faiss_routines.use_gpu(device),
        seed_number(seed),
        scores=True,
        answers=None if truth is None else Answers.read(truth),
        tune=tune,
        export=None if export is None else Path(export),
    )


def run_search(
    gallery: Features, labels: Labels | None, request: Request, plan: Plan
) -> list[Search]:
    found = sources(gallery, labels, request.split)
    if len(found) > 1:
        raise InputError(
            f"A search has one gallery, not {listed(s.name for s in found)}. Name one."
        )
    if plan.export and not _is_one(request.norms):
        raise InputError("--export saves one normalization. Name one with --norm.")
    records, errors = measure_all(
        found, request.beside(plan.sides.query), partial(searched, plan=plan), jobs=1
    )
    raise_errors(errors)
    if request.out:
        _write_neighbors(request.out / "neighbors.csv", records)
    return records


def _is_one(choices: list[Spelling] | None) -> bool:
    return choices is not None and len(choices) == 1 and not choices[0].lists


def _write_neighbors(path: Path, records: list[Search]) -> None:
    blocks = ((r, b) for r in records for b in row_blocks(len(r.neighbors), r.k, 1 << 18))
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        for number, (record, queries) in enumerate(blocks):
            text = to_csv(neighbor_table(record, queries))
            file.write(text.partition("\n")[2] if number else text)
