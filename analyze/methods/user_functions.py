"""A user's function, wrapped into the same kind of value as a built-in method."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from ...common.errors import InputError, log
from ...common.usercode import code_fingerprint, function_fingerprint, load_function
from ...data.features.featureset import row_blocks
from ..nearest.space import Space
from .base import Method, Needs, Unsuitable, learned
from .batch import Batch, Shots
from .equations import Array
from .kinds import Classifier, SplitNorm
from .training_set import TrainingSet

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_NEEDS_OF_PARAMETERS = {
    "train_features": Needs.ROWS,
    "train_labels": Needs.LABELS,
    "text": Needs.TEXT,
}
_ROWS_TRIED_ALONE = 64  # to see whether a normalization reads the other rows


@dataclass(frozen=True)
class UserFunction(Method):
    """A method whose work is done by a function that the user gave."""

    leading_arrays: ClassVar[int] = 1  # how many arrays the function is given by position

    function_name: str = ""
    source: Callable[..., Any] | str = field(default="", hash=False)  # or FILE.py:function
    fingerprint: str = ""  # of its code
    accepts: tuple[inspect.Parameter, ...] = field(default=(), compare=False)  # after the arrays
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)
    function: Callable[..., Any] = learned()  # loaded by the process that calls it

    @classmethod
    def wrap(cls, source: Callable[..., Any] | str) -> Self:
        """Wrap a function or `FILE.py:function`. A wrong file or name is refused here."""
        if isinstance(source, str):
            function = load_function(source)
            name = source.rpartition(":")[2]
            fingerprint = code_fingerprint(source)
        else:
            function = source
            name = getattr(source, "__name__", type(source).__name__)
            fingerprint = function_fingerprint(source)
        accepts = _bare_parameters(function)[cls.leading_arrays :]
        return cls(function_name=name, source=source, fingerprint=fingerprint, accepts=accepts)

    @property
    def name(self) -> str:
        return self.function_name

    @property
    def call(self) -> str:
        return self.source if isinstance(self.source, str) else self.function_name

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.arguments)

    @property
    def changed(self) -> dict[str, Any]:
        return self.settings

    @property
    def code(self) -> str:
        return self.fingerprint

    def using(self, settings: Mapping[str, Any]) -> Self:
        takes_any_keyword = any(p.kind is p.VAR_KEYWORD for p in self.accepts)
        if not takes_any_keyword:
            names = [p.name for p in self.accepts if p.kind not in _VARIADIC]
            self._refuse_unknown(settings, names)
        return replace(self, arguments={**self.arguments, **settings})

    def _loaded(self) -> Self:
        source = self.source
        return replace(self, function=load_function(source) if isinstance(source, str) else source)

    def _run(self, *arrays: np.ndarray, **inputs: Any) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):  # the caller refuses what isn't finite
                result = self.function(*arrays, **inputs, **self.arguments)
                return np.asarray(result, np.float64)
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"Your function {self.name} failed: {error!r}. Mend it.") from error


def _bare_parameters(function: Callable[..., Any]) -> tuple[inspect.Parameter, ...]:
    """A function's parameters, with no annotations and with None for every default.

    They are sent to workers, and an annotation or a default may be impossible to pickle.
    """
    try:
        declared = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in may have no signature
        return ()
    return tuple(
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else None)
        for p in declared
    )


@dataclass(frozen=True)
class UserNorm(UserFunction, SplitNorm):
    """A function from the rows (n, D) of a whole split to n rows."""

    training: TrainingSet = learned()

    @property
    def needs(self) -> Needs:  # type: ignore[override]
        names = self._training_parameters()
        if any(_takes_labels(name, position) for position, name in enumerate(names)):
            return Needs.LABELS
        return Needs.ROWS if names else Needs.NOTHING

    def _training_parameters(self) -> list[str]:
        """The parameters named `train_features` or `train_labels`, and any that would have no
        value.
        """
        return [
            p.name
            for p in self.accepts
            if p.name in ("train_features", "train_labels")
            or (p.default is p.empty and p.kind not in _VARIADIC and p.name not in self.arguments)
        ]

    def _training_arguments(self) -> dict[str, np.ndarray]:
        """The training features or labels for each, by its name or else in that order.

        They are copies, since the function may well change them in place.
        """
        arguments = {}
        for position, name in enumerate(self._training_parameters()):
            assert self.training.split is not None
            if _takes_labels(name, position):
                arguments[name] = np.array(self.training.split.labels)
            else:
                arguments[name] = self.training.space.take(slice(None))
        return arguments

    def fit(self, training: TrainingSet) -> Self:
        return replace(self._loaded(), training=training)

    def apply(self, x: Array) -> Array:
        result = self._run(x, **self._training_arguments())
        if result.ndim != 2 or len(result) != len(x) or not np.isfinite(result).all():
            raise InputError(
                f"Your normalization {self.name} returned shape {result.shape}, or NaN or "
                f"infinity. Return one finite row for each of the {len(x)} given."
            )
        return result

    def over(self, space: Space) -> Space:
        """Normalize the whole split at once, and mark it if a row's result depends on others."""
        result = self.apply(space.take(slice(None)))
        some = slice(min(_ROWS_TRIED_ALONE, (len(result) + 1) // 2))
        independent = _same_alone(lambda: self.apply(space.take(some)), result[some])
        return Space(space.name, result, transductive=space.transductive or not independent)


def _takes_labels(name: str, position: int) -> bool:
    return "label" in name or (position > 0 and "feat" not in name)


@dataclass(frozen=True)
class UserClassifier(UserFunction, Classifier):
    """A function from supports (episodes, ways, shots, D) and queries to their scores.

    It is also given `train_features`, `train_labels`, `text`, `logit_scale` and `shots`, if it has
    parameters of those names. With `shots`, ways may differ in size: zeros fill up the smaller.
    """

    leading_arrays = 2

    training: TrainingSet = learned()

    def _asks_for(self, name: str) -> bool:
        return name not in self.arguments and any(p.name == name for p in self.accepts)

    @property
    def needs(self) -> Needs:  # type: ignore[override]
        needs = Needs.NOTHING
        for name, need in _NEEDS_OF_PARAMETERS.items():
            if self._asks_for(name):
                needs |= need
        return needs

    @property
    def usual_norm(self) -> str:  # type: ignore[override]
        return "none" if self._asks_for("text") else Classifier.usual_norm

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        if len(set(shots)) > 1 and not self._asks_for("shots"):
            raise Unsuitable(
                f"The classifier {self.name} needs as many supports in each class. Give it a "
                "parameter `shots`, even the classes out, or choose a built-in --classifier."
            )
        return self

    def fit(self, training: TrainingSet) -> Self:
        return replace(self._loaded(), training=training)

    def _inputs(self, batch: Batch) -> dict[str, Any]:
        """What it asks for by name. The arrays are copies, as it may change them in place."""
        inputs: dict[str, Any] = {}
        if self._asks_for("shots"):
            inputs["shots"] = np.array(batch.shots)
        if self._asks_for("text"):
            inputs["text"] = batch.text.copy()
        if self._asks_for("logit_scale") and batch.text is not None:
            inputs["logit_scale"] = batch.logit_scale
        if self._asks_for("train_features"):
            inputs["train_features"] = self.training.space.held.take(slice(None))
        if self._asks_for("train_labels"):
            assert self.training.split is not None
            inputs["train_labels"] = np.array(self.training.split.labels)
        return inputs

    def scores(self, batch: Batch) -> Array:
        is_filled = np.arange(max(batch.shots)) < np.array(batch.shots)[:, None]
        support = np.zeros((len(batch.query), *is_filled.shape, batch.query.shape[-1]))
        support[:, is_filled] = batch.support
        result = self._run(support, batch.query.copy(), **self._inputs(batch))
        expected = (*batch.query.shape[:2], batch.ways)
        if result.shape != expected:
            raise InputError(
                f"Your classifier {self.name} returned shape {result.shape}. Return scores of "
                f"shape (episodes, M, ways), here {expected}."
            )
        return result

    def reads_other_queries(self, batch: Batch) -> bool:
        """Whether the first half of the queries get other scores without the second half."""
        episodes, queries, _ = batch.query.shape
        half = queries // 2
        if half == 0:
            return False
        # In blocks like those that it is scored in, as it may take far more memory than its input.
        for block in row_blocks(episodes, batch.support[0].size + batch.query[0].size, 1 << 19):
            whole = Batch(batch.support[block], batch.query[block], batch.shots)
            halved = Batch(whole.support, whole.query[:, :half], batch.shots)
            if batch.text is not None:
                whole = whole.with_text(batch.text[block], batch.logit_scale)
                halved = halved.with_text(batch.text[block], batch.logit_scale)
            if not _same_alone(partial(self.scores, halved), self.scores(whole)[:, :half]):
                log.warning(f"{self.name} looks at the other queries: marked transductive.")
                return True
        return False


def _same_alone(compute_alone: Callable[[], np.ndarray], among_others: np.ndarray) -> bool:
    """Whether some rows get the same values without the others, but for float32's rounding."""
    try:
        alone = compute_alone()
    except InputError:  # the function relies on the number of rows
        return False
    if alone.shape != among_others.shape:
        return False
    largest = np.abs(among_others[np.isfinite(among_others)]).max(initial=0)
    return np.allclose(alone, among_others, rtol=0, atol=1e-4 * largest)
