"""Queries against a gallery."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log, unknown
from ...common.options import takes
from ...common.outputs import check_output
from ..inputs.options import ResultOptions
from ..inputs.parallel import for_each, raise_errors
from ..inputs.sources import LoadedSplit, find_sources
from ..methods.parsing import parse_norms
from ..methods.reductions.base import Plain
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from ..nearest import faiss_routines
from ..results import views
from ..results.commands import keep_command
from ..results.measures import measure_names
from ..results.search_tables import search_table
from ..results.searches import Search
from . import export
from .answer_files import check_run, write_neighbors, write_run
from .checks import reads_of_all
from .given_truth import GivenTruth
from .measuring import Scoring, Searcher
from .options import PAGE_FILE, NeighborsOptions, SearchOptions
from .page import write_page
from .photos import Media
from .problem import SearchProblem
from .reduced import all_reductions, answer, asked_reductions, reduction_of
from .tuning import TuningQueries, is_tunable

NEIGHBORS_FILE = "neighbors.csv"


@takes(NeighborsOptions, positional=["features", "k"])
def neighbors(options: NeighborsOptions) -> np.ndarray:
    """Find each query's k nearest rows, exactly, with ties going to the lower row.

    Without `query`, each row is a query. A query's own row is never among its neighbours.

    Returns
    -------
    ndarray of shape (queries, k)
        Row numbers of `features`, best first.
    """
    reading = ResultOptions.checked(
        split=options.split, base=options.base, key=options.key, columns=options.columns
    )
    norm = _only_one(parse_norms(options.norm))
    reduction = _only_one(asked_reductions(options.reduce, options.bank, options.metric))
    sources = find_sources(options.features, reading)
    if len(sources) > 1 or norm is None or reduction is None:
        raise InputError("`neighbors` takes one feature set, one normalization and one reduction.")
    loaded = LoadedSplit(sources[0], reading, also=reads_of_all([norm]), queries=options.query)
    problem = SearchProblem.load(loaded, options, faiss_routines.use_gpu(options.device))
    problem = replace(problem, metric=options.metric)
    problem.note_own_rows()
    sets = problem.under(norm)
    loaded.note_unused_base(reads_of(norm.methods))
    [found] = answer(sets, [reduction_of(reduction)], options.k, scored=False)
    return found.rows


@takes(SearchOptions, positional=["gallery", "query"])
def search(
    options: SearchOptions,
    show: Callable[[list[Search], Path | None], None] | None = None,
    usual_page: Path | None = None,
) -> pd.DataFrame:
    """Find each query's best gallery rows under each reduction, and measure the answers.

    The answers themselves go to `out`, `run` and `html`, and `neighbors` returns them.

    Returns
    -------
    DataFrame
        A row for each normalization and reduction, with the hubness of its answers and, given
        `truth`, their recall, success, nDCG, MAP and MRR.
    """
    norms = parse_norms(options.norm)
    reductions = asked_reductions(options.reduce, options.bank, options.metric)
    if options.tune and not any(map(is_tunable, reductions or all_reductions())):
        log.warning("--tune has no effect, as no reduction has a parameter left to choose.")
        options = options.model_copy(update={"tune": False})
    _check_methods(options, norms, reductions)
    media = Media(options)
    page = options.html
    if page is None and media.are_given:
        page = options.out / PAGE_FILE if options.out else usual_page
    given = None
    if options.truth is not None:
        given = GivenTruth.read(options.truth, options.k, has_queries=options.query is not None)
    command = _SearchCommand(
        options=options,
        norms=norms,
        reductions=reductions,
        given=given,
        media=media,
        page=page,
        gpu=faiss_routines.use_gpu(options.device),
    )
    views.check_folder(options.out)
    command.check_outputs([])

    sources = find_sources(media.gallery(), options)
    if len(sources) > 1:
        names = listed(source.name for source in sources)
        raise InputError(f"A search has one gallery, not {names}. Name one.")
    queries = None if media.are_given else options.query
    records, errors = for_each(
        sources, options, command.run, jobs=1, also=reads_of_all(norms), queries=queries
    )
    raise_errors(errors)
    if options.out:
        views.write_views(options.out)
        write_neighbors(options.out / NEIGHBORS_FILE, records)
        keep_command(options.out, "search", options, records)
    if show:
        show(records, page)
    return search_table(records)


@dataclass(frozen=True, kw_only=True)
class _SearchCommand:
    """What `search` knows before it loads the gallery, and what it then does."""

    options: SearchOptions
    norms: list[Spelling] | None
    reductions: list[Spelling] | None
    given: GivenTruth | None
    media: Media
    page: Path | None
    gpu: bool

    def check_outputs(self, inputs: list[object]) -> None:
        options = self.options
        inputs = [*inputs, *self.media.files, self.given and self.given.path]
        outputs = [
            (options.export, "search", "--export"),
            (options.run, "run", "--run"),
            (self.page, "matches", "--html"),
            (options.out and options.out / NEIGHBORS_FILE, "results", "--out"),
        ]
        places = [path.resolve() for path, _, _ in outputs if path]
        if len(set(places)) < len(places):
            raise InputError("Two outputs would be the same file. Give them different names.")
        for path, kind, flag in outputs:
            check_output(path, kind, inputs, flag)

    def run(self, loaded: LoadedSplit) -> list[Search]:
        options = self.media.beside(loaded.features)
        problem = SearchProblem.load(loaded, options, self.gpu, options.query_labels, options.tune)
        by_labels = self.given is not None and self.given.by_labels
        problem = replace(
            problem, metric=options.metric, own_by_vector=by_labels, scores_classes=by_labels
        )
        self.check_outputs([loaded.features, loaded.base, problem.query_set, problem.bank_set])
        _note_files_metric(problem, self.norms)
        if options.run:
            check_run(problem)
        if options.export and self.norms and self.reductions:
            for reduction in self.reductions:
                export.check_lengths(reduction_of(reduction), problem.under(self.norms[0]))

        k = options.k
        if "k" not in options.model_fields_set:  # the default makes way for a tiny gallery
            k = max(1, min(k, len(problem.gallery) - (problem.own_rows is not None)))
        scoring = self._scoring(problem)
        searcher = Searcher(
            problem=problem, ks=[k], seed=options.seed, with_scores=True, scoring=scoring
        )
        records = searcher.records(self.norms, self.reductions)
        self._write(records, problem, scoring)
        return records

    def _scoring(self, problem: SearchProblem) -> Scoring | None:
        if self.given is None:
            return None
        options = self.options
        truth = self.given.checked_for(problem)
        measure = options.measure or ("ndcg@10" if truth.has_grades else "mrr@10")
        tuning = None
        if options.tune:
            tuning = TuningQueries.find(problem, self.given, truth, options.seed)
        return Scoring(given=self.given, truth=truth, measure=measure, tuning=tuning)

    def _write(
        self, records: list[Search], problem: SearchProblem, scoring: Scoring | None
    ) -> None:
        options = self.options
        corrected = next((record for record in records if not record.is_plain), records[0])
        if options.export and self.norms:
            sets = problem.under(self.norms[0])
            export.check_like_earlier(options.bank, export.reduction_that_ran(corrected), sets)
            bank = problem.bank or problem.queries
            export.write_export(options.export, corrected, sets, problem.gallery, bank)
        if options.run:
            write_run(options.run, corrected, scoring.held_out if scoring else None)
        if self.page:
            gallery = queries = self.media.pictured(
                "gallery", problem.loaded.features, problem.gallery
            )
            if problem.query_set is not None:
                queries = self.media.pictured("query", problem.query_set, problem.queries)
            write_page(self.page, records, gallery, queries)


def _note_files_metric(problem: SearchProblem, norms: list[Spelling] | None) -> None:
    """A file of ann-benchmarks says which metric it is meant for."""
    meant = problem.loaded.features.provenance.get("distance")
    meant = {"angular": "cosine", "dot": "dot", "euclidean": "euclidean"}.get(str(meant))
    if meant and norms and not problem.metric and meant != problem.implied_metric(norms[0]):
        problem.loaded.say(f"its vectors are meant for --metric {meant}, which wasn't given.")


def _only_one(spellings: list[Spelling] | None) -> Spelling | None:
    """The one method that was spelled, or None if there are several."""
    if spellings is None or len(spellings) != 1 or spellings[0].lists:
        return None
    return spellings[0]


def _check_methods(
    options: SearchOptions, norms: list[Spelling] | None, reductions: list[Spelling] | None
) -> None:
    """--export and --run save one method. `none` may stand beside it, to be compared with."""
    if options.measure and options.measure not in measure_names(options.k):
        error = unknown("measure", options.measure, measure_names(options.k))
        raise InputError(f"{error} For another depth, set --k to it.")
    corrections = [r for r in reductions or [] if reduction_of(r) != Plain()] or reductions
    for flag, path in (("--export", options.export), ("--run", options.run)):
        if path is None:
            continue
        if not corrections or len(corrections) > 1 or (corrections[0].lists and not options.tune):
            raise InputError(f"{flag} saves one reduction. Name one with --reduce.")
        if _only_one(norms) is None:
            raise InputError(f"{flag} saves one normalization. Name one with --norm.")
    if options.export and corrections:
        export.check_exportable(reduction_of(corrections[0]))
