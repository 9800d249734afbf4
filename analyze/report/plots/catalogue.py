"""Which figures a set of results allows."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from ....common.outputs import write_output
from ...results.grouping import grouped
from ...results.searches import Search
from ..papers import has_head, is_zn
from ..results import Results
from ..subsets import comparisons
from . import curves, hubs, overview, pictures, search, simpleshot, style, zn
from .fonts import fit_fonts
from .style import Draft

_MOST_PANELS = 6


class Plot(NamedTuple):
    """A figure that has been drawn."""

    name: str
    caption: str
    figure: Figure
    notes: Sequence[str]


def all_plots(results: Results, data: Path | None, papers: Collection[str]) -> Iterator[Plot]:
    """The figures of a report, of which the first opens its page.

    `data` is where the images are, if they have moved.
    """
    drafts = [
        *overview.accuracy_drafts(results),
        *overview.search_drafts(results),
        *curves.sweep_drafts(results),
        *curves.imbalance_drafts(results),
        *_search_drafts(results, data),
        *_hubness_drafts(results, data),
        *hubs.skewness_drafts(results),
    ]
    if "simpleshot" in papers:
        drafts += [*simpleshot.validation_drafts(results), *simpleshot.class_size_drafts(results)]
    if "zn" in papers:
        drafts.append(zn.geometry_draft())
    return _drawn(drafts)


def write_search_figures(records: Sequence[Search], folder: Path) -> None:
    """Draw what `hubness --out` and `search --out` show of the records that they made."""
    results = Results.of_one_command(records)
    drafts = []
    for name, same in grouped(results.hubness, results.features).items():
        stem = f"{style.slug(name)}-{same[0].split}"
        drafts.append(zn.occurrence_draft(f"k-occurrence-{stem}", name, same, results))
        if same[0].subset_rows.size:
            drafts.append(zn.matrix_draft(f"knn-matrix-{stem}", name, same, results))
    for stem, same in search.comparisons(results):
        drafts += search.occurrence_drafts(stem, same, results)
    for plot in _drawn(drafts):
        write_output(folder / f"{plot.name}.png", "report", style.render(plot.figure, "png"))


def _drawn(drafts: list[Draft]) -> Iterator[Plot]:
    """Draw the figures one at a time, as they take much memory. Namesakes are numbered."""
    for name, namesakes in grouped(drafts, lambda draft: draft.name).items():
        for number, draft in enumerate(namesakes, 1):
            with style.paper():
                figure = fit_fonts(draft.draw())
            yield Plot(
                name if number == 1 else f"{name}-{number}", draft.caption, figure, draft.notes
            )


def _hubness_drafts(results: Results, data: Path | None) -> Iterator[Draft]:
    for name, records in comparisons(results):
        first, *others = records
        stem = style.slug(name)
        about = f"the {first.split} split of {results.data_name(first)}"
        if results.show(name) != results.data_name(first):
            about = f"{results.show(name)} on {about}"
        before_and_after = [first]
        if others:
            before_and_after.append(next(filter(is_zn, others), others[-1]))
        frozen = [] if has_head(first) else style.at_most(records, _MOST_PANELS)
        for some in frozen:
            yield zn.occurrence_draft(f"zn-figure1-{stem}", about, some, results)
            yield hubs.closeness_draft(f"closeness-{stem}", about, some, results)
        if all(record.subset_rows.size for record in before_and_after):
            yield zn.matrix_draft(f"zn-figure3-{stem}", about, before_and_after, results)
        if frozen and len(first.classes):
            yield from pictures.hub_drafts(f"hubs-{stem}", about, before_and_after, results, data)


def _search_drafts(results: Results, data: Path | None) -> Iterator[Draft]:
    for stem, records in search.comparisons(results):
        yield from search.occurrence_drafts(stem, records, results)
        about = search.subject(records[0], results)
        yield from pictures.search_hub_drafts(f"search-hubs-{stem}", about, records, results, data)
