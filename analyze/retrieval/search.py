"""Queries against a gallery."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from ...common.options import takes
from ...common.outputs import check_output, output
from ...data.delimited import to_csv
from ...data.features.featureset import row_blocks
from ..inputs.options import ResultOptions
from ..inputs.parallel import for_each, raise_errors
from ..inputs.sources import LoadedSplit, find_sources
from ..methods.parsing import parse_norms
from ..methods.reductions.base import Plain
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from ..nearest import faiss_routines
from ..results import views
from ..results.search_tables import neighbor_table, search_table
from ..results.searches import Search
from .checks import reads_of_all
from .export import check_exportable, check_lengths, write_export
from .measuring import Searcher
from .options import NeighborsOptions, SearchOptions
from .problem import SearchProblem
from .reduced import all_reductions, answer, asked_reductions, reduction_of
from .truth import GivenTruth
from .tuning import TuningQueries, is_tunable

NEIGHBORS_FILE = "neighbors.csv"
_ANSWERS_AT_ONCE = 1 << 18  # that are turned into text


@takes(NeighborsOptions, positional=["features", "k"])
def neighbors(options: NeighborsOptions) -> np.ndarray:
    """Find each query's k nearest rows, exactly, with ties going to the lower row.

    Without `query`, each row is a query, and is not its own neighbour.

    Returns
    -------
    ndarray of shape (queries, k)
        Row numbers of `features`, best first.
    """
    reading = ResultOptions.checked(
        split=options.split, base=options.base, key=options.key, columns=options.columns
    )
    norm = _only_one(parse_norms(options.norm))
    reduction = _only_one(asked_reductions(options.reduce, options.bank))
    sources = find_sources(options.features, reading)
    if len(sources) > 1 or norm is None or reduction is None:
        raise InputError("`neighbors` takes one feature set, one normalization and one reduction.")
    loaded = LoadedSplit(sources[0], reading, also=reads_of_all([norm]), queries=options.query)
    problem = SearchProblem.load(loaded, options, faiss_routines.use_gpu(options.device))
    sets = problem.under(norm)
    loaded.note_unused_base(reads_of(norm.methods))
    [found] = answer(sets, [reduction_of(reduction)], options.k, scored=False)
    return found.rows


@takes(SearchOptions, positional=["gallery", "query"])
def search(
    options: SearchOptions, show: Callable[[list[Search]], None] | None = None
) -> pd.DataFrame:
    """Find each query's best gallery rows under each reduction, and measure the answers.

    The answers themselves go to `out`, and `neighbors` returns them.

    Returns
    -------
    DataFrame
        A row for each normalization and reduction, with the hubness of its answers and, given
        `truth`, their recall and MRR.
    """
    norms = parse_norms(options.norm)
    reductions = asked_reductions(options.reduce, options.bank)
    if options.tune and not any(map(is_tunable, reductions or all_reductions())):
        log.warning("--tune has no effect, as no reduction has a parameter left to choose.")
        options = options.model_copy(update={"tune": False})
    if options.export:
        _check_export(norms, reductions, options.tune)
    gpu = faiss_routines.use_gpu(options.device)
    given = None if options.truth is None else GivenTruth.read(options.truth)
    sources = find_sources(options.gallery, options)
    if len(sources) > 1:
        names = listed(source.name for source in sources)
        raise InputError(f"A search has one gallery, not {names}. Name one.")
    views.check_folder(options.out)

    measure = partial(
        _search, options=options, norms=norms, reductions=reductions, given=given, gpu=gpu
    )
    records, errors = for_each(
        sources, options, measure, jobs=1, also=reads_of_all(norms), queries=options.query
    )
    raise_errors(errors)
    if options.out:
        views.write_views(options.out)
        _write_neighbors(options.out / NEIGHBORS_FILE, records)
    if show:
        show(records)
    return search_table(records)


def _search(
    loaded: LoadedSplit,
    options: SearchOptions,
    norms: list[Spelling] | None,
    reductions: list[Spelling] | None,
    given: GivenTruth | None,
    gpu: bool,
) -> list[Search]:
    problem = SearchProblem.load(loaded, options, gpu, options.query_labels, options.tune)
    inputs = [
        loaded.features,
        loaded.base,
        problem.query_set,
        problem.bank_set,
        given and given.path,
    ]
    check_output(options.export, "search", inputs, "--export")
    if options.out:
        check_output(options.out / NEIGHBORS_FILE, "results", inputs)
    if options.export and norms and reductions:
        for reduction in reductions:
            check_lengths(reduction_of(reduction), problem.under(norms[0]))

    truth = given.checked_between(problem.queries, problem.gallery) if given else None
    tuning = TuningQueries.find(problem, truth, options.seed) if truth and options.tune else None
    searcher = Searcher(
        problem=problem,
        ks=[options.k],
        seed=options.seed,
        with_scores=True,
        truth=truth,
        tuning=tuning,
    )
    records = searcher.records(norms, reductions)
    if options.export and norms:
        exported = next((record for record in records if not record.is_plain), records[0])
        write_export(options.export, exported, problem.under(norms[0]), problem.gallery.row_ids)
    return records


def _only_one(spellings: list[Spelling] | None) -> Spelling | None:
    """The one method that was spelled, or None if there are several."""
    if spellings is None or len(spellings) != 1 or spellings[0].lists:
        return None
    return spellings[0]


def _check_export(
    norms: list[Spelling] | None, reductions: list[Spelling] | None, tune: bool
) -> None:
    """--export saves one method. `none` may stand beside it, to be compared with."""
    corrections = [r for r in reductions or [] if reduction_of(r) != Plain()] or reductions
    if not corrections or len(corrections) > 1 or (corrections[0].lists and not tune):
        raise InputError("--export saves one reduction. Name one with --reduce.")
    check_exportable(reduction_of(corrections[0]))
    if _only_one(norms) is None:
        raise InputError("--export saves one normalization. Name one with --norm.")


def _write_neighbors(path: Path, records: list[Search]) -> None:
    """Some queries at a time, as the text takes many times the memory of the row numbers."""
    with (
        output(path, "results") as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        has_header = False
        for record in records:
            for queries in row_blocks(len(record.neighbors), record.k, _ANSWERS_AT_ONCE):
                header, _, lines = to_csv(neighbor_table(record, queries)).partition("\n")
                if not has_header:
                    file.write(header + "\n")
                    has_header = True
                file.write(lines)
