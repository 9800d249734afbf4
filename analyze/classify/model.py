"""The model: examples with their method and its calibration, and how a feature set holds one."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ...common.errors import InputError, listed, log, reading
from ...common.storage import check_version
from ...data.features.featureset import FeatureSet, Split
from ..methods.kinds import Step
from ..methods.method_pair import MethodPair
from ..methods.parsing import parse_classifiers, parse_norm
from .calibration import fit_temperature
from .choosing import FIT_CLASSIFIER, FIT_DEFAULTS, Defaults, choose_method
from .examples import Examples
from .options import ClassifyOptions, NamedMethod
from .review import Review, review

FORMAT_VERSION = 1


class Calibration(NamedTuple):
    """What the left-out examples say about a method."""

    temperature: float | None  # None if no example could be left out
    resemblances: np.ndarray  # each one's best score under `resemblance_pair`
    review: Review


class MethodInMemory(dict[str, Any]):
    """A model's `method` as `fit` returns it.

    Beside the JSON it holds the user's own functions and network, which a file never names for
    running.
    """

    pair: MethodPair
    weights: Any = None
    backbone: str | None = None


@dataclass(frozen=True)
class FittedModel:
    """All that labels queries. Without a calibration it gives only the best classes."""

    examples: Examples
    pair: MethodPair
    candidates: int = 1  # among which the pair has just been chosen
    calibration: Calibration | None = None

    @classmethod
    def choose(cls, examples: Examples, named: NamedMethod, tune: bool, defaults: Defaults) -> Self:
        return cls(examples, *choose_method(examples, named, tune, defaults))

    def calibrated(self) -> Self:
        """The model with what its method makes of the examples when they are left out."""
        examples = self.examples
        refuse_zeros(examples.split)
        left_out = examples.left_out(self.pair)
        temperature = fit_temperature(left_out.scores, examples.split.codes[left_out.rows])
        cosines = left_out if self.scores_resemblance else examples.left_out(resemblance_pair())
        calibration = Calibration(
            temperature=temperature,
            resemblances=cosines.scores.max(1),
            review=review(examples, left_out, temperature, self.candidates),
        )
        return replace(self, calibration=calibration)

    @property
    def scores_resemblance(self) -> bool:
        """Whether its method is `resemblance_pair`, so that one set of scores serves twice."""
        return self.pair.methods == resemblance_pair().methods

    def note_assumptions(self) -> None:
        """Say if a query's label depends on the other queries."""
        steps = [method for method in self.pair.methods if isinstance(method, Step)]
        if balanced := [step.name for step in steps if step.assumes_balance]:
            log.warning(
                f"{balanced[0]} assumes that the queries hold about as many of each class. If they "
                "don't, it will force some into the wrong one."
            )
        elif self.pair.transductive:
            log.info(f"{self.pair.name} is transductive: a label depends on the other queries.")

    def as_method(self) -> MethodInMemory:
        """A calibrated model's method, as a feature set holds it."""
        assert self.calibration is not None
        method = MethodInMemory(
            format_version=FORMAT_VERSION,
            norm=self.pair.norm.definition,
            classifier=self.pair.classifier.definition,
            own=[part for part, spelling in self.pair.parts.items() if spelling.has_user_code],
            temperature=self.calibration.temperature,
            resemblances=self.calibration.resemblances.tolist(),
            review=self.calibration.review,
        )
        method.pair = self.pair
        return method

    @classmethod
    def restore(cls, features: FeatureSet, examples: Examples, options: ClassifyOptions) -> Self:
        """The model that `features` holds. It is calibrated again if the options change it."""
        assert features.method is not None
        method, named = features.method, options.method
        stored = _stored_method(features.name, method)
        norm, classifier = named.norm or stored.norm, named.classifier or stored.classifier
        if norm is None or classifier is None:
            part = "norm" if norm is None else "classifier"
            raise InputError(
                f"{features.name} was fitted with your own {method[part]}, and a model never runs "
                f"code by itself. If you trust that code, pass it again as --{part}."
            )

        has_other_inputs = options.labels is not None or options.base is not None
        if not (any(named) or options.tune or has_other_inputs):
            calibration = _stored_calibration(features.name, method)
            return cls(examples, MethodPair(norm, classifier), calibration=calibration)
        if named.classifier and not named.norm and norm.kind == "none":
            norm = None  # the new classifier gets the normalization that suits it
        model = cls.choose(examples, NamedMethod(norm, classifier), options.tune, FIT_DEFAULTS)
        log.info(f"Calibrating {model.pair.name} on the examples of {features.name}.")
        return model.calibrated()


@cache
def resemblance_pair() -> MethodPair:
    """The method that judges whether a query is like any class. Votes and shares can't say that."""
    return MethodPair.parse(f"none/{FIT_CLASSIFIER}")


def refuse_zeros(rows: Split) -> None:
    blank = np.flatnonzero(~rows.features.any(1))
    if len(blank):
        raise InputError(
            f"The features of {listed(rows.row_ids[blank])} are all zeros, like no class. "
            "Remove those rows, or embed them again."
        )


def _stored_method(name: str, method: dict[str, Any]) -> NamedMethod:
    """A model's method. A part is None if it is the user's own code, which they must name again."""
    if isinstance(method, MethodInMemory):
        return NamedMethod(method.pair.norm, method.pair.classifier)
    with reading(name, "a model"):
        check_version(Path(name), method["format_version"], FORMAT_VERSION)
        texts = {part: method[part] for part in ("norm", "classifier") if part not in method["own"]}
        if any(".py" in text for text in texts.values()):
            raise ValueError("it names code")
    return NamedMethod(
        norm=parse_norm(texts["norm"]) if "norm" in texts else None,
        classifier=parse_classifiers(texts["classifier"])[0] if "classifier" in texts else None,
    )


def _stored_calibration(name: str, method: dict[str, Any]) -> Calibration:
    with reading(name, "a model"):
        temperature = method["temperature"]
        return Calibration(
            temperature=None if temperature is None else float(temperature),
            resemblances=np.array(method["resemblances"], float),
            review=method["review"],
        )
