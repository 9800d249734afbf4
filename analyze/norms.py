"""Applying a normalization, named or the user's own, to a split."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.errors import InputError, listed, log
from ..data.features.featureset import FeatureSet, Split, row_blocks
from ..data.storage import fingerprint
from .arguments import Choice, call_own, choices
from .methods import equations

NORMS = {
    "none": "the raw features (SimpleShot's UN)",
    "l2": "unit length (SimpleShot's L2N)",
    "cl2n": "centred on the training mean, then unit length",
    "cs_l2": "centred on the episode's support mean, then unit length",
    "zn": "each vector's components get mean 0 and deviation 1",
    "whiten": "within-class covariance normalization, from the training features",
    "trained": "a meta-trained model's own head",
}
PAPERS = ("none", "l2", "cl2n", "cs_l2", "zn")
ALIASES = {"un": "none", "l2n": "l2", "cs-l2": "cs_l2"}
SHRINKAGE = 5.0


class Sphere(NamedTuple):
    """A normalization that is a shift and a rescaling to one length, which the search exploits."""

    origin: np.ndarray | float = 0.0
    own_mean: bool = False  # each vector is also shifted by the mean of its components


class Centred(NamedTuple):
    """Vectors for FAISS: (x − offset)·scale in float32, which a shared offset would swamp."""

    points: np.ndarray
    offset: np.ndarray
    scale: float
    squares: np.ndarray  # ‖points‖²


def _same(x: np.ndarray) -> np.ndarray:
    return x


@dataclass(frozen=True, eq=False)
class Space:
    """A split under one normalization. Rows are normalized on demand, in float64."""

    name: str
    features: np.ndarray
    normalize: Callable[[np.ndarray], np.ndarray] = _same
    per_episode: bool = False  # CS_l2 follows, within each episode
    sphere: Sphere | None = None
    transductive: bool = False
    depends_on: dict[str, Any] = field(default_factory=dict)  # beside the split itself

    @property
    def is_raw(self) -> bool:
        return self.normalize is _same

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        with np.errstate(all="ignore"):
            vectors = self.normalize(self.features[rows].astype(np.float64))
        if not self.is_raw and not np.isfinite(vectors).all():
            self.refuse(np.arange(len(self.features))[rows][~np.isfinite(vectors).all(-1)])
        return vectors

    def refuse(self, rows: np.ndarray) -> None:
        raise InputError(
            f"`{self.name}` can't normalize row {listed(np.unique(rows))}: it is all zeros, "
            "constant or equal to the mean, so nothing is left to scale. Remove it, or choose "
            "another --norm."
        )

    def centred(self) -> Centred:
        count, size = self.features.shape
        sample = self.take(slice(None, None, max(1, count // 256)))
        # Any offset near the mean serves. Powers of two scale exactly, and avert overflow.
        offset = sample.mean(0).astype(np.float32).astype(np.float64)
        scale = 2.0 ** -np.frexp(np.abs(sample - offset).max())[1]
        points = np.empty((count, size), np.float32)
        for block in row_blocks(count, size):
            points[block] = (self.take(block) - offset) * scale
        squares = np.vecdot(points, points).astype(np.float64)
        if not squares.max() < 1e30:
            raise InputError(
                f"Row {squares.argmax()} is over 10^14 times the others' size. Embed it again."
            )
        return Centred(points, offset, scale, squares)


def norm_choices(value: Any) -> list[Choice] | None:
    return None if value is None else choices("normalization", value, NORMS, ALIASES)


def default_norms(features: FeatureSet, base: FeatureSet, whole_split: bool) -> list[Choice]:
    """Those of the papers' five that the file allows, and its trained head."""
    kinds = [kind for kind in PAPERS if not (whole_split and kind == "cs_l2")]
    if base.train_mean is None:
        kinds.remove("cl2n")
        log.info(f"{features.name}: left out cl2n, which needs training features or --base.")
    if features.head and not (whole_split and features.head.norm == "cs_l2"):
        kinds.append("trained")
    return [Choice(kind, kind) for kind in kinds]


def needs_training_rows(norms: list[Choice] | None) -> bool:
    return any(
        norm.kind == "whiten" or (norm.own and _training_parameters(norm.function()))
        for norm in norms or []
    )


