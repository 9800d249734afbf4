"""A user's function, wrapped into the same kind of value as a built-in method."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ...common.errors import InputError, log
from ...common.usercode import code_fingerprint, function_fingerprint, load_function
from ...data.features.featureset import row_blocks
from ..nearest.space import Space
from .base import Method, Needs, learned
from .batch import Batch
from .equations import Array
from .kinds import Classifier, SplitNorm, Unsuitable
from .training_set import TrainingSet

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class UserFunction(Method):
    title: str = ""
    source: Callable[..., Any] | str = field(default="", hash=False)  # or FILE.py:function
    version: str = ""
    accepts: tuple[inspect.Parameter, ...] = field(default=(), compare=False)  # after the arrays
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)
    function: Callable[..., Any] = learned()  # loaded by the process that calls it

    arrays = 1  # how many it is given by position

    @classmethod
    def wrap(cls, source: Callable[..., Any] | str) -> Self:
        """A wrong file or name is refused here, before any work."""
        if isinstance(source, str):
            function, title = load_function(source), source.rpartition(":")[2]
            version = code_fingerprint(source)
        else:
            function, title = source, getattr(source, "__name__", type(source).__name__)
            version = function_fingerprint(source)
        try:
            declared = list(inspect.signature(function).parameters.values())[cls.arrays :]
        except ValueError:  # built-ins may have no signature
            declared = []
        # Only whether there is a default is kept, as a default may not travel to a worker.
        bare = [
            p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else None)
            for p in declared
        ]
        return cls(title, source, version, tuple(bare))

    @property
    def name(self) -> str:
        return self.title

    @property
    def call(self) -> str:
        return self.source if isinstance(self.source, str) else self.title

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.arguments)

    changed = settings

    @property
    def code(self) -> str:
        return self.version

    def using(self, settings: Mapping[str, Any]) -> Self:
        if not any(p.kind is p.VAR_KEYWORD for p in self.accepts):
            self._refuse_unknown(settings, [p.name for p in self.accepts if p.kind not in _VARIADIC])
        return replace(self, arguments={**self.arguments, **settings})

    def _loaded(self) -> Self:
        source = self.source
        return replace(self, function=load_function(source) if isinstance(source, str) else source)

    def _call(self, *arrays: np.ndarray, **more: np.ndarray) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):  # the caller refuses what isn't finite
                return np.asarray(self.function(*arrays, **more, **self.arguments), np.float64)
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"Your function {self.name} failed: {error!r}. Mend it.") from error


@dataclass(frozen=True)
class UserNorm(UserFunction, SplitNorm):
    training: TrainingSet = learned()

    @property
    def _from_training(self) -> dict[str, bool]:
        """`train_features`, `train_labels` and any without a value, and which take labels."""
        names = [
            p.name
            for p in self.accepts
            if p.name in ("train_features", "train_labels")
            or (p.default is p.empty and p.kind not in _VARIADIC and p.name not in self.arguments)
        ]
        return {n: "label" in n or (i > 0 and "feat" not in n) for i, n in enumerate(names)}

    @property
    def needs(self) -> Needs:  # type: ignore[override]
        return Needs.ROWS if self._from_training else Needs.NOTHING

    def fit(self, training: TrainingSet) -> Self:
        return replace(self._loaded(), training=training)

    def apply(self, x: Array) -> Array:
        # Copies, as a function may well work in place.
        given = {
            name: np.array(self.training.split and self.training.split.labels)
            if labels
            else self.training.space.take(slice(None))
            for name, labels in self._from_training.items()
        }
        result = self._call(x, **given)
        if result.ndim != 2 or len(result) != len(x) or not np.isfinite(result).all():
            raise InputError(
                f"Your normalization {self.name} returned shape {result.shape}, or NaN or "
                f"infinity. Return one finite row for each of the {len(x)} given."
            )
        return result

    def over(self, space: Space) -> Space:
        result = self.apply(space.take(slice(None)))
        some = slice(min(64, (len(result) + 1) // 2))
        alone = agrees(lambda: self.apply(space.take(some)), result[some])
        return Space(space.name, result, transductive=space.transductive or not alone)


@dataclass(frozen=True)
class UserClassifier(UserFunction, Classifier):
    arrays = 2

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        if len(set(shots)) > 1:
            raise Unsuitable(
                f"The classifier {self.name} needs as many supports in each class. Even them out, "
                "or choose a built-in --classifier."
            )
        return self

    def fit(self, training: TrainingSet) -> Self:
        return self._loaded()

    def scores(self, batch: Batch) -> Array:
        result = self._call(batch.by_way.copy(), batch.query.copy())
        if result.shape != (expected := (*batch.query.shape[:2], batch.ways)):
            raise InputError(
                f"Your classifier {self.name} returned shape {result.shape}. Return scores of "
                f"shape (episodes, M, ways), here {expected}."
            )
        return result

    def reads_other_queries(self, batch: Batch) -> bool:
        half, same = batch.asked // 2, True
        # In blocks like those that it is scored in, as it may take far more memory than its input.
        for block in row_blocks(
            len(batch.query), batch.support[0].size + batch.query[0].size, 1 << 19
        ):
            support, query = batch.support[block], batch.query[block]
            fewer = partial(self.scores, Batch(support, query[:, :half], batch.shots))
            whole = self.scores(Batch(support, query, batch.shots))
            same = same and (not half or agrees(fewer, whole[:, :half]))
        if same:
            return False
        log.warning(f"{self.name} looks at the other queries: marked transductive.")
        return True


def agrees(alone: Callable[[], np.ndarray], among_others: np.ndarray) -> bool:
    """Whether rows get the same values without the others, but for rounding, in float32 too."""
    try:
        found = alone()
    except InputError:  # it relies on their number
        return False
    spread = np.abs(among_others[np.isfinite(among_others)]).max(initial=0)
    return found.shape == among_others.shape and np.allclose(
        found, among_others, rtol=0, atol=1e-4 * spread
    )
