"""Which figures a set of results allows, with their captions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from ...results.identity import grouped, meaning
from ...results.records import Accuracy
from ..layout import imbalance
from ..notes import method_notes
from ..papers import is_zn
from ..results import Results, has_head, is_plain, is_untrained
from ..subsets import comparisons, main_searches
from . import curves, hubs, search, simpleshot, style, zn
from .fonts import fit_fonts
from .style import Draft

__all__: list[str] = []

_MOST_PANELS = 6


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


def all_plots(results: Results, data: str | None) -> Iterator[Plot]:
    drafts = [*_hubness_drafts(results, data), *(d for make in DRAFTS for d in make(results))]
    drafts += search.search_drafts(results, data)
    for name, same in grouped(drafts, lambda draft: draft[0]).items():
        for number, (_, caption, draw) in enumerate(same, 1):
            with style.paper():
                figure = fit_fonts(draw())
            yield Plot(name if number == 1 else f"{name}-{number}", caption, figure)


def _hubness_drafts(results: Results, data: str | None) -> Iterator[Draft]:
    for name, records in comparisons(results):
        first, stem = records[0], style.slug(name)
        about = f"{results.show(name)} on the {first.split} split of {results.data_name(first)}"
        pair = [first, next(filter(is_zn, records[1:]), records[-1])][: len(records)]
        if all(record.subset_rows.size for record in pair):
            yield (
                f"zn-figure3-{stem}",
                f"{about}: kNN matrices within two random subsets, sorted by class. Dots off the "
                "diagonal blocks are neighbours from another class, and dark columns are hubs.",
                partial(zn.knn_matrices, pair, results),
            )
        if has_head(first):
            continue
        for some in style.at_most(records, _MOST_PANELS):
            marks = "".join(f" {note}" for note in method_notes(some, results))
            yield (
                f"zn-figure1-{stem}",
                f"{about}: the distribution of {first.k}-occurrence, and the cosines between class "
                f"centres. μ and σ describe the cosine between a sample and the mean.{marks}",
                partial(zn.occurrences_and_cosines, some, results),
            )
            yield (
                f"closeness-{stem}",
                f"{about}: each sample's {first.k}-occurrence by its closeness to the mean, with "
                f"the mean of each twentieth as a line.{marks}",
                partial(hubs.occurrence_by_closeness, some, results),
            )
        if len(first.codes) and (images := hubs.images_of(first, data)):
            yield (
                f"hubs-{stem}",
                f"{about}: the hubs that attract most images of other classes, and the nearest "
                "of those, before and after normalization.",
                partial(hubs.worst_hubs, pair, images, results),
            )


def _geometry_drafts(_: Results) -> Iterator[Draft]:
    yield (
        "zn-figure2",
        "ZN against L2 normalization in three dimensions, on simulated points near the vector of "
        "ones. ZN moves their mean close to the origin, and L2 does not.",
        zn.geometry,
    )


def _by_centroid(record: Accuracy) -> bool:
    """The papers' classifier, so that only the normalization varies."""
    return has_head(record) or meaning(record, "classifier") == "centroid"


def _skewness_drafts(results: Results) -> Iterator[Draft]:
    searches = grouped(main_searches(results), lambda h: (h.features, h.split))
    pairs = []
    for a in results.accuracy:
        matching = results.counterparts(a, searches.get((a.features, a.split), []))
        if _by_centroid(a) and not is_untrained(a) and imbalance(a) in (None, "balanced"):
            pairs += [(a, h) for h in matching]
    for data, own in grouped(pairs, lambda pair: results.data_name(pair[0])).items():
        fewest = min(a.shots or 0 for a, _ in own)
        for same in grouped(
            (pair for pair in own if (pair[0].shots or 0) == fewest),
            lambda pair: (results.question(pair[0]), pair[1].k, results.protocol(pair[1])),
        ).values():
            caption = f"Accuracy against hubness on {data}, with 95 % intervals over episodes."
            if len(same) > 1:
                yield (
                    f"accuracy-skewness-{style.slug(data)}",
                    " ".join([caption, *method_notes([a for a, _ in same], results)]),
                    partial(hubs.accuracy_by_skewness, same, results),
                )


def _simpleshot_drafts(results: Results) -> Iterator[Draft]:
    for family, records in grouped(results.records, results.family).items():
        training = records[0].training
        if history := [row for row in training.get("history", []) if "val_cl2n" in row]:
            settings = training["settings"]
            yield (
                f"simpleshot-figure1-{style.slug(family)}",
                f"{results.show(family)}: accuracy during pre-training, on "
                f"{settings['val_episodes']:,} {settings['val_ways']}-way validation episodes.",
                partial(simpleshot.validation_curves, history),
            )
    single = (a for a in results.accuracy if a.shots is None and _by_centroid(a))
    for (name, _), problems in grouped(single, lambda a: (a.features, results.question(a))).items():
        if is_plain(problems[0]) and problems[1:]:
            caption = (
                f"{results.show(name)}: the gain in per-class accuracy, by the size of the class."
            )
            yield (
                f"simpleshot-figure2-{style.slug(name)}",
                " ".join([caption, *method_notes(problems, results)]),
                partial(simpleshot.gains_by_class_size, problems[0], problems[1:], results),
            )


DRAFTS: list[Callable[[Results], Iterator[Draft]]] = [
    curves.sweep_drafts,
    curves.imbalance_drafts,
    _skewness_drafts,
    _simpleshot_drafts,
    _geometry_drafts,
]
