"""The columns that the tables of accuracies and of searches share."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from .records import Accuracy, Record

Columns = dict[str, Any]

_ALWAYS_SHOWN = ("shots", "queries", "seed")


def to_frame(rows: Iterable[Columns]) -> pd.DataFrame:
    """Whole numbers stay whole beside missing values, and unused columns are left out."""
    rows = list(rows)
    columns: Columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        known = [value for value in values if value is not None]
        if not known and name not in _ALWAYS_SHOWN:
            continue
        has_gaps = len(known) < len(values)
        whole = all(type(value) is int for value in known)
        columns[name] = pd.array(values, "Int64") if whole and has_gaps else values
    return pd.DataFrame(columns)


def variant_columns(record: Record) -> Columns:
    """What tells apart the rows of one name and protocol, and how far each can be compared."""
    return {
        **record.caveats.columns(),
        "shrinkage": record.given_setting("norm", "shrinkage"),
        "base": record.base,
        "val_shots": record.identity.val_shots,
        "dirichlet": record.tasks.dirichlet if isinstance(record, Accuracy) else None,
        "chosen": record.chosen.spelling if record.chosen else None,
    }


def background_columns(record: Record) -> Columns:
    """The variant, where the features came from, and how the method was tuned."""
    provenance, training = record.provenance, record.training
    return {
        **variant_columns(record),
        "dataset": record.identity.dataset_name or provenance.get("dataset"),
        "backbone": provenance.get("backbone"),
        "method": training.get("method"),
        "train_norm": training.get("norm"),
        "train_shots": training.get("shots"),
        "train_seed": training.get("seed"),
        "nonstandard": "; ".join(provenance.get("deviations", [])) or None,
        "chosen_on": record.chosen.where if record.chosen else None,
        "chosen_share": record.chosen.share if record.chosen and record.chosen.share < 1 else None,
        "candidates": record.chosen.candidates if record.chosen else None,
    }