def apply_norm(
    norm: Choice, split: Split, features: FeatureSet, base: FeatureSet, shrinkage: float
) -> Space:
    space = Space(norm.name, split.features)
    if norm.own:
        return _own_norm(norm, split, base)
    if norm.kind == "l2":
        return replace(space, normalize=equations.l2, sphere=Sphere())
    if norm.kind == "zn":
        return replace(space, normalize=_guarded_zn, sphere=Sphere(own_mean=True))
    if norm.kind == "cl2n":
        if (mean := base.train_mean) is None:
            raise _no_training_features("cl2n", base)
        return replace(
            space,
            normalize=lambda x: equations.cl2n(x, mean),
            sphere=Sphere(mean),
            depends_on={"mean": fingerprint(mean)},
        )
    if norm.kind == "whiten":
        train = _training_split("whiten", base)
        centre, matrix = whitening(train, shrinkage)
        return replace(
            space,
            normalize=lambda x: equations.whiten(x, centre, matrix),
            depends_on={"train": train.fingerprint, "shrinkage": shrinkage},
        )
    if norm.kind == "trained":
        if (head := features.head) is None:
            raise InputError("There is no meta-trained head in it. Leave `trained` out of --norm.")
        rowwise = head.norm in ("l2", "zn")
        return replace(
            space,
            normalize=(lambda x: equations.head_normalize(head, x)) if rowwise else _same,
            per_episode=head.norm == "cs_l2",
            depends_on={"head": fingerprint(head.as_json())},
        )
    return replace(space, per_episode=norm.kind == "cs_l2")


def _guarded_zn(x: np.ndarray) -> np.ndarray:
    scores = equations.zn(x)
    # The mean of equal numbers can round off them, which leaves a constant where 0/0 is due.
    scores[np.abs(scores.mean(-1)) > 0.5] = np.nan
    return scores


def _no_training_features(name: str, base: FeatureSet) -> InputError:
    return InputError(
        f"`{name}` needs training features, and {base.name} has none; test features can't stand "
        "in for them. Embed the train split too, or pass --base with the same model's."
    )


def _training_split(name: str, base: FeatureSet) -> Split:
    if "train" not in base.splits:
        raise _no_training_features(name, base)
    return base.splits["train"]


def whitening(train: Split, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the unit training vectors, and (S + λ·s·I)^(-1/2) for their within-class S."""
    count, size = train.features.shape
    unit = Space("whiten (training split)", train.features, equations.l2)
    total, scatter = np.zeros(size), np.zeros((size, size))
    ends = np.cumsum(np.bincount(train.codes))[:-1]
    for rows in np.split(np.argsort(train.codes, kind="stable"), ends):
        vectors = unit.take(rows)
        total += vectors.sum(0)
        vectors -= vectors.mean(0)
        scatter += vectors.T @ vectors
    values, axes = np.linalg.eigh(scatter / count)
    values = values + shrinkage * values.mean()
    if values[0] <= max(1e-12 * values[-1], 1e-24):
        raise InputError(
            "`whiten` needs training classes that vary in every direction. Raise --shrinkage, or "
            "give each class several samples."
        )
    return total / count, (axes / np.sqrt(values)) @ axes.T


def _training_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """After the features: `train_features`, `train_labels`, or any that have no default."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # built-ins may have no signature
        return []
    return [
        p
        for p in parameters
        if p.name in ("train_features", "train_labels")
        or (p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    ]


def _own_norm(norm: Choice, split: Split, base: FeatureSet) -> Space:
    function = norm.function()

    def apply(features: np.ndarray) -> np.ndarray:
        # Copies, as a function may well work in place.
        training = {}
        for position, parameter in enumerate(_training_parameters(function)):
            train = _training_split(norm.name, base)
            labels = "label" in parameter.name or (position > 0 and "feat" not in parameter.name)
            values = train.labels if labels else train.features
            training[parameter.name] = np.array(values, None if labels else np.float64)
        result = call_own(norm.name, function, features.astype(np.float64), **training)
        if result.ndim != 2 or len(result) != len(features) or not np.isfinite(result).all():
            raise InputError(
                f"Your normalization {norm.name} returned shape {result.shape}, or NaN or "
                f"infinity. Return one finite row for each of the {len(features)} given."
            )
        return result

    result = apply(split.features)
    some = slice(min(64, (len(split) + 1) // 2))
    transductive = not agree(apply(split.features[some]), result[some])
    if transductive:
        log.warning(f"{norm.name} gives a row other values among other rows: marked transductive.")
    return Space(norm.name, result, transductive=transductive)


def agree(a: np.ndarray, b: np.ndarray) -> bool:
    """Equal but for rounding, in float32 too."""
    spread = np.abs(b[np.isfinite(b)]).max(initial=0)
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=1e-4 * spread)
