"""The table of labels."""

import numpy as np
import pandas as pd

from ...common.errors import listed, log
from ...data.features.featureset import Split
from ..evaluation.questions import Question
from .calibration import probabilities, unknown_below
from .choosing import fit_default
from .likeness import closest, repeated, unit
from .model import Model, is_default, refuse_zeros
from .task import Task

FALSE_ALARMS = 0.05


def answers(
    task: Task, question: Question, model: Model | None, queries: Split, false_alarms: float | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and what a reader of it should know."""
    examples, notes = task.examples, []
    if model:
        refuse_zeros(queries)
    scores = task.scores(question, queries.features)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :2]
    best, second = np.take_along_axis(scores, order, 1).T
    # The labels keep their type: a class that came as 7 isn't answered with "7".
    names = np.asarray(examples.labels)[np.unique(examples.codes, return_index=True)[1]]
    table = pd.DataFrame(
        {
            "id": _ids(queries),
            "label": names[order[:, 0]],
            "runner_up": names[order[:, 1]],
            "margin": best - second,
        }
    )
    if len(twins := repeated(examples.features, queries.features)):
        notes.append(
            f"{len(twins):,} of the {len(queries):,} queries are identical to an example, so their "
            f"labels are no test of the classifier: {listed(_ids(queries)[twins], 3)}."
        )
        log.warning(notes[-1])
    if model is None:
        return table, notes
    nearest = _ids(examples)[closest(unit(examples.features), unit(queries.features))[0][:, 0]]
    if model.temperature is None:
        notes.append("`probability` and `unknown` are empty, as no class has two examples to test.")
        log.warning(notes[-1])
        empty = pd.array([None] * len(table), "boolean")
        return table.assign(probability=np.nan, nearest=nearest, unknown=empty), notes
    cosines = scores if is_default(question) else task.scores(fit_default(), queries.features)
    wanted = FALSE_ALARMS if false_alarms is None else false_alarms
    bar, rate = unknown_below(model.resemblances, wanted)
    unknown = cosines.max(1) < bar
    least = f", the least that {len(model.resemblances)} examples allow" * (rate > wanted)
    notes.append(
        f"{unknown.sum():,} of {len(table):,} are marked unknown, as like none of the classes. "
        f"Expect false alarms for about {100 * rate:.2g} % of those that do belong{least} "
        "(--false-alarms)."
    )
    log.info(notes[-1])
    probability = probabilities(scores, model.temperature).max(1)
    return table.assign(probability=probability, nearest=nearest, unknown=unknown), notes


def _ids(rows: Split) -> np.ndarray:
    return np.arange(len(rows)) if rows.ids is None else rows.ids
