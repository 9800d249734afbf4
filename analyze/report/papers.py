"""The two papers' tables, filled with our results, and their published figures beside ours."""

import csv
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..results.identity import grouped, meaning, same_method
from ..results.records import Accuracy, Hubness, Record
from .cells import Cell, Row, Table, make_cell, mark_best
from .layout import imbalance
from .notes import standard_notes
from .results import Results, has_head, is_untrained, method_title

CITATIONS = {
    "zn": "Fei, Gao, Lu and Xiang, Z-Score Normalization, Hubness, and Few-Shot Learning, "
    "ICCV 2021",
    "simpleshot": "Wang, Chao, Weinberger and van der Maaten, SimpleShot: Revisiting "
    "Nearest-Neighbor Classification for Few-Shot Learning, arXiv:1911.04623, 2019",
}
_SIMPLESHOT_ROWS = {"none": "UN", "l2": "L2N", "cl2n": "CL2N"}
_FROZEN_ROWS = {"none": "None", "l2": "L2", "cs_l2": "CS_L2", "cl2n": "SimpleShot", "zn": "ZN"}
_MAIN_ROWS = ["ProtoNet", "IMP", "IEPT†", "ProtoNet+ZN", "IMP+ZN", "IEPT†+ZN"]
_TRAINED_ROWS = ["ProtoNet+Ring", "SEN", "ProtoNet", "ProtoNet+L2", "ProtoNet+CS_L2", "ProtoNet+ZN"]
# What makes a training run one of the paper's: (paper, pre-training or not) → settings.
_SCHEDULES: dict[tuple[str, bool], dict[str, tuple[Any, ...]]] = {
    ("zn", True): {
        "epochs": (500, 600, 800),
        "optimizer": ("adam", "sgd"),
        "lr": (0.001, 0.1),
        "batches": (0,),
    },
    ("zn", False): {"epochs": (200,), "episodes": (100,), "lr": (1e-4,), "halve_every": (20,)},
    ("simpleshot", True): {
        "epochs": (90,),
        "optimizer": ("sgd",),
        "lr": (0.1,),
        "batch_size": (256,),
        "batches": (0,),
    },
    ("simpleshot", False): {"epochs": (50,), "episodes": (400,), "lr": (0.002,), "ways": (20, 30)},
}
_ADDITIONS = {"rotation": 0, "mixup": 0, "generations": 1}  # settings that neither paper has


@cache
def published() -> dict[tuple[str, ...], Cell]:
    """(paper, table, dataset, backbone, row, measure) → the figure that the paper prints."""
    with Path(__file__).with_name("published.csv").open(encoding="utf-8", newline="") as file:
        lines = list(csv.reader(file))[1:]
    return {
        tuple(key): Cell(float(value), float(interval or math.nan), len(value.partition(".")[2]))
        for *key, value, interval in lines
    }


def is_papers_method(record: Record) -> bool:
    """One of their normalizations with the nearest centroid, or a trained head, and not tuned."""
    centroid = "classifier" not in record.parts or meaning(record, "classifier") == "centroid"
    frozen = record.norm_kind in _FROZEN_ROWS and centroid
    return (frozen or has_head(record)) and not record.tuned


def is_zn(record: Record) -> bool:
    return (record.training.get("norm") if has_head(record) else record.norm_kind) == "zn"


def _is_pretrained(record: Record) -> bool:
    return record.training.get("method", "pretrain") == "pretrain" and not is_untrained(record)


def _at_own_shot(record: Record) -> bool:
    """A meta-trained model fills only its own shot's column, and the 1-shot one gives skewness."""
    return record.training.get("shots") in (None, getattr(record, "shots", 1))


def _frozen(rows: dict[str, str]) -> Callable[[Record], str | None]:
    return lambda r: rows.get(r.norm_kind or "") if _is_pretrained(r) else None


def _trained(record: Record) -> str | None:
    return method_title(record) if has_head(record) and _at_own_shot(record) else None


