"""Which results of hubness are compared, and the counts behind Figure 3 of Fei et al. 2021."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..nearest import occurrence
from ..results.grouping import grouped
from ..results.intervals import student_interval
from ..results.searches import Search
from .cells import Cell
from .papers import has_head, is_unnormalized
from .results import Results

FOREIGN = "from another class (%)"
LARGEST = "largest k-occurrence"
ENOUGH_SUBSETS = 10
_PAPERS_K = 5


class SubsetCounts(NamedTuple):
    """One search's means over its random subsets."""

    record: Search
    subsets: int
    cells: dict[str, Cell]  # FOREIGN and LARGEST, and after "Δ " their changes by normalization


def main_searches(results: Results) -> list[Search]:
    """Pick each method's search: its first run on test, with most points and k nearest 5."""

    def preference(record: Search) -> tuple[Any, ...]:
        protocol = (record.split != "test", abs(record.k - _PAPERS_K), record.k, -record.n)
        return *protocol, results.features(record), results.data_name(record), results.draw(record)

    chosen = []
    for family in grouped(results.hubness, results.family).values():
        best = min(map(preference, family))
        chosen += [record for record in family if preference(record) == best]
    return chosen


def comparisons(results: Results) -> Iterator[tuple[str, list[Search]]]:
    """The groups to compare, by name: one model's normalizations, and one meta-learner's models."""
    searches = main_searches(results)
    yield from grouped((r for r in searches if not has_head(r)), results.family).items()

    def learner(record: Search) -> str:
        training = record.training
        backbone = record.provenance.get("backbone")
        return f"{backbone}/{training.get('method')}-{training.get('shots')}shot"

    def setting(record: Search) -> Hashable:
        samples = (record.query_ids.tobytes(), record.subset_rows[:2].tobytes())
        return learner(record), results.data_name(record), record.split, record.k, samples

    for same in grouped(filter(has_head, searches), setting).values():
        yield learner(same[0]), sorted(same, key=lambda record: not is_unnormalized(record))


def subset_counts(results: Results) -> Iterator[tuple[str, list[SubsetCounts]]]:
    """The heading and the counts of each comparison that includes no normalization."""
    for name, records in comparisons(results):
        counts = {record: _count(record) for record in records if record.subset_rows.size}
        plain = next((record for record in counts if is_unnormalized(record)), None)
        if plain is None or len(counts) == 1:
            continue
        lines = []
        for record, own in counts.items():
            cells = _means(record, np.array(list(own.values())), signed=False)
            shared = [subset for subset in own if subset in counts[plain]]
            if record is not plain and shared:
                changes = np.array([own[subset] - counts[plain][subset] for subset in shared])
                mean_changes = _means(record, changes, signed=True)
                cells |= {f"Δ {what}": cell for what, cell in mean_changes.items()}
            lines.append(SubsetCounts(record, len(shared or own), cells))
        first = records[0]
        yield f"{results.show(name)}, {results.data_name(first)}, {first.split} split", lines


def verdict(line: SubsetCounts) -> str:
    """A clause on Figure 3's claim, that ZN lowers both counts."""
    if line.subsets < ENOUGH_SUBSETS:
        return "there are too few subsets for a verdict on the claim of Figure 3"
    changes = [line.cells[f"Δ {name}"] for name in (FOREIGN, LARGEST)]
    falling = sum(change.value + change.interval < 0 for change in changes)
    outcome = ["is not supported", "holds in part", "holds"][falling]
    return f"the claim of Figure 3, that ZN lowers both counts, {outcome}"


def _count(record: Search) -> dict[bytes, np.ndarray]:
    """For each different subset: the share of neighbours from another class, and the worst hub."""
    counts = {}
    for rows, neighbors in zip(record.subset_rows, record.subset_neighbors, strict=True):
        foreign = occurrence.foreign_occurrence(neighbors, record.codes_of(rows)).sum()
        largest = occurrence.k_occurrence(neighbors).max()
        counts[np.sort(rows).tobytes()] = np.array([100 * foreign / neighbors.size, largest])
    return counts


def _means(record: Search, counts: np.ndarray, signed: bool) -> dict[str, Cell]:
    cells = {}
    for name, values in zip((FOREIGN, LARGEST), counts.T, strict=True):
        interval = student_interval(values) if len(values) >= ENOUGH_SUBSETS else math.nan
        cells[name] = Cell(values.mean(), interval, decimals=1, signed=signed, records=[record])
    return cells
