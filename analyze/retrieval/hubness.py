"""Hubness over a whole split."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from ...common.options import takes
from ..inputs.parallel import for_each, raise_errors
from ..inputs.sources import LoadedSplit, find_sources
from ..methods.parsing import parse_norms
from ..methods.spelling import Spelling
from ..nearest import faiss_routines
from ..results import views
from ..results.commands import keep_command
from ..results.search_tables import search_table
from ..results.searches import Search
from .checks import check_rows, reads_of_all
from .measuring import Searcher
from .options import HubnessOptions
from .problem import SearchProblem
from .reduced import asked_reductions


@takes(HubnessOptions, positional=["features", "labels"])
def hubness(
    options: HubnessOptions, show: Callable[[list[Search]], None] | None = None
) -> pd.DataFrame:
    """Measure how unevenly the rows of a split turn up among nearest neighbours.

    Each row looks for the others, unless `query` is given. The neighbours are exact, and labels
    are optional.

    Returns
    -------
    DataFrame
        A row for each feature set, method and k, with the `skewness` of k-occurrence and other
        measures of hubness.
    """
    norms = parse_norms(options.norm)
    reductions = asked_reductions(options.reduce or "none", options.bank)
    gpu = faiss_routines.use_gpu(options.device)
    sources = find_sources(options.features, options)
    views.check_folder(options.out)
    records, errors = for_each(
        sources,
        options,
        partial(_measure, options=options, norms=norms, reductions=reductions, gpu=gpu),
        jobs=options.jobs or (1 if gpu else None),  # as they would share one GPU
        also=reads_of_all(norms),
        queries=options.query,
    )
    if options.out and records:
        views.write_views(options.out)
        keep_command(options.out, "hubness", options, records)
    if show and records:
        show(records)
    raise_errors(errors)
    return search_table(records)


def _measure(
    loaded: LoadedSplit,
    options: HubnessOptions,
    norms: list[Spelling] | None,
    reductions: list[Spelling] | None,
    gpu: bool,
) -> list[Search]:
    problem = SearchProblem.load(loaded, options, gpu, options.query_labels)
    if problem.within:
        check_rows(options, len(problem.gallery))
    problem = replace(problem, scores_classes=True).sampled(options.samples, options.seed)
    searcher = Searcher(problem=problem, ks=options.k, seed=options.seed, with_scores=False)
    return searcher.records(norms, reductions)