def _frozen_protonet(record: Record) -> str | None:
    plain = method_title(record) == "ProtoNet" and _at_own_shot(record)
    return _SIMPLESHOT_ROWS.get(record.norm_kind or "") if plain else None


@dataclass(frozen=True)
class PaperTable:
    paper: str
    numbers: dict[str, int]  # by data set; the first serves those that the paper lacks
    subject: str
    rows: list[str]
    row_of: Callable[[Record], str | None]
    measures: tuple[str, ...] = ("1-shot", "5-shot")
    frozen: bool = False  # all rows of a block come from one model

    def number(self, record: Record) -> int:
        return self.numbers.get(
            record.provenance.get("dataset", ""), next(iter(self.numbers.values()))
        )


_WITH_SKEWNESS = ("1-shot", "5-shot", "k=1", "k=5")
_UN = list(_SIMPLESHOT_ROWS.values())
TABLES = [
    PaperTable(
        "zn",
        {"mini": 1, "tiered": 2, "cub": 3},
        "Episodic methods with and without ZN",
        _MAIN_ROWS,
        _trained,
    ),
    PaperTable(
        "zn",
        {"": 4},
        "Normalizations of a pre-trained model",
        list(_FROZEN_ROWS.values()),
        _frozen(_FROZEN_ROWS),
        _WITH_SKEWNESS,
        frozen=True,
    ),
    PaperTable(
        "zn",
        {"": 5},
        "Normalizations within episodic training",
        _TRAINED_ROWS,
        _trained,
        _WITH_SKEWNESS,
    ),
    PaperTable(
        "simpleshot",
        {"mini": 1, "tiered": 2, "fc100": 3},
        "SimpleShot's feature transformations",
        _UN,
        _frozen(_SIMPLESHOT_ROWS),
        frozen=True,
    ),
    PaperTable(
        "simpleshot",
        {"": 4},
        "Feature transformations of a trained ProtoNet",
        _UN,
        _frozen_protonet,
    ),
    PaperTable(
        "simpleshot",
        {"": 5},
        "Many-way classification with given supports",
        _UN,
        _frozen(_SIMPLESHOT_ROWS),
        ("per class", "mean"),
        frozen=True,
    ),
]


def _measures(record: Record) -> list[str]:
    if isinstance(record, Hubness):
        return [f"k={record.k}"]
    if not isinstance(record, Accuracy) or imbalance(record) not in (None, "balanced"):
        return []
    return ["per class", "mean"] if record.shots is None else [f"{record.shots}-shot"]


def paper_tables(results: Results) -> Iterator[Table]:
    for layout in TABLES:
        records = [
            record
            for record in results.records
            if record.split == "test"
            and is_papers_method(record)
            and layout.row_of(record) in layout.rows
            and set(_measures(record)) & set(layout.measures)
        ]
        for number, members in sorted(grouped(records, layout.number).items()):
            yield _table(layout, number, members, results)


def _blocks(layout: PaperTable, records: list[Record], results: Results) -> dict[str, list[Record]]:
    """One for each data set, model and protocol, so that a block's rows can be compared."""

    def subject(record: Record) -> str:
        model = results.model(record) if layout.frozen else record.provenance.get("backbone")
        return f"{results.data_name(record)}: {results.show(model)}"

    blocks = {}
    for title, members in grouped(records, subject).items():
        kinds = [grouped(same, results.protocol) for same in grouped(members, type).values()]
        if max(map(len, kinds)) == 1:
            blocks[title] = members
        else:
            blocks |= {f"{title}, {text}": same for kind in kinds for text, same in kind.items()}
    return blocks


