"""A method's mean and mean rank across data sets."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ...results.grouping import grouped
from ...results.records import Record
from ..cells import Cell
from ..results import Results
from ..titles import joined
from .table import Header, Row, Table


def add_means(table: Table, groups: Mapping[str, list[str]]) -> bool:
    """Add the mean and the mean rank over each group of columns. Returns whether any row has one.

    Only the rows that have every column of a group are averaged and ranked.
    """
    added = {}
    for shared, columns in groups.items():
        mean, rank = joined(shared, "mean"), joined(shared, "mean rank")
        for rows in table.sections.values():
            whole = [row for row in rows if all(column in row.cells for column in columns)]
            if len(columns) > 1 and whole:
                _fill(whole, columns, mean, rank)
                for column, title in ((mean, "Mean"), (rank, "Mean rank")):
                    added[column] = Header(title, shared) if len(groups) > 1 else Header("", title)
    if not added:
        return False
    table.headers |= added
    ranks_last = sorted(added, key=lambda column: column.endswith("rank"))
    table.columns += [column for column in ranks_last if column in table.filled_columns]
    table.columns.sort(key=lambda column: column.startswith("Δ "))
    table.notes.append(
        "The mean weighs the data sets equally. Ranks are among the rows of a block that have "
        "every data set, and 1 is the best."
    )
    return True


def _fill(rows: list[Row], columns: list[str], mean: str, rank: str) -> None:
    values = np.array([[row.cells[column].value for column in columns] for row in rows])
    ahead = (values[None] > values[:, None]).sum(1)
    level = (values[None] == values[:, None]).sum(1)
    ranks = ahead + (level + 1) / 2  # rows that tie share their places
    for row, own_values, own_ranks in zip(rows, values, ranks, strict=True):
        # The data sets' tasks are drawn apart, so their variances add up.
        interval = math.hypot(*(row.cells[column].interval for column in columns)) / len(columns)
        row.cells[mean] = Cell(float(own_values.mean()), interval)
        if len(rows) > 1:
            row.cells[rank] = Cell(float(own_ranks.mean()), decimals=1)
    if len(rows) == 1:
        return
    labels = [sum(row.cells[column].val_labels for column in columns) for row in rows]
    rivals = [row for row, count in zip(rows, labels, strict=True) if count == min(labels)]
    for column, pick in ((mean, max), (rank, min)):
        best = pick(row.cells[column].value for row in rivals)
        for row in rivals:
            row.cells[column].best = row.cells[column].value == best


def networks(records: Sequence[Record], results: Results) -> dict[str, str]:
    """For each model, a name that the same network has on the other data sets.

    It is empty where each data set has one model. Otherwise it is the words of the model's name
    that recur in other data sets, as `clip` does in birds-clip.h5 and cars-clip.h5.
    """
    by_data = grouped(records, results.data_name).values()
    models = [list(dict.fromkeys(map(results.model, own))) for own in by_data]
    if all(len(own) == 1 for own in models):
        return {own[0]: "" for own in models}
    words = {model: re.findall(r"[^\W_]+", model) for own in models for model in own}
    in_all = set.intersection(*map(set, words.values()))
    data_sets = Counter(word for own in models for word in {w for m in own for w in words[m]})
    names: dict[str, str] = {}
    for own in models:
        short = ["-".join(w for w in words[m] if data_sets[w] > 1 and w not in in_all) for m in own]
        are_distinct = len(set(short)) == len(own) and all(short)
        names |= dict(zip(own, short if are_distinct else own, strict=True))
    return names
