"""What a table says beside its numbers: its caption, its notes, and the marks that lead to them."""

import itertools
import math
import string
from collections.abc import Iterator, Sequence

from ....common.errors import listed
from ...results.accuracy_tables import range_text
from ...results.records import Accuracy, Record
from ...results.searches import Search
from ..cells import TIE, Cell
from ..notes import base_notes, data_advice, data_notes, protocols, transductive_notes, tuning_notes
from ..results import Results
from ..sweeps import find_sweeps
from .table import Table

EXTRA_LABELS = "Extra labels"


def describe(table: Table, results: Results) -> None:
    """Say how a table's accuracies or skewnesses were measured, and what to know about its rows."""
    records = table.records
    accuracy = [record for record in records if isinstance(record, Accuracy)]
    skewness = ""
    if sizes := sorted({record.n for record in records if isinstance(record, Search)}):
        skewness = f"among {' or '.join(f'{n:,}' for n in sizes)} points"
    if accuracy:
        measured = f"Measured on {protocols(accuracy, results)}."
        if len(set(map(results.protocol, accuracy))) == 1:
            table.protocol = measured
        else:
            table.notes.append(measured)
        if skewness:
            table.notes.append(f"Skewness is of k-occurrence {skewness}.")
    else:
        table.protocol = (
            f"Measured {skewness} of {listed(dict.fromkeys(map(results.data_name, records)))}."
        )
    cells = [cell for row in table.rows for cell in row.cells.values() if cell.records]
    table.notes += _notes_on_statistics(cells, results)
    table.notes += transductive_notes(records, results)
    table.notes += base_notes(records, results)
    table.notes += tuning_notes(accuracy, results)
    table.notes += [sweep.warning for sweep in find_sweeps(results, accuracy) if sweep.warning]
    table.notes += data_notes(records, results)
    table.advice += data_advice(records, results)


def _notes_on_statistics(cells: list[Cell], results: Results) -> Iterator[str]:
    single = [cell for cell in cells if not cell.is_pooled and not math.isnan(cell.interval)]
    if single:
        names = {cell.first.tasks.name for cell in single}
        drawn = "tasks" if any(names) else "episodes"
        if names == {"train-test"}:
            drawn = "supports"
        start = "±" if not any(cell.is_pooled for cell in cells) else "For a single run, ±"
        yield (
            f"{start} is a 95 % interval that covers only the random choice of {drawn}, and not "
            "the training or the choice of images."
        )
    if pooled := [cell for cell in cells if cell.is_pooled]:
        models = sorted({results.show(results.model(cell.records[0])) for cell in pooled})
        runs = " or ".join(map(str, sorted({len(cell.records) for cell in pooled})))
        yield (
            f"For {listed(models)}, figures are means of {runs} runs, and ± is a 95 % interval "
            "with the run (its training seed) as the unit."
        )
    if copies := {results.show(results.features(r)) for cell in cells for r in cell.copies}:
        yield f"Not counted, as another run has the same features: {listed(sorted(copies))}."
    if any(cell.best for cell in cells):
        among = ", among those with the fewest labels" if any(c.val_labels for c in cells) else ""
        yield f"Bold is the best of comparable rows{among}."
    if any(cell.tied for cell in cells):
        yield f"{TIE} Not significantly below the best, by the paired 95 % interval."


def add_label_counts(table: Table, results: Results) -> None:
    """Add a column of the labels that each row used, where a protocol lets tuning read any."""
    accuracy = [record for record in table.records if isinstance(record, Accuracy)]
    if any(record.caveats.val_labels for record in accuracy):
        for row in table.rows:
            counts = [record.caveats.val_labels for record in row.records]
            row.fields = row.fields or dict(zip(table.label_heads, row.labels, strict=True))
            row.labels.append(range_text(counts) if counts else "")
        table.label_heads = [*table.label_heads, EXTRA_LABELS]
        table.notes.append(
            "Extra labels are those of the scored classes that tuning used beyond the supports; a "
            "range runs over the columns."
        )
    elif any(record.tasks.name for record in accuracy):
        table.notes.append("No row used any label of the scored classes beyond its supports.")
    if unsupported := [record for record in accuracy if not record.caveats.reads_supports]:
        names = dict.fromkeys(map(results.method, unsupported))
        table.notes.append(f"No supports are used by {listed(names)}.")


def add_marks(table: Table) -> None:
    """Give each caveat a letter, on the cells or whole rows that it holds for, and a note."""
    of_table = _shared_notes([[record] for record in table.records])
    table.notes += of_table
    unused, letters = _letters(), {}

    def letters_for(notes: list[str], said: list[str]) -> list[str]:
        for note in notes:
            if note not in said and note not in letters:
                letters[note] = next(unused)
        return [letters[note] for note in notes if note not in said]

    for row in table.rows:
        cells = [cell for cell in row.cells.values() if cell.records]
        of_row = _shared_notes([cell.records for cell in cells])
        row.letters = letters_for(of_row, said=of_table)
        for cell in cells:
            cell.letters = letters_for(_shared_notes([cell.records]), said=of_row)
    table.footnotes = {letter: note for note, letter in letters.items()}


def _shared_notes(groups: Sequence[Sequence[Record]]) -> list[str]:
    """The notes of the marks that some record of every group has."""
    each = [[mark.note for record in group for mark in record.caveats.marks()] for group in groups]
    every = dict.fromkeys(note for notes in each for note in notes)
    return [note for note in every if all(note in notes for notes in each)]


def _letters() -> Iterator[str]:
    """a to z, then aa to zz, and so on."""
    for count in itertools.count(1):
        yield from (count * letter for letter in string.ascii_lowercase)