def _rows(layout: PaperTable, label: str, records: list[Record], results: Results) -> Iterator[Row]:
    """One row, unless several models, or versions of a method, answer to its label."""

    def title(record: Record) -> str:
        return f"{label} ({results.show(results.model(record))}, {results.title(record)})"

    def origin(record: Record) -> tuple[str, str]:
        return results.family(record), results.names(record)["norm"]

    def measured(line: list[Record]) -> dict[str, list[Record]]:
        return {
            m: runs for m in layout.measures if (runs := [r for r in line if m in _measures(r)])
        }

    files = grouped(records, lambda record: record.features).values()
    single = all(same_method(own[0], record) for own in files for record in own) and all(
        len(set(map(origin, runs))) == 1 for runs in measured(records).values()
    )
    for name, line in ({label: records} if single else grouped(records, title)).items():
        cells = measured(line).items()
        yield Row([name], {m: make_cell(runs, per_class=m == "per class") for m, runs in cells})


def _table(layout: PaperTable, number: int, records: list[Record], results: Results) -> Table:
    author = "Fei et al. (2021)" if layout.paper == "zn" else "Wang et al. (2019)"
    title = f"{layout.subject}, as in Table {number} of {author}."
    table = Table(f"{layout.paper}-table{number}", title, ["Method"], [], {})
    compared: list[Record] = []
    for heading, members in _blocks(layout, records, results).items():
        table.sections[heading] = rows = []
        by_label = grouped(members, layout.row_of)
        for label in filter(by_label.__contains__, layout.rows):
            for row in _rows(layout, label, by_label[label], results):
                rows.append(row)
                for measure, cell in list(row.cells.items()):
                    first = cell.records[0]
                    where = (first.provenance.get("dataset"), first.provenance.get("backbone"))
                    theirs = published().get(
                        (layout.paper, str(number), *map(str, where), label, measure)
                    )
                    if theirs and getattr(first, "ways", 5) in (5, 227):
                        gap = Cell(cell.value - theirs.value, decimals=cell.decimals, signed=True)
                        row.cells |= {f"{measure} paper": theirs, f"{measure} Δ": gap}
                        compared += cell.records
        for measure in layout.measures:
            mark_best(rows, measure)
    present = {column for rows in table.sections.values() for row in rows for column in row.cells}
    table.columns = [
        c for m in layout.measures for c in (m, f"{m} paper", f"{m} Δ") if c in present
    ]
    table.notes = standard_notes(table, results)
    if compared:
        table.notes.append(f"Δ is ours less the paper's ({CITATIONS[layout.paper]}).")
        table.notes += [note for record in compared for note in departures(layout.paper, record)]
    return table


def image_departures(record: Record) -> Iterator[str]:
    provenance = record.provenance
    if provenance["dataset"] in ("mini", "cub") and (side := provenance.get("image_side")):
        yield (
            f"Our {provenance['dataset']} is a copy at {side} px ({provenance['form']}), where "
            "published work crops from full-size images."
        )


def departures(paper: str, record: Record) -> Iterator[str]:
    """How the images, the training or the embedding differ from the paper's."""
    provenance, training = record.provenance, record.training
    yield from image_departures(record)
    if views := provenance.get("preprocess", {}).get("views"):
        yield f"Unlike the paper's, our features are means over {views} views of each image."
    if joined := provenance.get("joined"):
        yield f"Unlike the paper's, our features join those of {len(joined)} networks."
    for stage in filter(None, (training, training.get("started_from"))):
        pretraining = stage.get("method", "pretrain") == "pretrain"
        if author := stage.get("published_by"):
            yield f"The {'pre-trained ' * pretraining}weights are those that {author} published."
            continue
        settings, usual = stage.get("settings", {}), _SCHEDULES[paper, pretraining]
        changed = [key for key in usual if settings.get(key) not in usual[key]]
        changed += [key for key, off in _ADDITIONS.items() if settings.get(key, off) != off]
        if changes := [f"{key} {settings.get(key)}" for key in changed]:
            kind = "pre-training" if pretraining else "episodic"
            yield f"Our {kind} schedule differs from the paper's: {', '.join(changes)}."
    if not training:
        yield "How these weights were trained is not recorded."
