"""The two papers' tables, filled with our results, and their published figures beside ours."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from ...results.grouping import grouped
from ...results.records import Accuracy, Record
from ...results.searches import Search
from ..cells import Cell, make_cell
from ..fields import imbalance
from ..papers import CITATIONS, departures, has_head, is_papers_method, is_untrained, published
from ..results import Results
from ..titles import trained_title
from .annotations import describe
from .table import Header, Row, Table, mark_best

_AUTHORS = {"zn": "Fei et al. (2021)", "simpleshot": "Wang et al. (2019)"}
_SIMPLESHOT_ROWS = {"none": "UN", "l2": "L2N", "cl2n": "CL2N"}
_ZN_ROWS = {"none": "None", "l2": "L2", "cs_l2": "CS_L2", "cl2n": "SimpleShot", "zn": "ZN"}
_WITH_SKEWNESS = ("1-shot", "5-shot", "k=1", "k=5")
_PUBLISHED_WAYS = (5, 227)  # episodes, and meta-iNat's test


def _at_own_shot(record: Record) -> bool:
    """A meta-trained model fills only its own shot's column, and the 1-shot one gives skewness."""
    shots = record.tasks.shots if isinstance(record, Accuracy) else 1
    return record.training.get("shots") in (None, shots)


def _row_of_pretrained(rows: dict[str, str]) -> Callable[[Record], str | None]:
    def row_of(record: Record) -> str | None:
        if record.training.get("method", "pretrain") != "pretrain" or is_untrained(record):
            return None
        return rows.get(record.built_in_norm or "")

    return row_of


def _row_of_meta_trained(record: Record) -> str | None:
    return trained_title(record) if has_head(record) and _at_own_shot(record) else None


def _row_of_frozen_protonet(record: Record) -> str | None:
    if trained_title(record) == "ProtoNet" and _at_own_shot(record):
        return _SIMPLESHOT_ROWS.get(record.built_in_norm or "")
    return None


@dataclass(frozen=True, kw_only=True)
class PaperTable:
    """The layout of one table of a paper, or of several that differ only in their data sets."""

    paper: str
    numbers: dict[str, int]  # by data set; the first also serves those that the paper lacks
    subject: str
    rows: list[str]
    row_of: Callable[[Record], str | None]
    measures: tuple[str, ...] = ("1-shot", "5-shot")
    of_one_model: bool = False  # all rows of a block come from one model

    def number(self, record: Record) -> int:
        first = next(iter(self.numbers.values()))
        return self.numbers.get(record.provenance.get("dataset", ""), first)

    def holds(self, record: Record) -> bool:
        return (
            record.split == "test"
            and is_papers_method(record)
            and self.row_of(record) in self.rows
            and any(measure in self.measures for measure in _measures(record))
        )


PAPER_TABLES = [
    PaperTable(
        paper="zn",
        numbers={"mini": 1, "tiered": 2, "cub": 3},
        subject="Episodic methods with and without ZN",
        rows=["ProtoNet", "IMP", "IEPT†", "ProtoNet+ZN", "IMP+ZN", "IEPT†+ZN"],
        row_of=_row_of_meta_trained,
    ),
    PaperTable(
        paper="zn",
        numbers={"": 4},
        subject="Normalizations of a pre-trained model",
        rows=list(_ZN_ROWS.values()),
        row_of=_row_of_pretrained(_ZN_ROWS),
        measures=_WITH_SKEWNESS,
        of_one_model=True,
    ),
    PaperTable(
        paper="zn",
        numbers={"": 5},
        subject="Normalizations within episodic training",
        rows=["ProtoNet+Ring", "SEN", "ProtoNet", "ProtoNet+L2", "ProtoNet+CS_L2", "ProtoNet+ZN"],
        row_of=_row_of_meta_trained,
        measures=_WITH_SKEWNESS,
    ),
    PaperTable(
        paper="simpleshot",
        numbers={"mini": 1, "tiered": 2, "fc100": 3},
        subject="SimpleShot's feature transformations",
        rows=list(_SIMPLESHOT_ROWS.values()),
        row_of=_row_of_pretrained(_SIMPLESHOT_ROWS),
        of_one_model=True,
    ),
    PaperTable(
        paper="simpleshot",
        numbers={"": 4},
        subject="Feature transformations of a trained ProtoNet",
        rows=list(_SIMPLESHOT_ROWS.values()),
        row_of=_row_of_frozen_protonet,
    ),
    PaperTable(
        paper="simpleshot",
        numbers={"": 5},
        subject="Many-way classification with given supports",
        rows=list(_SIMPLESHOT_ROWS.values()),
        row_of=_row_of_pretrained(_SIMPLESHOT_ROWS),
        measures=("per class", "mean"),
        of_one_model=True,
    ),
]


def paper_tables(results: Results, papers: Collection[str]) -> Iterator[Table]:
    for layout in PAPER_TABLES:
        if layout.paper not in papers:
            continue
        records = filter(layout.holds, [*results.accuracy, *results.hubness])
        by_number = grouped(records, layout.number)
        for number in sorted(by_number):
            yield _table(layout, number, by_number[number], results)


