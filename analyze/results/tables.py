"""Tables of records, and the CSV files that show an output folder's records."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.delimited import to_csv
from ...data.errors import InputError, log
from ...data.storage import write_text
from ..norms import NORMS
from ..numerics import occurrence
from ..numerics.intervals import normal_interval, student_interval
from .pairing import find_baseline
from .records import Accuracy, Hubness, Record, Store, read_record, record_files

TOP_HUBS = 10
MOST_CONFUSED = 20
_ALWAYS = (
    "features split norm classifier ways shots queries episodes seed accuracy ci95 k n skewness"
)


def _frame(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Whole numbers stay whole beside missing values, and unused columns are left out."""
    rows = list(rows)
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        known = [value for value in values if value is not None]
        if known or name in _ALWAYS.split():
            gaps = len(known) < len(values) and all(type(value) is int for value in known)
            columns[name] = pd.array(values, "Int64") if gaps else values
    return pd.DataFrame(columns)


def _method(record: Record) -> dict[str, Any]:
    return {"features": record.features, "split": record.split, "norm": record.norm}


def _protocol(record: Accuracy) -> dict[str, Any]:
    return _method(record) | {
        "classifier": record.classifier,
        "ways": record.ways,
        "shots": record.shots,
        "queries": record.queries,
        "episodes": len(record.correct),
        "seed": record.seed,
    }


def _background(record: Record) -> dict[str, Any]:
    training, provenance = record.training, record.provenance
    return {
        "transductive": record.transductive,
        "shrinkage": record.shrinkage,
        "base": record.base,
        "dataset": provenance.get("dataset"),
        "backbone": provenance.get("backbone"),
        "method": training.get("method"),
        "train_norm": training.get("norm"),
        "train_shots": training.get("shots"),
        "train_seed": training.get("seed"),
        "nonstandard": "; ".join(provenance.get("deviations", [])) or None,
    }


def accuracy_table(records: Sequence[Accuracy], baseline: str | None = None) -> pd.DataFrame:
    rows = []
    for record in records:
        row = _protocol(record) | {
            "accuracy": float(record.percentages.mean()),
            "ci95": normal_interval(record.percentages),
        }
        if record.shots is None:
            row["class_mean_accuracy"] = float(100 * np.divide(*record.class_totals()).mean())
        if baseline:
            other = find_baseline(record, records, baseline)
            gaps = record.percentages - other.percentages if other else np.array([math.nan])
            row |= {
                "baseline": baseline,
                "difference": float(gaps.mean()),
                "difference_ci95": normal_interval(gaps),
            }
        if len(apart := 100 * record.disjoint_correct / record.asked):
            row |= {
                "disjoint_accuracy": float(apart.mean()),
                "disjoint_ci95": student_interval(apart),
                "disjoint_episodes": len(apart),
            }
        row["top_prototype_share"] = record.top_prototype_share
        row["dropped_classes"] = len(record.dropped_classes) or None
        rows.append(row | _background(record))
    return _frame(rows)


def class_table(records: Sequence[Accuracy]) -> pd.DataFrame:
    return _frame(
        _protocol(record) | {"class": name, "asked": int(asked), "accuracy": 100 * right / asked}
        for record in records
        for name, right, asked in zip(record.classes.tolist(), *record.class_totals(), strict=True)
        if asked
    )


def confusion_table(records: Sequence[Accuracy], most: int = MOST_CONFUSED) -> pd.DataFrame:
    """The pairs most confused, by the share of a class's queries that another class took."""
    rows = []
    for record in records:
        wrong = record.confusions[record.confusions[:, 0] != record.confusions[:, 1]]
        shares = 100 * wrong[:, 2] / record.class_totals()[1][wrong[:, 0]]
        for i in np.argsort(-shares, kind="stable")[:most]:
            true, taken = record.classes[wrong[i, :2]].tolist()
            pair = {"class": true, "taken_for": taken, "count": int(wrong[i, 2])}
            rows.append(_protocol(record) | pair | {"percent_of_class": shares[i]})
    return _frame(rows)


