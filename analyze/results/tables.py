"""Tables of records, and the CSV files that show an output folder's records."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from ...common.storage import check_output, write_text
from ...data.delimited import to_csv
from ..methods.classifiers import CLASSIFIERS
from ..methods.norms import NORMS
from ..methods.reductions import REDUCTIONS
from ..nearest import occurrence
from .identity import distinguished, grouped
from .intervals import normal_interval, student_interval
from .pairing import by_labels_alone, find_baselines
from .records import KINDS, Accuracy, Hubness, Record, read_record, record_files

TOP_HUBS = 10
MOST_CONFUSED = 20
_ALWAYS = (
    "features split norm classifier ways shots queries episodes seed accuracy ci95 k n skewness"
)


def to_frame(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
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


def _protocols(records: Sequence[Accuracy]) -> dict[Accuracy, dict[str, Any]]:
    """With `episode_set` where nothing else tells one feature set's episodes apart."""
    found = {record: _protocol(record) for record in records}
    for alike in grouped(records, lambda r: (*found[r].values(), r.dirichlet)).values():
        for record in alike if len({r.episodes_key for r in alike}) > 1 else ():
            found[record]["episode_set"] = f"#{record.episodes_key[:6]}"
    return found


def _baselines(records: Sequence[Accuracy], baseline: str | None) -> dict[Accuracy, Accuracy]:
    # In one order, so that the CSV file agrees with the command that wrote it.
    return find_baselines(sorted(records, key=reading_order), baseline) if baseline else {}


def variant(record: Record) -> dict[str, Any]:
    """What tells apart the rows of one name and protocol, and how far each can be compared."""
    return {
        "transductive": record.transductive,
        "transductive_part": " and ".join(record.transductive_parts) or None,
        "shrinkage": record.shrinkage,
        "base": record.base,
        "dirichlet": getattr(record, "dirichlet", None),
        "chosen": getattr(record, "chosen", None),
    }


def background(record: Record) -> dict[str, Any]:
    training, provenance = record.training, record.provenance
    return {
        **variant(record),
        "dataset": record.dataset_name or provenance.get("dataset"),
        "backbone": provenance.get("backbone"),
        "method": training.get("method"),
        "train_norm": training.get("norm"),
        "train_shots": training.get("shots"),
        "train_seed": training.get("seed"),
        "nonstandard": "; ".join(provenance.get("deviations", [])) or None,
    }


def accuracy_table(records: Sequence[Accuracy], baseline: str | None = None) -> pd.DataFrame:
    rows, baselines, protocols = [], _baselines(records, baseline), _protocols(records)
    for record in records:
        row = protocols[record] | {
            "accuracy": float(record.percentages.mean()),
            "ci95": normal_interval(record.percentages),
        }
        if record.shots is None:
            row["class_mean_accuracy"] = float(100 * np.divide(*record.class_totals()).mean())
        if baseline:
            other = baselines.get(record)
            gaps = record.percentages - other.percentages if other else np.array([math.nan])
            row |= {
                "baseline": baseline,
                "difference": float(gaps.mean()),
                "difference_ci95": normal_interval(gaps),
                "compared_with": other and _row_name(other, record),
            }
        if len(apart := 100 * record.disjoint_correct / record.asked):
            row |= {
                "disjoint_accuracy": float(apart.mean()),
                "disjoint_ci95": student_interval(apart),
                "disjoint_episodes": len(apart),
            }
        row["top_prototype_share"] = record.top_prototype_share
        row["dropped_classes"] = len(record.dropped_classes) or None
        row |= background(record)
        row |= {"chosen_on": record.chosen_on, "candidates": record.candidates}
        rows.append(row | {f"episode_{k}": v for k, v in record.episode_hubness.items()})
    return to_frame(rows)


def _row_name(record: Accuracy, beside: Accuracy) -> str:
    features = "" if record.features == beside.features else f"{record.features}:"
    return f"{features}{record.norm}/{record.classifier}"


def note_pairing(records: Sequence[Accuracy], baseline: str | None) -> None:
    """Say where a difference is missing, or rests on little."""
    found = _baselines(records, baseline)
    if baseline and (alone := {r.features for r in records if r not in found}):
        log.warning(
            f"Some rows of {listed(sorted(alone))} have no difference, as no row of the baseline "
            f"{baseline} met the same episodes of the same images."
        )
    if loose := {r.features for pair in found.items() if by_labels_alone(*pair) for r in pair}:
        log.warning(
            f"{listed(sorted(loose))} are paired only because their labels are in the same order. "
            "If they are of other images, say so with --dataset-name FEATURES=NAME."
        )


