"""The model: examples with their method and its calibration, and how a feature set holds one."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ...common.errors import InputError, listed, log, reading
from ...data.features.featureset import FeatureSet, Split
from ..methods.base import Unsuitable, reads_text
from ..methods.kinds import Step
from ..methods.method_pair import MethodPair
from ..methods.parsing import parse_classifiers, parse_norm
from .calibration import fit_temperature
from .choosing import NAMES_ALONE, choose_method
from .examples import Examples, LeftOut
from .gathering import Gathered
from .novelty import Familiarity, resemblance_pair
from .options import ClassifyOptions, NamedMethod
from .origins import Origins
from .review import Review, review
from .scenes import scene_weights
from .upgrade import FORMAT_VERSION, upgraded


class Calibration(NamedTuple):
    """What the left-out examples say about a method. A part is None if they can't tell."""

    temperature: float | None
    familiarity: Familiarity | None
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
    """All that labels queries."""

    examples: Examples
    pair: MethodPair
    calibration: Calibration

    @classmethod
    def fit(cls, known: Gathered, options: ClassifyOptions) -> Self:
        """Choose the method, and see what it makes of the examples when they are left out."""
        examples = known.examples
        named = _named_method(known.space, options)
        pair, candidates = choose_method(examples, named, options.tune)
        if candidates == 1 and known.first:  # otherwise some other candidate may have read it
            known.first.loaded.note_unused_base(pair.reads)
        if examples.text is not None and not reads_text(pair.methods):
            examples = _without_text(examples, pair)
        refuse_zeros(pair, examples.split)

        left_out = _left_out(examples, pair)
        weights = scene_weights(examples.scenes[left_out.rows])
        temperature = fit_temperature(left_out.scores, examples.split.codes[left_out.rows], weights)
        familiarity = Familiarity.measure(examples, pair, left_out)
        findings = review(
            examples,
            left_out,
            temperature=temperature,
            familiarity=familiarity,
            candidates=candidates,
            has_grown=known.has_grown,
        )
        return cls(examples, pair, Calibration(temperature, familiarity, findings))

    @classmethod
    def restore(cls, known: Gathered, options: ClassifyOptions) -> Self:
        """The model as it was stored."""
        features = known.space
        assert features.method is not None
        norm, classifier = _named_method(features, options, as_stored=True)
        assert norm is not None
        assert classifier is not None
        with reading(features.name, "a model"):
            calibration = _stored_calibration(upgraded(features.name, features.method))
        examples = replace(known.examples, is_stored=True)
        return cls(examples, MethodPair(norm, classifier), calibration)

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

    def as_method(self, origins: Origins) -> MethodInMemory:
        """The model's method, as a feature set holds it."""
        temperature, familiarity, findings = self.calibration
        ranks = familiarity.stranger_ranks if familiarity else None
        method = MethodInMemory(
            format_version=FORMAT_VERSION,
            norm=self.pair.norm.definition,
            classifier=self.pair.classifier.definition,
            own=[part for part, spelling in self.pair.parts.items() if spelling.has_user_code],
            temperature=temperature,
            resemblances=familiarity.resemblances.tolist() if familiarity else [],
            weights=familiarity.weights.tolist() if familiarity else [],
            stranger_ranks=None if ranks is None else ranks.tolist(),
            grouping=self.examples.grouping,
            origins=origins.as_json(),
            review=findings,
        )
        method.pair = self.pair
        return method


def refuse_zeros(pair: MethodPair, rows: Split) -> None:
    """Name the rows of zeros, where the method goes by directions, as the default does."""
    blank = np.flatnonzero(~rows.features.any(1))
    if len(blank) and (pair.methods == resemblance_pair().methods or reads_text(pair.methods)):
        raise InputError(
            f"The features of {listed(rows.row_ids[blank])} are all zeros, like no class. "
            "Remove those rows, or embed them again."
        )


def _without_text(examples: Examples, pair: MethodPair) -> Examples:
    if len(examples.classes) > len(examples.split.classes):
        raise InputError(
            f"{pair.classifier.name} needs an example of every class, and there is none of "
            f"{listed(examples.classes[len(examples.split.classes) :])}. Leave out --classifier."
        )
    log.warning(f"The classes' names have no effect, as {pair.classifier.name} doesn't read them.")
    return replace(examples, text=None)


def _left_out(examples: Examples, pair: MethodPair) -> LeftOut:
    """The left-out scores, or none if the method can run only with all the examples."""
    try:
        return examples.left_out(pair)
    except Unsuitable as error:
        examples.scores(pair, Split(examples.split.features))  # which refuses if it never can
        log.warning(f"No example can be left out to test {pair.name}. {error}")
        return LeftOut(np.empty(0, np.int64), np.empty((0, len(examples.classes))), None)


def _named_method(
    features: FeatureSet, options: ClassifyOptions, as_stored: bool = False
) -> NamedMethod:
    """The method that the options name. What they leave open is as the model has it, if any."""
    named = options.method
    if features.method is None:
        return named
    stored = _stored_method(features.name, features.method)
    was_names_alone = stored.classifier is not None and stored.classifier.kind == NAMES_ALONE
    if not as_stored and (options.gives_names or was_names_alone):
        return named
    norm, classifier = named.norm or stored.norm, named.classifier or stored.classifier
    if norm is None or classifier is None:
        part = "norm" if norm is None else "classifier"
        raise InputError(
            f"{features.name} was fitted with your own {features.method[part]}, and a model never "
            f"runs code by itself. If you trust that code, pass it again as --{part}."
        )
    if named.classifier and not named.norm and norm.kind == "none":
        return named  # the new classifier gets the normalization that suits it
    return NamedMethod(norm, classifier)


def _stored_method(name: str, method: dict[str, Any]) -> NamedMethod:
    """A model's method. A part is None if it is the user's own code, which they must name again."""
    if isinstance(method, MethodInMemory):
        return NamedMethod(method.pair.norm, method.pair.classifier)
    with reading(name, "a model"):
        method = upgraded(name, method)
        texts = {part: method[part] for part in ("norm", "classifier") if part not in method["own"]}
        if any(".py" in text for text in texts.values()):
            raise ValueError("it names code")
    return NamedMethod(
        norm=parse_norm(texts["norm"]) if "norm" in texts else None,
        classifier=parse_classifiers(texts["classifier"])[0] if "classifier" in texts else None,
    )


def _stored_calibration(method: dict[str, Any]) -> Calibration:
    temperature, ranks = method["temperature"], method["stranger_ranks"]
    familiarity = None
    if method["resemblances"]:
        familiarity = Familiarity(
            resemblances=np.array(method["resemblances"], float),
            weights=np.array(method["weights"], float),
            stranger_ranks=None if ranks is None else np.array(ranks, float),
        )
    temperature = None if temperature is None else float(temperature)
    return Calibration(temperature, familiarity, method["review"])
