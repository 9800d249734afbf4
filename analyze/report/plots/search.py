"""A search's hubs, before and after each reduction."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...results.grouping import grouped
from ...results.searches import Search
from ..results import Results
from . import style
from .style import Draft

_NAMED_HUBS = 8
_MOST_LINES = 9


def comparisons(results: Results) -> Iterator[tuple[str, list[Search]]]:
    """The records that share one plain search, at their largest k, with a name for their files."""

    def plain_search(record: Search) -> Hashable:
        gallery = (results.features(record), record.split, record.n)
        queries = (record.setup.query, record.setup.query_split, record.setup.metric)
        first_answers = record.answers(plain=True)[:, 0].tobytes()
        return gallery, queries, results.label(record), first_answers

    for same in grouped((r for r in results.searches if r.shows_hubness), plain_search).values():
        deepest = max(same, key=lambda record: record.k)
        norm = results.names(deepest)["norm"]
        names = [results.features(deepest), deepest.split, deepest.setup.query, norm]
        names.append(deepest.setup.metric)
        stem = "-".join(style.slug(name) for name in names if name)
        yield stem, [record for record in same if record.k == deepest.k]


def subject(record: Search, results: Results) -> str:
    return f"{results.search_title(record)}, under {results.label(record)}"


def occurrence_drafts(stem: str, records: list[Search], results: Results) -> Iterator[Draft]:
    first = records[0]
    caption = (
        f"{subject(first, results)}: how often each row is among a query's first {first.k}, before "
        "and after each reduction, and the plain search's largest hubs by id."
    )
    for some in style.at_most(records, _MOST_LINES):
        yield Draft(f"search-{stem}", caption, partial(_occurrences, some, results))


def _occurrences(records: list[Search], results: Results) -> Figure:
    """Every row's k-occurrence in falling order, and that of the largest hubs by name."""
    first = records[0]
    hubs = first.largest_hubs(_NAMED_HUBS, plain=True)
    counts = {"none": first.counts(plain=True)}
    counts |= {results.reduction_title(r): r.counts() for r in records if not r.is_plain}
    # The marks of more than two methods are spread over the height of a hub's line.
    shifts = np.linspace(-0.25, 0.25, len(counts)) if len(counts) > 2 else np.zeros(len(counts))

    figure, [[curves, named]] = style.panels(1, 2, style.PAGE, 2.2 + 0.14 * (len(counts) // 3))
    for (name, look), shift in zip(style.looks_for(counts).items(), shifts, strict=True):
        falling = np.sort(counts[name])[::-1]
        ends = _ends_of_steps(falling)
        curves.plot(ends + 1, falling[ends], markevery=[0], label=style.text(name, 48, 1), **look)
        named.plot(counts[name][hubs], np.arange(len(hubs)) + shift, **(look | {"linestyle": ""}))
    curves.set(xscale="log", xlabel=f"gallery rows, most found first (n = {first.n:,})")
    curves.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    curves.set(ylabel=f"{first.k}-occurrence", ylim=(0, None))
    named.set_yticks(range(len(hubs)), [style.text(str(hub), 34, 1) for hub in first.ids_of(hubs)])
    named.set(xlabel=f"{first.k}-occurrence of the plain search's hubs", xlim=(0, None))
    named.invert_yaxis()
    named.grid(axis="y", color="0.9", linewidth=0.5)
    for axis in (curves.yaxis, named.xaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(loc="outside lower center", ncols=min(3, len(counts)))
    return figure


def _ends_of_steps(values: np.ndarray) -> np.ndarray:
    """A line through these places is the same as one through all, and light for a million rows."""
    drops = np.flatnonzero(np.diff(values))
    return np.unique([0, *drops, *(drops + 1), len(values) - 1])