def class_table(records: Sequence[Accuracy]) -> pd.DataFrame:
    protocols = _protocols(records)
    return to_frame(
        protocols[record]
        | {"class": name, "asked": int(asked), "accuracy": 100 * right / asked}
        | variant(record)
        for record in records
        for name, right, asked in zip(record.classes.tolist(), *record.class_totals(), strict=True)
        if asked
    )


def confusion_table(records: Sequence[Accuracy], most: int = MOST_CONFUSED) -> pd.DataFrame:
    """The pairs most confused, by the share of a class's queries that another class took."""
    rows, protocols = [], _protocols(records)
    for record in records:
        wrong = record.confusions[record.confusions[:, 0] != record.confusions[:, 1]]
        shares = 100 * wrong[:, 2] / record.class_totals()[1][wrong[:, 0]]
        for i in np.argsort(-shares, kind="stable")[:most]:
            true, taken = record.classes[wrong[i, :2]].tolist()
            pair = {"class": true, "taken_for": taken, "count": int(wrong[i, 2])}
            rows.append(
                protocols[record] | pair | {"percent_of_class": shares[i]} | variant(record)
            )
    return to_frame(rows)


def _search(record: Hubness) -> dict[str, Any]:
    return _method(record) | {"k": record.k, "n": len(record.neighbors)}


def hubness_table(records: Sequence[Hubness]) -> pd.DataFrame:
    return to_frame(
        _search(record)
        | occurrence.summary(occurrence.k_occurrence(record.neighbors), record.k)
        | occurrence.cosine_spread(record.cosine_to_mean)
        | {
            "top_prototype_share": record.top_prototype_share,
            "duplicates": record.duplicates,
            "seed": record.seed,
        }
        | background(record)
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
            rows.append(_search(record) | hub | variant(record))
    return to_frame(rows)


def reading_order(record: Record) -> tuple[Any, ...]:
    def rank(part: str, registry: Iterable[str]) -> tuple[Any, ...]:
        names, methods = list(registry), record.methods.get(part) or [[None, {}]]
        name = record.definitions[part].partition("(")[0] if part in record.tuned else methods[0][0]
        values = [v for _, s in methods for v in s.values() if isinstance(v, int | float)]
        place = names.index(name) if name in names else len(names)
        return place, str(name), [] if part in record.tuned else values, getattr(record, part)

    detail: tuple[Any, ...] = ()
    if isinstance(record, Accuracy):
        imbalance = 1 / (record.dirichlet or math.inf)
        sizes = (record.ways, record.shots or 0, imbalance, len(record.correct))
        detail = (rank("classifier", CLASSIFIERS), sizes)
    elif isinstance(record, Hubness):
        detail = (record.k, len(record.neighbors))
    elif "reduce" in record.parts:
        detail = (str(record.protocol[:2]), rank("reduce", REDUCTIONS), getattr(record, "k", 0))
    return record.kind, record.features, record.split, rank("norm", NORMS), detail, record.key


def check_folder(out: Path | None) -> None:
    """Refuse a folder whose CSV files show more than its own `records/`, or aren't ours."""
    if out and (out / "plan.json").exists():
        raise InputError(
            f"{out} belongs to a run, whose CSV files this would replace. Give --out another "
            "folder; `hubless report` takes several."
        )
    names = "accuracy per_class confusions hubness hubs search search_hubs"
    for name in names.split() if out else ():
        check_output(out and out / f"{name}.csv", "results")


def write_tables(folder: Path, records: Sequence[Record], baseline: str | None = None) -> None:
    records = distinguished(sorted(records, key=reading_order), ("shrinkage", "base", "tuned"))
    accuracy = [record for record in records if isinstance(record, Accuracy)]
    hubs = [record for record in records if isinstance(record, Hubness)]
    tables = {
        "accuracy": accuracy_table(accuracy, baseline),
        "per_class": class_table(accuracy),
        "confusions": confusion_table(accuracy),
        "hubness": hubness_table(hubs),
        "hubs": hub_table(hubs),
    }
    for kind in KINDS.values():
        for name, rows in kind.table_rows([r for r in records if type(r) is kind]).items():
            known = tables.setdefault(name, pd.DataFrame())
            tables[name] = to_frame([*known.to_dict("records"), *rows]) if rows else known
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
        files = record_files(out / "records")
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
