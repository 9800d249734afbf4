"""The decision that opens a search's report: whether a correction pays, and by how much."""

from collections.abc import Hashable, Iterator

import numpy as np

from ..nearest import occurrence
from ..results.grouping import grouped
from ..results.intervals import student_interval
from ..results.measures import Measure
from ..results.searches import Search
from .cells import Cell
from .finding import Finding
from .results import Results


def search_findings(results: Results) -> Iterator[Finding]:
    """A finding for each set of queries in each gallery. Those with right answers come first."""

    def problem(record: Search) -> Hashable:
        return results.search_title(record), record.setup.truth, record.scored_queries

    problems = list(grouped(results.searches, problem).values())
    scored = {results.search_title(same[0]) for same in problems if same[0].setup.truth}
    for same in problems:
        if same[0].setup.truth:
            yield from _decisions(same, results)
    for same in problems:
        if results.search_title(same[0]) not in scored and same[0].shows_hubness:
            yield Finding(results.search_title(same[0]), _without_truth(same, results))


def _decisions(records: list[Search], results: Results) -> Iterator[Finding]:
    """Corrections that could be served are judged first, and apart from the transductive ones."""
    name = _deciding_measure(records)
    # A correction has to beat the best plain search, as another normalization or metric is free.
    base = max(records, key=lambda record: record.measures(plain=True)[name].mean())
    subject = results.search_title(base)
    corrections = {
        (results.reduction_title(record), record.norm, record.metric): record
        for record in records
        if not record.is_plain
    }
    if not corrections:
        measure, values = Measure.named(name), base.measures()[name]
        level = Cell(values.mean(), student_interval(values), measure.decimals)
        method = f" under {results.label(base)}" if len(records) > 1 else ""
        yield Finding(subject, f"No correction was tried. {measure.title} is {level.text}{method}.")
        return
    kinds = grouped(corrections.values(), lambda record: record.transductive)
    for transductive, rivals in sorted(kinds.items()):
        kind = "transductive correction" if transductive else "correction"
        if not transductive and len(kinds) > 1:
            kind = "inductive correction"
        yield Finding(subject, _decision(kind, rivals, base, name, results))


def _deciding_measure(records: list[Search]) -> str:
    """The main measure that all of them have. One that tuning maximized comes first."""
    shared = set.intersection(*(set(record.measures()) for record in records))
    asked = [r.main_measure for r in sorted(records, key=lambda record: record.chosen is None)]
    return next((name for name in asked if name in shared), "mrr@10")


def _decision(kind: str, rivals: list[Search], base: Search, name: str, results: Results) -> str:
    measure = Measure.named(name)
    best = max(rivals, key=lambda record: record.measures()[name].mean())
    before, after = base.measures(plain=True)[name], best.measures()[name]
    gain = Cell(np.mean(after - before), student_interval(after - before), measure.decimals, True)
    method = _method(best, [*rivals, base], results)
    digits = measure.decimals
    change = (
        f"{method} takes {measure.title} from {before.mean():.{digits}f} to "
        f"{after.mean():.{digits}f} ({gain.text})"
    )
    if len(rivals) > 1:
        change += f", the best of {len(rivals)}"
    if not gain.value > gain.interval:
        return f"No {kind} is shown to pay: {change}."
    verdict = "pays" if _is_clear_among(len(rivals), after - before) else "may pay, or be lucky"
    article = "An" if kind.startswith("i") else "A"
    return f"{article} {kind} {verdict}: {change}."


def _method(record: Search, others: list[Search], results: Results) -> str:
    """The reduction, with only as much more as tells it from the others."""
    text = record.chosen.spelling if record.chosen else results.label(record, "reduce")
    if any(other.norm != record.norm for other in others):
        text += f" under {results.label(record)}"
    if record.metric and any(other.metric not in (None, record.metric) for other in others):
        text += f" by {record.metric_title}"
    if record.setup.bank and len({other.setup.bank for other in others} - {None}) > 1:
        text += f" with the bank {results.show(record.setup.bank)}"
    return text


def _is_clear_among(rivals: int, gains: np.ndarray) -> bool:
    """Whether a gain holds though it is the best of several, by Bonferroni's wider interval."""
    from scipy.special import stdtrit

    quantile = stdtrit(len(gains) - 1, 1 - 0.025 / rivals)
    return bool(gains.mean() > quantile * gains.std(ddof=1) / np.sqrt(len(gains)))


def _without_truth(records: list[Search], results: Results) -> str:
    k = max(record.k for record in records)
    deepest = [record for record in records if record.k == k]
    evenest = min(deepest, key=lambda record: occurrence.skewness(record.counts()))
    before = Cell(occurrence.skewness(evenest.counts(plain=True))).text
    after = Cell(occurrence.skewness(evenest.counts())).text
    opening = "Only right answers can show whether a correction pays."
    if evenest.is_plain:
        return f"{opening} The skewness of {k}-occurrence is {before}."
    return f"{opening} {results.reduction_title(evenest)} takes skewness from {before} to {after}."
