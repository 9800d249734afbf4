"""What `fit` adds to the examples: the method, its calibration and its review, as JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, listed, log, reading
from ...common.storage import check_version
from ...data.features.featureset import FeatureSet, Split
from ..evaluation.questions import Question
from ..methods.parsing import parse_classifiers, parse_norms
from ..methods.spelling import Spelling
from .calibration import fit_temperature
from .choosing import fit_default, settle
from .inputs import Network
from .review import review
from .task import Task

FORMAT_VERSION = 1


class Fitted(dict[str, Any]):
    """In memory it also holds the user's own code, which a file never names for running."""

    question: Question
    network: Network


@dataclass(frozen=True)
class Model:
    question: Question
    temperature: float | None
    resemblances: np.ndarray  # of the left-out examples


def refuse_zeros(rows: Split) -> None:
    if len(blank := np.flatnonzero(~rows.features.any(1))):
        raise InputError(
            f"The features of {listed(rows.row_ids[blank])} are all zeros, like no class. "
            "Remove those rows, or embed them again."
        )


def is_default(question: Question) -> bool:
    usual = fit_default().parts
    return all(c.methods == usual[part].methods for part, c in question.parts.items())


def calibrated(task: Task, question: Question, candidates: int) -> Fitted:
    refuse_zeros(task.examples)
    left_out = task.left_out(question)
    temperature = fit_temperature(left_out.scores, task.examples.codes[left_out.rows])
    # Votes and shares say nothing of a photo that is like no class, so a cosine always judges that.
    cosines = left_out if is_default(question) else task.left_out(fit_default())
    fitted = Fitted(
        format_version=FORMAT_VERSION,
        **{part: choice.definition for part, choice in question.parts.items()},
        own=[part for part, choice in question.parts.items() if choice.has_user_code],
        temperature=temperature,
        resemblances=cosines.scores.max(1).tolist(),
        review=review(task, left_out, temperature, candidates),
    )
    fitted.question, fitted.network = question, Network()
    return fitted


def _stored_parts(features: FeatureSet) -> dict[str, Spelling | None]:
    """The norm and the classifier. None stands for the user's own, which they must name again."""
    method = features.method
    assert method is not None
    if isinstance(method, Fitted):
        return {**method.question.parts}
    with reading(features.name, "a model"):
        check_version(Path(features.name), method["format_version"], FORMAT_VERSION)
        texts = {p: None if p in method["own"] else method[p] for p in ("norm", "classifier")}
        if any(".py" in text for text in texts.values() if text):
            raise ValueError("it names code")
    return {
        "norm": texts["norm"] and (parse_norms(texts["norm"]) or [])[0],
        "classifier": texts["classifier"] and parse_classifiers(texts["classifier"])[0],
    }


def restored(
    features: FeatureSet,
    task: Task,
    asked: tuple[Spelling | None, Spelling | None],
    tune: bool,
    changed: bool,
) -> tuple[Model, int]:
    """As it was stored. Under another method, labels or base, it is calibrated again."""
    method, candidates = features.method or {}, 1
    stored = _stored_parts(features)
    given = dict(zip(stored, asked, strict=True))
    for part, choice in stored.items():
        if not (choice or given[part]):
            raise InputError(
                f"{features.name} was fitted with your own {method[part]}, and a model never runs "
                f"code by itself. If you trust that code, pass it again as --{part}."
            )
    norm, rule = (given[part] or stored[part] for part in stored)
    if norm and rule and not (changed or any(asked)):
        question = Question(norm, rule)
    else:
        # Another classifier gets the normalization that suits it, if none was used before.
        plain = given["classifier"] and not given["norm"] and norm and norm.kind == "none"
        question, candidates = settle(task, None if plain else norm, rule, tune, fitting=True)
        log.info(f"Calibrating {question.name} on the examples of {features.name}.")
        method = calibrated(task, question, candidates)
    with reading(features.name, "a model"):
        temperature = method["temperature"] and float(method["temperature"])
        return Model(question, temperature, np.array(method["resemblances"], float)), candidates
