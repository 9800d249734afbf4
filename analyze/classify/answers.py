"""The table of labels that `predict` gives."""

import posixpath
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...common.errors import listed, log
from ...data.features.featureset import Split
from .calibration import probabilities
from .likeness import are_identical, closest
from .model import FittedModel, refuse_zeros
from .novelty import resemblances, scores_resemblance
from .options import DEFAULT_FALSE_ALARMS
from .suggesting import suggestions


class Answers(NamedTuple):
    """The table, with what its page shows beside it."""

    table: pd.DataFrame
    notes: list[str]  # what its reader should know, first of all about `unknown`
    nearest: np.ndarray  # each query's nearest example, or −1 if there is none
    is_example: np.ndarray  # whether it is identical to that one


def answers(
    model: FittedModel, queries: Split, false_alarms: float | None, keeps_labels: bool
) -> Answers:
    """With `keeps_labels`, a photo that is itself an example gets the label that it was given."""
    examples = model.examples.split
    refuse_zeros(model.pair, queries)
    nearest, is_example = np.full(len(queries), -1), np.zeros(len(queries), bool)
    if len(examples):
        nearest = closest(examples.features, queries.features)[:, 0]
        is_example = are_identical(examples.features, queries.features, nearest)
    given = np.full(len(queries), -1)
    if keeps_labels:
        rows = _with_same_name(examples, queries, nearest, np.flatnonzero(is_example))
        given[rows] = examples.codes[nearest[rows]]

    blocks = model.examples.query_blocks(model.pair, len(queries))
    found = pd.concat([_verdicts(model, queries, b, given[b]) for b in blocks], ignore_index=True)
    unknown, remark = _unknown(model, found, false_alarms)
    unknown[given >= 0] = False
    labels = model.examples.labels
    table = pd.DataFrame(
        {
            "id": _ids(queries),
            "label": labels[found["first"]],
            "runner_up": labels[found["second"]] if len(labels) > 1 else None,
            "margin": found["margin"],
            "probability": found["probability"],
            "nearest": _ids(examples)[nearest] if len(examples) else None,
            "unknown": unknown if unknown.isna().any() else unknown.astype(bool),
            "novelty": 1 - found["resemblance"],
        }
    )

    notes = [remark]
    if model.calibration.familiarity:
        marked = f"{unknown.sum():,} of {len(table):,} are marked unknown"
        notes = [f"{marked}, as they resemble no class. {remark}"]
    if is_example.any():
        notes.append(
            f"{is_example.sum():,} of the {len(queries):,} queries are identical to an example, so "
            "their labels are no test of the classifier."
        )
        log.warning(f"{notes[-1][:-1]}: {listed(_ids(queries)[is_example], 3)}.")
    return Answers(table, notes, nearest, is_example)


def no_answers(queries: Split) -> Answers:
    """The table for queries of which nothing is known yet."""
    count = len(queries)
    table = pd.DataFrame({"id": _ids(queries), "label": None})
    return Answers(table, [], np.full(count, -1), np.zeros(count, bool))


def suggested_rows(
    found: Answers, queries: Split, examples: Split | None, count: int
) -> np.ndarray:
    """The queries that are most worth labelling next, the best first. No example is among them."""
    rows = np.flatnonzero(~found.is_example)
    if len(rows) < count:
        log.info(f"Only {len(rows):,} queries are left to suggest.")
    if not len(rows):
        return rows
    margins = None
    if "margin" in found.table and found.table["margin"].notna().all():
        margins = found.table["margin"].to_numpy()
    known = queries.features[:0] if examples is None else examples.features
    return suggestions(queries.features, rows, known, margins, count)


def _with_same_name(
    examples: Split, queries: Split, nearest: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Those of the queries' `rows` whose file has the name of their nearest example's."""
    if examples.ids is None or queries.ids is None:
        return rows[:0]
    pairs = zip(queries.ids[rows].tolist(), examples.ids[nearest[rows]].tolist(), strict=True)
    return rows[[posixpath.basename(one) == posixpath.basename(other) for one, other in pairs]]


def _verdicts(model: FittedModel, queries: Split, block: slice, given: np.ndarray) -> pd.DataFrame:
    """All that is kept of a block's scores. `given` are the classes that are settled, or −1."""
    scores = model.examples.block_scores(model.pair, queries, block)
    if scores_resemblance(model.examples, model.pair):
        resemblance = scores.max(1)
    else:
        resemblance = resemblances(model.examples, Split(queries.features[block]))
    probability = np.full(len(scores), np.nan)
    if model.calibration.temperature is not None:
        best_chance = probabilities(scores, model.calibration.temperature).max(1)
        probability = np.where(given >= 0, 1, best_chance)

    each = np.arange(len(scores))
    first = np.where(given >= 0, given, scores.argmax(1))
    best = scores[each, first]
    scores[each, first] = -np.inf
    second = scores.argmax(1)
    second[second == first] = min(1, scores.shape[1] - 1)  # where all others are ruled out
    margin = best - scores[each, second] if scores.shape[1] > 1 else np.nan
    return pd.DataFrame(
        {
            "first": first,
            "second": second,
            "margin": margin,
            "probability": probability,
            "resemblance": resemblance,
        }
    )


def _unknown(
    model: FittedModel, found: pd.DataFrame, false_alarms: float | None
) -> tuple[pd.Series, str]:
    """Mark the queries that are like none of the classes, and say how far to trust the marks."""
    familiarity = model.calibration.familiarity
    if familiarity is None:
        empty = pd.Series([None] * len(found), dtype="boolean")
        return empty, (
            "`probability` and `unknown` are empty, as no class has two examples from different "
            "scenes to test them on. Sort by `margin` and `novelty` instead."
        )
    wanted = DEFAULT_FALSE_ALARMS if false_alarms is None else false_alarms
    unknown = (found["resemblance"] < familiarity.bar(wanted)).astype("boolean")
    remark = familiarity.promise(wanted)
    has_only_a_name = found["first"] >= len(model.examples.split.classes)
    if has_only_a_name.any():
        unknown[has_only_a_name] = pd.NA
        remark += " Photos of classes that have only a name aren't judged."
    return unknown, remark


def _ids(rows: Split) -> np.ndarray:
    return np.arange(len(rows)) if rows.ids is None else rows.ids