def _search(record: Hubness) -> dict[str, Any]:
    return _method(record) | {"k": record.k, "n": len(record.neighbors)}


def hubness_table(records: Sequence[Hubness]) -> pd.DataFrame:
    return _frame(
        _search(record)
        | occurrence.summary(occurrence.k_occurrence(record.neighbors), record.k)
        | {
            "cosine_mean": float(record.cosine_to_mean.mean()),
            "cosine_std": float(record.cosine_to_mean.std()),
            "top_prototype_share": record.top_prototype_share,
            "duplicates": record.duplicates,
            "seed": record.seed,
        }
        | _background(record)
        for record in records
    )


def hub_table(records: Sequence[Hubness], most: int = TOP_HUBS) -> pd.DataFrame:
    rows = []
    for record in records:
        counts = occurrence.k_occurrence(record.neighbors)
        labelled = len(record.codes) > 0
        foreign = (
            occurrence.foreign_occurrence(record.neighbors, record.codes) if labelled else counts
        )
        for row in np.argsort(-counts, kind="stable")[:most]:
            hub = {
                "id": str(record.ids[row]),
                "class": str(record.classes[record.codes[row]]) if labelled else None,
                "occurrence": int(counts[row]),
                "other_classes": int(foreign[row]) if labelled else None,
            }
            rows.append(_search(record) | hub)
    return _frame(rows)


def reading_order(record: Record) -> tuple[Any, ...]:
    kinds = list(NORMS)
    rank = kinds.index(record.norm_kind) if record.norm_kind in kinds else len(kinds)
    detail: tuple[Any, ...] = ()
    if isinstance(record, Accuracy):
        detail = (record.classifier, record.ways, record.shots or 0, len(record.correct))
    elif isinstance(record, Hubness):
        detail = (record.k, len(record.neighbors))
    return record.kind, record.features, record.split, rank, record.norm, detail, record.key


def write_tables(folder: Path, records: Sequence[Record], baseline: str | None = None) -> None:
    records = sorted(records, key=reading_order)
    accuracy = [record for record in records if isinstance(record, Accuracy)]
    hubs = [record for record in records if isinstance(record, Hubness)]
    tables = {
        "accuracy": accuracy_table(accuracy, baseline),
        "per_class": class_table(accuracy),
        "confusions": confusion_table(accuracy),
        "hubness": hubness_table(hubs),
        "hubs": hub_table(hubs),
    }
    for name, table in tables.items():
        if len(table):
            write_text(folder / f"{name}.csv", to_csv(table.round(6)))
        elif (old := folder / f"{name}.csv").exists() and old.read_bytes()[
            :15
        ] == b"features,split,":
            old.unlink(missing_ok=True)  # all that it showed has been superseded


def write_views(out: Path, baseline: str | None = None) -> None:
    """Repeat until no record has arrived meanwhile, so the last writer has seen them all."""

    def listing() -> list[tuple[Path, int]]:
        files = record_files(Store(out).folder)
        return [(path, path.stat().st_ino) for path in files if path.exists()]

    seen, now = None, listing()
    while seen != now:
        records = []
        for path, _ in now:
            try:
                records.append(read_record(path))
            except InputError as error:
                if path.exists():
                    log.warning(f"Left out of the CSV files: {error}")
        write_tables(out, records, baseline or _last_baseline(out))
        seen, now = now, listing()


def _last_baseline(out: Path) -> str | None:
    """So that a later command doesn't take the differences out of `accuracy.csv`."""
    try:
        return str(
            pd.read_csv(out / "accuracy.csv", nrows=1, dtype=str, na_filter=False).baseline[0]
        )
    except (OSError, ValueError, AttributeError, KeyError):
        return None
