"""Which searches are compared, and the counts behind Figure 3 of Fei et al. 2021."""

import math
from collections.abc import Iterator

import numpy as np

from ..nearest import occurrence
from ..results.identity import grouped
from ..results.intervals import student_interval
from ..results.records import Hubness
from .cells import Cell, Row, Table
from .notes import method_notes
from .results import Results, has_head, is_plain

FOREIGN, LARGEST = "from another class (%)", "largest k-occurrence"
ENOUGH_SUBSETS = 10


def main_searches(results: Results) -> list[Hubness]:
    """For each method: its first run, on the test split, with the most points, at k nearest 5."""

    def setting(record: Hubness) -> tuple[object, ...]:
        size = len(record.neighbors)
        first = (record.split != "test", abs(record.k - 5), record.k, -size, record.features)
        return *first, results.data_name(record), results.draw(record)

    chosen = []
    for same in grouped(results.hubness, results.family).values():
        best = min(map(setting, same))
        chosen += [record for record in same if setting(record) == best]
    return chosen


def comparisons(results: Results) -> Iterator[tuple[str, list[Hubness]]]:
    """The normalizations of one model; and the models of one method, on the same samples."""
    searches = main_searches(results)
    yield from grouped((r for r in searches if not has_head(r)), results.family).items()

    def method(r: Hubness) -> tuple[object, ...]:
        backbone, training = r.provenance.get("backbone"), r.training
        name = f"{backbone}/{training.get('method')}-{training.get('shots')}shot"
        return (
            name,
            results.data_name(r),
            r.split,
            r.k,
            r.ids.tobytes(),
            r.subset_rows[:2].tobytes(),
        )

    for (name, *_), same in grouped(filter(has_head, searches), method).items():
        yield str(name), sorted(same, key=lambda record: not is_plain(record))


def subset_counts(record: Hubness) -> dict[bytes, np.ndarray]:
    """For each different subset: the share of neighbours from another class, and the worst hub."""
    counts = {}
    for rows, neighbors in zip(record.subset_rows, record.subset_neighbors, strict=True):
        foreign = occurrence.foreign_occurrence(neighbors, record.codes[rows]).sum()
        largest = occurrence.k_occurrence(neighbors).max()
        counts[np.sort(rows).tobytes()] = np.array([100 * foreign / neighbors.size, largest])
    return counts


def _cells(counts: np.ndarray, prefix: str = "") -> dict[str, Cell]:
    interval = student_interval if len(counts) >= ENOUGH_SUBSETS else lambda _: math.nan
    return {
        prefix + name: Cell(values.mean(), interval(values), 1, signed=bool(prefix))
        for name, values in zip((FOREIGN, LARGEST), counts.T, strict=True)
    }


def counted(results: Results) -> Iterator[tuple[str, dict[Hubness, tuple[int, dict[str, Cell]]]]]:
    """Each comparison, with the number of subsets and the cells of each of its searches."""
    for name, records in comparisons(results):
        counts = {record: subset_counts(record) for record in records if record.subset_rows.size}
        if not (plain := next((counts[record] for record in counts if is_plain(record)), None)):
            continue
        lines = {}
        for record, own in counts.items():
            cells, shared = _cells(np.array([*own.values()])), [s for s in own if s in plain]
            if own is not plain and shared:
                cells |= _cells(np.array([own[s] - plain[s] for s in shared]), "Δ ")
            lines[record] = len(shared or own), cells
        if len(lines) > 1:
            first = records[0]
            yield f"{results.show(name)}, {results.data_name(first)}, {first.split} split", lines


def subset_tables(results: Results) -> Iterator[Table]:
    title = "Neighbours within random subsets: the counts behind Figure 3 of Fei et al. (2021)."
    columns = [column for name in (FOREIGN, LARGEST) for column in (name, f"Δ {name}")]
    table = Table("zn-figure3-counts", title, ["Method", "subsets"], columns, {})
    for heading, lines in counted(results):
        first = next(iter(lines))
        place = f"{heading}: k = {first.k}, n = {first.subset_rows.shape[1]}"
        while place in table.sections:  # the same method on other samples
            place += "′"
        titles = grouped(lines, results.title)
        table.sections[place] = [
            Row(
                [name + f" ({record.features})" * bool(same[1:]), str(lines[record][0])],
                lines[record][1],
            )
            for name, same in titles.items()
            for record in same
        ]
        table.notes += method_notes(list(lines), results)
    table.notes[:0] = [
        "Each subset has five classes of 50 samples, or as many as there are. ± is Student's 95 % "
        f"interval over the subsets of one run, if there are at least {ENOUGH_SUBSETS}. Δ is the "
        "difference from no normalization, paired over the subsets that both have."
    ]
    if table.sections:
        yield table
