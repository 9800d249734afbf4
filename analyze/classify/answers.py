"""The table of labels that `predict` gives."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...common.errors import listed, log
from ...data.features.featureset import Split
from .calibration import probabilities, unknown_below
from .likeness import closest, repeated, unit
from .model import FittedModel, refuse_zeros, resemblance_pair
from .options import DEFAULT_FALSE_ALARMS


def answers(
    model: FittedModel, queries: Split, false_alarms: float | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and what its reader should know, which is also logged."""
    notes = []

    def note(text: str, say: Callable[[str], None]) -> None:
        notes.append(text)
        say(text)

    examples, calibration = model.examples.split, model.calibration
    if calibration is not None:
        refuse_zeros(queries)
    scores = model.examples.scores(model.pair, queries)
    table = _best_two(scores, examples, queries)
    twins = repeated(examples.features, queries.features)
    if len(twins):
        note(
            f"{len(twins):,} of the {len(queries):,} queries are identical to an example, so their "
            f"labels are no test of the classifier: {listed(_ids(queries)[twins], 3)}.",
            log.warning,
        )
    if calibration is None:
        return table, notes

    nearest_rows, _ = closest(unit(examples.features), unit(queries.features))
    nearest = _ids(examples)[nearest_rows[:, 0]]
    if calibration.temperature is None:
        note(
            "`probability` and `unknown` are empty, as no class has two examples to test.",
            log.warning,
        )
        empty = pd.array([None] * len(table), "boolean")
        return table.assign(probability=np.nan, nearest=nearest, unknown=empty), notes

    cosines = scores
    if not model.scores_resemblance:
        cosines = model.examples.scores(resemblance_pair(), queries)
    unknown, remark = _unknown(cosines.max(1), calibration.resemblances, false_alarms)
    note(remark, log.info)
    probability = probabilities(scores, calibration.temperature).max(1)
    return table.assign(probability=probability, nearest=nearest, unknown=unknown), notes


def _best_two(scores: np.ndarray, examples: Split, queries: Split) -> pd.DataFrame:
    classes = np.argsort(-scores, axis=1, kind="stable")[:, :2]
    best, second = np.take_along_axis(scores, classes, 1).T
    # The labels keep their type: a class that came as 7 isn't answered with "7".
    _, first_rows = np.unique(examples.codes, return_index=True)
    names = np.asarray(examples.labels)[first_rows]
    return pd.DataFrame(
        {
            "id": _ids(queries),
            "label": names[classes[:, 0]],
            "runner_up": names[classes[:, 1]],
            "margin": best - second,
        }
    )


def _unknown(
    resemblances: np.ndarray, of_examples: np.ndarray, false_alarms: float | None
) -> tuple[np.ndarray, str]:
    """Mark the queries that are like none of the classes, and say how far to trust the marks."""
    wanted = DEFAULT_FALSE_ALARMS if false_alarms is None else false_alarms
    bar, rate = unknown_below(of_examples, wanted)
    unknown = resemblances < bar
    why_higher = f", the least that {len(of_examples)} examples allow" if rate > wanted else ""
    return unknown, (
        f"{unknown.sum():,} of {len(unknown):,} are marked unknown, as like none of the classes. "
        f"Expect false alarms for about {100 * rate:.2g} % of those that do belong{why_higher} "
        "(--false-alarms)."
    )


def _ids(rows: Split) -> np.ndarray:
    return np.arange(len(rows)) if rows.ids is None else rows.ids