def _measures(record: Record) -> list[str]:
    """The columns that a result can fill."""
    if isinstance(record, Search):
        return [f"k={record.k}"]
    assert isinstance(record, Accuracy)
    if record.tasks.name:  # the papers have no other protocol
        return []
    if record.tasks.has_given_supports:
        return ["per class", "mean"]
    return [f"{record.tasks.shots}-shot"] if imbalance(record) == "balanced" else []


def _table(layout: PaperTable, number: int, records: list[Record], results: Results) -> Table:
    title = f"{layout.subject}, as in Table {number} of {_AUTHORS[layout.paper]}."
    table = Table(f"{layout.paper}-table{number}", title, ["Method"])
    compared: list[Record] = []
    for heading, members in _blocks(layout, records, results).items():
        by_label = grouped(members, layout.row_of)
        rows = []
        for label in layout.rows:
            for row in _rows(layout, label, by_label.get(label, []), results):
                compared += _add_published(row, layout.paper, number, label)
                rows.append(row)
        for measure in layout.measures:
            mark_best(rows, measure)
        table.sections[heading] = rows
    possible = [column for m in layout.measures for column in (m, f"{m} paper", f"{m} Δ")]
    table.columns = [column for column in possible if column in table.filled_columns]
    for measure in layout.measures:
        kind = "Skewness" if measure.startswith("k=") else "Accuracy (%)"
        table.headers[measure] = Header(kind, measure)
        if f"{measure} paper" in table.columns:
            group = f"{kind}, {measure}"
            table.headers[measure] = Header(group, "Ours")
            table.headers[f"{measure} paper"] = Header(group, "Paper")
            table.headers[f"{measure} Δ"] = Header(group, "Δ")
    describe(table, results)
    if compared:
        table.notes.append(f"Δ is ours less the paper's ({CITATIONS[layout.paper]}).")
        table.notes += [note for record in compared for note in departures(layout.paper, record)]
    return table


def _blocks(layout: PaperTable, records: list[Record], results: Results) -> dict[str, list[Record]]:
    """Make a block for each data set, model and protocol, so that its rows can be compared."""

    def subject(record: Record) -> str:
        model = results.model(record) if layout.of_one_model else record.provenance.get("backbone")
        return f"{results.data_name(record)}: {results.show(model)}"

    blocks = {}
    for title, members in grouped(records, subject).items():
        by_protocol = grouped(members, results.protocol)
        kinds = {record.kind for record in members}
        if len(by_protocol) == len(kinds):  # one for the accuracies, and one for hubness
            blocks[title] = members
        else:
            blocks |= {f"{title}, {protocol}": same for protocol, same in by_protocol.items()}
    return blocks


def _rows(layout: PaperTable, label: str, records: list[Record], results: Results) -> Iterator[Row]:
    """Make one row, or several if several models or versions of a method answer to its label."""

    def full_label(record: Record) -> str:
        return f"{label} ({results.show(results.model(record))}, {results.title(record)})"

    if not records:
        return
    is_one = _is_one_method(layout, records, results)
    for name, line in ({label: records} if is_one else grouped(records, full_label)).items():
        by_measure = _by_measure(layout, line)
        cells = {
            column: make_cell(runs, "class_mean_accuracy" if column == "per class" else "accuracy")
            for column, runs in by_measure.items()
        }
        yield Row([name], cells)


def _is_one_method(layout: PaperTable, records: list[Record], results: Results) -> bool:
    for first, *others in grouped(records, results.features).values():
        if not all(results.same_method(first, other) for other in others):
            return False
    for runs in _by_measure(layout, records).values():
        if len({(results.family(run), results.names(run)["norm"]) for run in runs}) > 1:
            return False
    return True


def _by_measure(layout: PaperTable, records: list[Record]) -> dict[str, list[Record]]:
    found = {m: [record for record in records if m in _measures(record)] for m in layout.measures}
    return {measure: runs for measure, runs in found.items() if runs}


def _add_published(row: Row, paper: str, number: int, label: str) -> list[Record]:
    """Put the paper's figure and the difference beside each cell. Returns the results compared."""
    compared: list[Record] = []
    for measure, ours in list(row.cells.items()):
        first = ours.records[0]
        if isinstance(first, Accuracy) and first.tasks.ways not in _PUBLISHED_WAYS:
            continue
        dataset, backbone = first.provenance.get("dataset"), first.provenance.get("backbone")
        theirs = published().get((paper, str(number), str(dataset), str(backbone), label, measure))
        if theirs:
            gap = ours.value - theirs.value
            row.cells[f"{measure} paper"] = Cell(theirs.value, theirs.interval, theirs.decimals)
            row.cells[f"{measure} Δ"] = Cell(gap, decimals=ours.decimals, signed=True)
            compared += ours.records
    return compared
