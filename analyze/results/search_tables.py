"""The tables of searches and of hubness: for each result, for its hubs, and for its answers."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import pandas as pd

from ..nearest import occurrence
from .columns import Columns, background_columns, to_frame, variant_columns
from .intervals import student_interval
from .naming import MethodNames
from .searches import Search

TOP_HUBS = 10
_NAMES_IN_A_CELL = 3


def search_table(records: Sequence[Search]) -> pd.DataFrame:
    """A row for each result: the hubness of its answers and, given a truth, their quality."""
    rows = []
    for record, leading in _leading_columns(records).items():
        row = leading | {"truth": record.setup.truth} | _quality_columns(record)
        row |= occurrence.summary(record.counts(), record.k)
        if record.setup.with_scores:
            plain = occurrence.summary(record.counts(plain=True), record.k)
            row["plain_skewness"] = plain["skewness"]
            row["plain_antihub_occurrence"] = plain["antihub_occurrence"]
        row |= {
            "cosine_mean": record.cosine_mean,
            "cosine_std": record.cosine_std,
            "top_prototype_share": record.top_prototype_share,
            "attracting_names": _attracting_names(record),
            "duplicates": record.duplicates,
            "held_out": record.held_out or None,
            "seed": record.geometry_seed if record.has_geometry else record.setup.seed,
        }
        rows.append(row | background_columns(record))
    return to_frame(rows)


def hub_table(records: Sequence[Search], most: int = TOP_HUBS) -> pd.DataFrame:
    """A row for each of each result's largest hubs."""
    rows = []
    for record, leading in _leading_columns(records).items():
        counts, plain_counts = record.counts(), record.counts(plain=True)
        for hub in record.largest_hubs(most):
            own = {
                "id": str(record.ids_of(hub)),
                "class": str(record.classes[record.codes_of(hub)]) if len(record.classes) else None,
                "occurrence": int(counts[hub]),
                "other_classes": _queries_of_other_classes(record, hub),
            }
            if not record.has_geometry:  # whose own occurrences are the plain ones
                own["plain_occurrence"] = int(plain_counts[hub])
            rows.append(leading | own | variant_columns(record))
    return to_frame(rows)


def name_hub_table(records: Sequence[Search]) -> pd.DataFrame:
    """A row for each class name, those that are nearest to most images of other classes first."""
    # Names are compared with the raw vectors, so any normalization's record will do.
    having = {(r.features, r.split, r.n): r for r in records if len(r.name_confusions)}
    return to_frame(
        {"features": record.features, "split": record.split, "n": record.n} | row
        for record in having.values()
        for row in name_hubs(record)
    )


def name_hubs(record: Search) -> list[Columns]:
    """What each class name attracts, with the most harmful first."""
    classes, names, counts = record.name_confusions.T
    size = len(record.classes)
    images = np.bincount(classes, counts, size).astype(int)
    attracted = np.bincount(names, counts, size).astype(int)
    foreign = np.bincount(names, counts * (classes != names), size).astype(int)
    # Pairs are taken from the smallest up, so that each name keeps its largest.
    strays = record.name_confusions[classes != names]
    main_victims = {name: victim for victim, name, _ in sorted(strays.tolist(), key=itemgetter(2))}
    return [
        {
            "name": str(record.classes[code]),
            "images": int(images[code]),
            "occurrence": int(attracted[code]),
            "other_classes": int(foreign[code]),
            "mostly_from": str(record.classes[main_victims[code]]) if foreign[code] else None,
        }
        for code in np.argsort(-foreign, kind="stable")
        if images[code]
    ]


def _attracting_names(record: Search) -> str | None:
    """The names that take most images from other classes, as in `wren (120), lark (35)`."""
    if len(record.name_confusions) == 0:
        return None
    worst = [hub for hub in name_hubs(record)[:_NAMES_IN_A_CELL] if hub["other_classes"]]
    return ", ".join(f"{hub['name']} ({hub['other_classes']})" for hub in worst) or "none"


def neighbor_table(record: Search, queries: slice) -> pd.DataFrame:
    """A row for each of these queries' answers."""
    rows = record.neighbors[queries]
    return pd.DataFrame(
        {
            "features": record.features,
            "split": record.split,
            "norm": record.norm,
            "reduce": record.reduce,
            "query": np.repeat(record.query_ids[queries], record.k),
            "rank": np.tile(np.arange(record.k) + 1, len(rows)),
            "id": record.ids_of(rows).ravel(),
            "score": record.scores[queries].ravel(),
            "metric": record.metric,
        }
    )


def _leading_columns(records: Sequence[Search]) -> dict[Search, Columns]:
    """Each result's method, gallery and queries."""
    names = MethodNames.for_csv(records)
    found = {}
    for record in records:
        setup = record.setup
        found[record] = {
            "features": record.features,
            "split": record.split,
            **names.of(record),
            "metric": record.metric,
            "query": setup.query,
            "query_split": None if setup.query_split == record.split else setup.query_split,
            "bank": setup.bank,
            "k": setup.k,
            "n": setup.n,
            "queries": setup.queries,
        }
    return found


def _quality_columns(record: Search) -> Columns:
    """Each measure with its interval, and its paired gain over the search with no reduction."""
    columns: Columns = {}
    plain = record.measures(plain=True)
    for name, values in record.measures().items():
        gains = values - plain[name]
        columns["scored"] = len(values)
        columns[name] = float(values.mean())
        columns[f"{name}_ci95"] = student_interval(values)
        columns[f"{name}_gain"] = float(gains.mean())
        columns[f"{name}_gain_ci95"] = student_interval(gains)
    return columns


def _queries_of_other_classes(record: Search, hub: np.ndarray) -> int | None:
    """How many of the queries that find a hub are of another class, if classes are known."""
    if len(record.query_codes) == 0:
        return None
    attracted = (record.neighbors == hub).any(axis=1)
    return int(np.sum(record.query_codes[attracted] != record.codes_of(hub)))
