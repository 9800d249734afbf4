"""A table's caption: the protocol, what the intervals cover, and what to know about its rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from ...common.errors import listed
from ..results.identity import grouped
from ..results.pairing import by_labels_alone
from ..results.records import Accuracy, Hubness, Record
from .cells import TIE, Cell, Table
from .results import Results, imbalance_title
from .sweeps import find_sweeps

PART_TITLES = {"norm": "normalization"}
_MOST_CHOICES = 4  # in a caption; the table `tuning` has all


def standard_notes(table: Table, results: Results) -> list[str]:
    cells = [cell for row in table.rows for cell in row.cells.values() if cell.records]
    records = [record for cell in cells for record in cell.records]
    accuracy = [record for record in records if isinstance(record, Accuracy)]
    notes = [f"Accuracy in % on {protocols(accuracy, results)}."] if accuracy else []
    if sizes := sorted({len(r.neighbors) for r in records if isinstance(r, Hubness)}):
        notes.append(
            f"Skewness of k-occurrence among n = {' or '.join(f'{n:,}' for n in sizes)} points."
        )
    notes += _statistics(cells, results)
    notes += method_notes(records, results)
    notes += _choices(accuracy, results)
    notes += [sweep.warning for sweep in find_sweeps(results, accuracy) if sweep.warning]
    return notes + list(data_notes(records, results))


def protocols(records: Sequence[Accuracy], results: Results) -> str:
    tests = grouped(records, lambda r: f"{results.data_name(r)}, {r.split} split")
    texts = []
    for data, same in tests.items():
        # Levels of imbalance share the rest of their text.
        starts = grouped(
            dict.fromkeys(map(results.protocol, same)),
            lambda text: text.partition(", Dirichlet ")[0],
        )
        said = [
            own[0] + "".join(f" or {text.partition(', Dirichlet ')[2]}" for text in own[1:])
            for own in starts.values()
        ]
        texts.append(f"{data}, {', and '.join(said)}")
    return "; ".join(texts)


def _statistics(cells: list[Cell], results: Results) -> Iterator[str]:
    if any(len(cell.records) == 1 and not math.isnan(cell.interval) for cell in cells):
        yield (
            "For a single run, ± is a 95 % interval that covers only the drawing of episodes, not "
            "training or the choice of images."
        )
    if runs := sorted({len(cell.records) for cell in cells} - {1}):
        pooled = sorted({results.show(results.model(c.records[0])) for c in cells if c.records[1:]})
        yield (
            f"For {listed(pooled)}, figures are means of {' or '.join(map(str, runs))} runs, and ± "
            "is Student's 95 % interval with the run (its training seed) as the unit."
        )
    if copies := sorted({results.show(r.features) for cell in cells for r in cell.copies}):
        yield f"Not counted, as another run has the same features: {listed(copies)}."
    if any(cell.best for cell in cells):
        yield "Bold is the best of its block and column."
    if any(cell.tied for cell in cells):
        yield f"{TIE}: the paired 95 % interval against the best includes zero."


def method_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    parts = dict.fromkeys((p, results.label(r, p)) for r in records for p in r.transductive_parts)
    if said := [
        f"the {PART_TITLES.get(part, part)}{'s' * bool(same[1:])} {', '.join(n for _, n in same)}"
        for part, same in grouped(parts, lambda pair: pair[0]).items()
    ]:
        yield f"Transductive, as they use other test samples: {'; '.join(said)}."


def _choices(records: Sequence[Accuracy], results: Results) -> Iterator[str]:
    tuned = [record for record in records if record.chosen]
    if len(tuned) > _MOST_CHOICES:
        names = dict.fromkeys(results.label(r, part) for r in tuned for part in r.tuned)
        places = dict.fromkeys(str(record.chosen_on) for record in tuned)
        yield (
            f"Tuned on {listed(places, 3)}, for each column: {listed(names, 20)}. The table "
            "“tuning” has what was chosen."
        )
    else:
        several = len({record.features for record in records}) > 1
        for record in tuned:
            owner = f" on {results.show(record.features)}" * several
            yield (
                f"For {results.title(record)}{owner}, {short_protocol(record)}, "
                f"{choice_text(record)}."
            )
    if any(record.chosen_on == record.split for record in tuned):
        yield "Rows that were tuned on the split that they are scored on are optimistic."


def short_protocol(record: Accuracy) -> str:
    uneven = f", {imbalance_title(record)}" * bool(record.shots and not record.balanced)
    return f"{record.ways}-way" + f" {record.shots}-shot" * bool(record.shots) + uneven


def choice_text(record: Accuracy) -> str:
    return f"{record.chosen} was chosen on {record.chosen_on} from {record.candidates} candidates"


def data_notes(records: Sequence[Record], results: Results) -> Iterator[str]:
    for record in records:
        if deviations := record.provenance.get("deviations"):
            yield f"Not the standard {results.data_name(record)}: {'; '.join(deviations)}."
        if isinstance(record, Accuracy) and record.dropped_classes:
            yield f"At {record.shots} shots, {len(record.dropped_classes)} classes are left out."
    for same in grouped(records, lambda r: (results.data_name(r), r.split)).values():
        files = {record.features: record for record in same}.values()
        if loose := {r.features for p in combinations(files, 2) if by_labels_alone(*p) for r in p}:
            yield (
                f"{listed(sorted(map(results.show, loose)))} are compared and paired only because "
                "their labels match row for row; if their images differ, evaluate them with "
                "--dataset-name."
            )
