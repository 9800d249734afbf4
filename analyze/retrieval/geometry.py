"""What a set's own vectors say of its hubs, as the two papers' figures show it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...common.errors import listed, log
from ...data.features.class_text import ClassText
from ...data.features.featureset import Split, row_blocks
from ..methods import equations
from ..methods.classifiers.centroid import Centroid
from ..methods.pipeline import Pipeline
from ..nearest.exact import best, nearest
from ..nearest.occurrence import cosine_spread, top_prototype_share
from ..nearest.ranking import Ranking
from ..nearest.space import Centred, Space
from ..scoring import score_with
from ..tasks.episodes import Episodes, sample_episodes
from ..tasks.sampling import ClassPool, EpisodeSize, draw_episodes
from .record_fields import Fields

_PROTOTYPE_SIZE = EpisodeSize(ways=5, shots=1, queries=15)
_PROTOTYPE_EPISODES = 1000
# Figure 3 of Fei et al. shows subsets of 5 classes with 50 images each.
_SUBSET_CLASSES = 5
_SUBSET_IMAGES = 50
_SUBSETS = 50


def describe(
    spaces: Sequence[Space], split: Split, seed: int, subset_k: int | None
) -> dict[Space, Fields]:
    """The geometry of a split under each normalization.

    With `subset_k`, it includes that many neighbours within random subsets.
    """
    if not spaces:
        return {}
    episodes = _prototype_episodes(split, seed)
    described = {}
    for space in spaces:
        centred = space.centred()
        fields = {"geometry_seed": seed} | to_mean(space, centred)
        if split.labels is not None:
            fields["centres"] = _class_centres(centred, split.codes)
        if episodes is not None:
            fields["top_prototype_share"] = _top_prototype_share(space, episodes)
        described[space] = fields
    if subset_k is not None:
        subsets = _subsets(split, seed)
        if subsets.shape[1] > subset_k:
            for space, found in zip(spaces, _within(subsets, spaces, subset_k), strict=True):
                described[space] |= {"subset_rows": subsets, "subset_neighbors": found}
    return described


def name_confusions(split: Split, text: ClassText) -> np.ndarray:
    """(pairs, 3): a class, the class whose name is nearest to some of its images, and how many.

    Only the split's classes that have a name take part. The nearest has the largest cosine.
    """
    text_rows = text.rows_of(split.classes)
    named = np.flatnonzero(text_rows >= 0)
    if len(named) < 2:
        return np.empty((0, 3), np.int64)
    # The names are of one length, so inner products order them as cosines do.
    names = Space("none", text.vectors[text_rows[named]])
    [found] = best([Ranking(Space("none", split.features), names, 1, "dot")])
    pairs = np.column_stack([split.codes, named[found.rows[:, 0]]])[text_rows[split.codes] >= 0]
    return np.column_stack(np.unique(pairs, axis=0, return_counts=True))


def spread_of(described: Fields) -> Fields:
    """The mean and the deviation of the rows' cosines with their mean."""
    return cosine_spread(described["cosine_to_mean"])


def to_mean(space: Space, centred: Centred | None = None) -> Fields:
    """Each row's cosine with the mean, which is NaN for a row of zeros, and its distance from it.

    A row is x = offset + point, so its products follow from those of the centred points, and no
    other copy of the rows is needed.
    """
    centred = centred or space.centred()
    offset = centred.offset * centred.scale
    shift = centred.points.mean(0, dtype=np.float64)
    mean = offset + shift
    directions = np.column_stack([shift, offset]).astype(np.float32)
    along_shift, along_offset = (centred.points @ directions).T
    lengths = np.sqrt(np.maximum(centred.squares + 2.0 * along_offset + offset @ offset, 0))
    distances = np.sqrt(np.maximum(centred.squares - 2.0 * along_shift + shift @ shift, 0))
    with np.errstate(all="ignore"):
        cosines = (along_shift + along_offset + offset @ mean) / (lengths * np.linalg.norm(mean))
        # Float32 has lost the direction of a row that is far shorter than the offset.
        short = np.flatnonzero(lengths <= 0.01 * np.linalg.norm(offset))
        for block in row_blocks(len(short), space.dimensions):
            cosines[short[block]] = equations.l2(space.take(short[block])) @ equations.l2(mean)
    defined = np.isfinite(cosines)
    if not defined.all() and mean.any():
        log.warning(
            f"Under `{space.name}`, row {listed(np.flatnonzero(~defined))} is all zeros, and so "
            "left out of the cosines with the mean."
        )
    return {
        "cosine_to_mean": np.where(defined, cosines.clip(-1, 1), np.nan),
        "distance_to_mean": (distances / centred.scale).astype(np.float32),
    }


def _class_centres(centred: Centred, codes: np.ndarray) -> np.ndarray:
    """(classes, D) the mean of each class's rows."""
    from scipy.sparse import csr_array  # slow to import, and `search` needs none

    weights = (1 / np.bincount(codes)[codes]).astype(np.float32)
    averaging = csr_array((weights, (codes, np.arange(len(codes)))))
    centres = averaging @ centred.points + centred.offset * centred.scale
    return (centres / centred.scale).astype(np.float32)


def _prototype_episodes(split: Split, seed: int) -> Episodes | None:
    """Draw the episodes. There are none without labels, or with too few large enough classes."""
    if split.labels is None:
        return None
    pool = ClassPool(split.classes, split.codes, _PROTOTYPE_SIZE.shots + _PROTOTYPE_SIZE.queries)
    if len(pool.sizes) < _PROTOTYPE_SIZE.ways:
        return None
    return sample_episodes(split, _PROTOTYPE_SIZE, _PROTOTYPE_EPISODES, seed, pool=pool)


def _top_prototype_share(space: Space, episodes: Episodes) -> float:
    # On a copy, so that the rows which scoring caches are freed with it.
    pipeline = Pipeline(replace(space), (), Centroid())
    outcomes = score_with(pipeline, episodes, range(len(episodes)))
    return top_prototype_share(np.concatenate([outcome.way_counts for outcome in outcomes]))


def _subsets(split: Split, seed: int) -> np.ndarray:
    """(subsets, m) rows, sorted by class. They have fewer classes or images if the split has."""
    if split.labels is None or len(split.classes) < 2:
        return np.empty((0, 0), np.int32)
    largest = np.sort(np.bincount(split.codes))[::-1][:_SUBSET_CLASSES]
    images = min(_SUBSET_IMAGES, int(largest[-1]))
    pool = ClassPool(split.classes, split.codes, images)
    size = EpisodeSize(ways=len(largest), shots=images, queries=0)
    return draw_episodes(pool, size, _SUBSETS, seed).reshape(_SUBSETS, -1)


def _within(subsets: np.ndarray, spaces: Sequence[Space], k: int) -> np.ndarray:
    """(spaces, subsets, m, k) neighbours within each subset, as places in it."""
    found = np.empty((len(spaces), *subsets.shape, k), np.int32)
    for number, rows in enumerate(subsets):
        # Spaces of one array must get one array again, as only then do they share a search.
        parts = {id(space.features): space.features[rows] for space in spaces}
        smaller = [replace(space, features=parts[id(space.features)]) for space in spaces]
        found[:, number] = nearest(smaller, k)
    return found
