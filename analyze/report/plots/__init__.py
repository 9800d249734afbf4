"""Which figures a set of results allows, with their captions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from ...results.records import Hubness
from ..results import Results, grouped, is_untrained
from . import hubs, simpleshot, style, zn

__all__: list[str] = []

_MOST_PANELS = 6
Draft = tuple[str, str, Callable[[], Figure]]  # name, caption, and how to draw it


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


def all_plots(results: Results, data: str | None) -> Iterator[Plot]:
    geometry = (
        "zn-figure2",
        "ZN against L2 normalization in three dimensions, on simulated points near the vector of "
        "ones. ZN moves their mean close to the origin, and L2 does not.",
        zn.geometry,
    )
    drafts = [*_hubness_drafts(results, data), geometry, *_accuracy_drafts(results)]
    for name, same in grouped(drafts, lambda draft: draft[0]).items():
        for number, (_, caption, draw) in enumerate(same, 1):
            with style.paper():
                figure = draw()
            yield Plot(name if number == 1 else f"{name}-{number}", caption, figure)


def _searches(results: Results) -> list[Hubness]:
    """For each method: its first run, on the test split, with the most points, at k nearest 5."""
    chosen = []
    for same in grouped(results.hubness, results.family).values():

        def setting(record: Hubness) -> tuple[object, ...]:
            return (
                record.split != "test",
                abs(record.k - 5),
                record.k,
                -len(record.neighbors),
                record.features,
                record.seed,
            )

        best = min(map(setting, same))
        chosen += [record for record in same if setting(record) == best]
    return chosen


def _comparisons(results: Results) -> Iterator[tuple[str, list[Hubness]]]:
    """The normalizations of one model; and the models of one method, on the same samples."""
    searches = _searches(results)
    frozen = (record for record in searches if record.norm_kind != "trained")
    for family, same in grouped(frozen, results.family).items():
        yield family, same[:_MOST_PANELS]

    def method(r: Hubness) -> tuple[object, ...]:
        backbone, training = r.provenance.get("backbone"), r.training
        name = f"{backbone}/{training.get('method')}-{training.get('shots')}shot"
        return name, results.data_name(r), r.k, r.ids.tobytes(), r.subset_rows.tobytes()

    trained = (record for record in searches if record.norm_kind == "trained")
    for (name, *_), same in grouped(trained, method).items():
        yield str(name), sorted(same, key=lambda r: r.training.get("norm") != "none")[:_MOST_PANELS]


def _hubness_drafts(results: Results, data: str | None) -> Iterator[Draft]:
    for name, records in _comparisons(results):
        first, stem = records[0], style.slug(name)
        about = f"{results.show(name)} on the {first.split} split of {results.data_name(first)}"
        pair = [first, next((r for r in records[1:] if r.norm_kind == "zn"), records[-1])]
        pair = pair[: len(records)]
        if first.subset_rows.size:
            yield (
                f"zn-figure3-{stem}",
                f"{about}: kNN matrices within two random subsets, sorted by class. Dots off the "
                "diagonal blocks are neighbours from another class, and dark columns are hubs.",
                partial(zn.knn_matrices, pair, results),
            )
        if first.norm_kind == "trained":
            continue
        yield (
            f"zn-figure1-{stem}",
            f"{about}: the distribution of {first.k}-occurrence, and the cosines between class "
            "centres. μ and σ describe the cosine between a sample and the mean of all.",
            partial(zn.occurrences_and_cosines, records, results),
        )
        yield (
            f"closeness-{stem}",
            f"{about}: each sample's {first.k}-occurrence by its closeness to the mean, with the "
            "mean of each twentieth as a line.",
            partial(hubs.occurrence_by_closeness, records, results),
        )
        if len(first.codes) and (images := hubs.images_of(first, data)):
            yield (
                f"hubs-{stem}",
                f"{about}: the hubs that attract most images of other classes, and the nearest "
                "of those, before and after normalization.",
                partial(hubs.worst_hubs, pair, images, results),
            )


def _accuracy_drafts(results: Results) -> Iterator[Draft]:
    searches = {(h.features, h.split, h.norm, h.base, h.shrinkage): h for h in _searches(results)}
    pairs = [
        (a, searches[key])
        for a in results.accuracy
        if (key := (a.features, a.split, a.norm, a.base, a.shrinkage)) in searches
        and (a.classifier == "centroid" or a.norm_kind == "trained")
        and not is_untrained(a)
    ]
    fewest = min((a.shots or 0 for a, _ in pairs), default=0)
    pairs = [(a, h) for a, h in pairs if (a.shots or 0) == fewest]
    for (data, *_), same in grouped(
        pairs,
        lambda p: (results.data_name(p[0]), p[0].split, p[0].ways, p[1].k, len(p[1].neighbors)),
    ).items():
        if len(same) > 1:
            yield (
                f"accuracy-skewness-{style.slug(data)}",
                f"Accuracy against hubness on {data}, with 95 % intervals over episodes.",
                partial(hubs.accuracy_by_skewness, same, results),
            )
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
    single = (a for a in results.accuracy if a.shots is None and a.classifier == "centroid")
    for (name, _), problems in grouped(single, lambda a: (a.features, a.split)).items():
        if problems[0].norm_kind == "none" and problems[1:]:
            yield (
                f"simpleshot-figure2-{style.slug(name)}",
                f"{results.show(name)}: the gain in per-class accuracy, by the size of the class.",
                partial(simpleshot.gains_by_class_size, problems[0], problems[1:], results),
            )
