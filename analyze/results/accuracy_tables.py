"""The tables of accuracies: for each result, for each class, and for each pair of classes."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...common.errors import listed, log
from .baselines import NamedRow, find_baselines
from .columns import Columns, background_columns, to_frame, variant_columns
from .grouping import grouped
from .intervals import student_interval
from .naming import MethodNames, reading_order
from .pairing import by_labels_alone
from .records import Accuracy

MOST_CONFUSED = 20
MEASURE_TITLES = {
    "accuracy": "Accuracy",
    "class_mean_accuracy": "Class-mean accuracy",
    "macro_f1": "Macro-F1",
}


def accuracy_table(records: Sequence[Accuracy], baseline: str | None = None) -> pd.DataFrame:
    """A row for each result, with its paired difference from the baseline if one is named."""
    leading, baselines = _leading_columns(records), _baselines(records, baseline)
    rows = []
    for record in records:
        row = leading[record] | _accuracy_columns(record)
        if baseline:
            row |= {"baseline": baseline} | _difference_columns(record, baselines.get(record))
        row |= _disjoint_columns(record)
        row["labels"] = record.labels
        if record.tasks.name or record.caveats.val_labels:
            row["val_labels"] = record.caveats.val_labels
        row["top_prototype_share"] = record.top_prototype_share
        row["dropped_classes"] = len(record.tasks.dropped_classes) or None
        row |= background_columns(record)
        row |= {f"episode_{name}": value for name, value in record.episode_hubness.items()}
        rows.append(row)
    return to_frame(rows)


def class_table(records: Sequence[Accuracy]) -> pd.DataFrame:
    """A row for each class of each result, if any of its queries were asked."""
    rows = []
    for record, leading in _leading_columns(records).items():
        variant = variant_columns(record)
        for name, right, asked in zip(record.classes.tolist(), *record.class_totals(), strict=True):
            if asked:
                own = {"class": name, "asked": int(asked), "accuracy": 100 * right / asked}
                rows.append(leading | own | variant)
    return to_frame(rows)


def confusion_table(records: Sequence[Accuracy], most: int = MOST_CONFUSED) -> pd.DataFrame:
    """The pairs most confused, by the share of a class's queries that another class took."""
    rows = []
    for record, leading in _leading_columns(records).items():
        is_wrong = record.confusions[:, 0] != record.confusions[:, 1]
        true, taken, counts = record.confusions[is_wrong].T
        _, asked = record.class_totals()
        shares = 100 * counts / asked[true]
        for i in np.argsort(-shares, kind="stable")[:most]:
            pair = {
                "class": str(record.classes[true[i]]),
                "taken_for": str(record.classes[taken[i]]),
                "count": int(counts[i]),
                "percent_of_class": shares[i],
            }
            rows.append(leading | pair | variant_columns(record))
    return to_frame(rows)


def note_pairing(records: Sequence[Accuracy], baseline: str | None) -> None:
    """Warn where a difference from the baseline is missing, or rests on little."""
    if not baseline:
        return
    baselines = _baselines(records, baseline)
    if alone := {record.features for record in records if record not in baselines}:
        log.warning(
            f"Some rows of {listed(sorted(alone))} have no difference, as no row of the baseline "
            f"{baseline} met the same episodes of the same images."
        )
    loose = set()
    for record, other in baselines.items():
        if by_labels_alone(record, other.record):
            loose |= {record.features, other.features}
    if loose:
        log.warning(
            f"{listed(sorted(loose))} are paired only because their labels are in the same order. "
            "If they are of other images, say so with --dataset-name FEATURES=NAME."
        )


def _leading_columns(records: Sequence[Accuracy]) -> dict[Accuracy, Columns]:
    """Each result's method and protocol, with `episode_set` where only that tells two apart."""
    names = MethodNames.for_csv(records)
    found: dict[Accuracy, Columns] = {
        record: {
            "features": record.features,
            "split": record.split,
            **names.of(record),
            "protocol": record.tasks.name,
            "ways": record.tasks.ways,
            "shots": record.tasks.shots,
            "queries": record.tasks.queries,
            "episodes": record.tasks.count,
            "seed": record.tasks.seed,
        }
        for record in records
    }
    for alike in grouped(records, lambda r: (*found[r].values(), r.tasks.dirichlet)).values():
        if len({record.tasks.key for record in alike}) > 1:
            for record in alike:
                found[record]["episode_set"] = f"#{record.tasks.key[:6]}"
    return found


def _baselines(records: Sequence[Accuracy], baseline: str | None) -> dict[Accuracy, NamedRow]:
    if not baseline:
        return {}
    names = MethodNames.for_csv(records)
    rows = []
    # In one order, so that the CSV file agrees with the command that wrote it.
    for record in sorted(records, key=reading_order):
        own = names.of(record)
        rows.append(NamedRow(record, record.features, own["norm"], own["classifier"]))
    return {row.record: other for row, other in find_baselines(rows, baseline).items()}


def column_of(measure: str, what: str) -> str:
    """The name of a measure's `ci95` or `difference` column. Accuracy's have no prefix."""
    return what if measure == "accuracy" else f"{measure}_{what}"


def counted_tasks(protocol: str, count: int) -> str:
    """Such as `600 meta-dataset tasks`. The tasks of train-test differ only in their supports."""
    if protocol == "train-test":
        return f"{count:,} {'draw' if count == 1 else 'draws'} of training supports"
    return f"{count:,} {protocol} tasks"


def range_text(counts: Sequence[int]) -> str:
    """`40` if all counts are that, and otherwise `10–40`."""
    return "–".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts))))


def _accuracy_columns(record: Accuracy) -> Columns:
    columns: Columns = {}
    for measure, values in record.measures().items():
        columns[measure] = float(values.mean())
        if measure == "accuracy" or len(values) > 1:
            columns[column_of(measure, "ci95")] = student_interval(values)
    return columns


def _difference_columns(record: Accuracy, baseline: NamedRow | None) -> Columns:
    if baseline is None:
        return {"difference": math.nan, "difference_ci95": math.nan, "compared_with": None}
    columns: Columns = {}
    theirs = baseline.record.measures()
    for measure, values in record.measures().items():
        if measure in theirs:
            gains = values - theirs[measure]
            columns[column_of(measure, "difference")] = float(gains.mean())
            columns[column_of(measure, "difference_ci95")] = student_interval(gains)
    owner = "" if baseline.features == record.features else f"{baseline.features}:"
    return columns | {"compared_with": f"{owner}{baseline.norm}/{baseline.classifier}"}


def _disjoint_columns(record: Accuracy) -> Columns:
    if len(record.disjoint_correct) == 0 or record.tasks.asked is None:
        return {}
    percentages = 100 * record.disjoint_correct / record.tasks.asked
    return {
        "disjoint_accuracy": float(percentages.mean()),
        "disjoint_ci95": student_interval(percentages),
        "disjoint_episodes": len(percentages),
    }
