"""Which examples show one scene, such as the frames of a burst.

The frames of a scene would vouch for each other. So a scene is left out whole, and counts once.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from ...data.features.featureset import row_blocks
from .likeness import ROUNDING, unit

# A resized or recompressed copy lies within this share of the mean squared distance in a class.
_COPY = 0.05
# The frames of a scene lie within this share of a wide one, on average. That is a high quantile of
# the class's pairs, as many of them may be of one scene.
_SCENE = 0.55
_WIDE_QUANTILE = 0.75
# And within this share of their distance to the nearest other group. Unrelated photos of open sea
# are alike too, but they don't stand apart from the rest of their class.
_APART = 0.75
_MANY_DIMENSIONS = 32  # with fewer, unrelated rows lie that close by chance
_CHANCE = 1e-4  # of two unrelated rows of Gaussian noise being taken for one scene
_MOST_COMPARED = 1000  # examples of a class at a time, as the cost grows with their square
LONGEST_PAUSE = 30  # seconds between the frames of a scene


def joined(*groupings: np.ndarray) -> np.ndarray:
    """A number for each row, which it shares with all that any grouping ties it to.

    A grouping has a value for each row. Rows of equal value are tied, and None ties nothing.
    """
    count = len(groupings[0])
    rows, partners = [], []
    for grouping in groupings:
        codes, _ = pd.factorize(grouping)
        tied = np.flatnonzero(codes >= 0)
        _, first = np.unique(codes[tied], return_index=True)
        rows.append(tied)
        partners.append(tied[first][codes[tied]])
    return _components(np.concatenate(rows), np.concatenate(partners), count)


def scene_weights(scenes: np.ndarray) -> np.ndarray:
    """A weight for each row, such that each scene weighs 1 in all."""
    return 1 / np.bincount(scenes)[scenes]


def by_time(times: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Number the runs of photos of one class with no long pause. NaN is a run of its own."""
    order = np.lexsort((times, codes))
    continues = (np.diff(times[order]) <= LONGEST_PAUSE) & (np.diff(codes[order]) == 0)
    if len(np.unique(times[~np.isnan(times)])) == 1:  # a clock that stands still says nothing
        continues[:] = False
    return _components(order[:-1][continues], order[1:][continues], len(times))


class Likeness:
    """Finds copies and scenes among some rows, by what is a usual distance within their classes."""

    def __init__(self, features: np.ndarray, codes: np.ndarray) -> None:
        self._features = features
        self._codes = codes
        self._has_many_dimensions = features.shape[1] >= _MANY_DIMENSIONS
        # A pair alone says nothing of what is usual, as it may be a pair of copies.
        spreads = [
            (squares.mean(), np.quantile(squares, _WIDE_QUANTILE))
            for rows, squares in self._pairs_by_class()
            if len(rows) > 2
        ]
        self._usual: float | None = None
        self._wide: float | None = None
        if spreads:
            self._usual, self._wide = np.median(spreads, axis=0).tolist()

    def copies(self, neighbors: np.ndarray) -> np.ndarray:
        """Number the groups of copies and near copies, in any classes. `neighbors` are (n, k)."""
        if not self._has_many_dimensions:
            return np.unique(self._features, axis=0, return_inverse=True)[1].ravel()
        points = unit(self._features)
        usual = points.var(0).sum() if self._usual is None else self._usual
        is_copy = np.empty(neighbors.shape, bool)
        for block in row_blocks(*points.shape):
            squares = 2 - 2 * np.vecdot(points[neighbors[block]], points[block, None])
            is_copy[block] = squares <= max(_COPY * usual, ROUNDING**2)
        rows, ranks = np.nonzero(is_copy)
        return _components(rows, neighbors[rows, ranks], len(points))

    def scenes(self) -> np.ndarray:
        """Number the groups of look-alikes within each class."""
        scenes = np.arange(len(self._features))
        if self._wide is None or not self._has_many_dimensions:
            return scenes
        dimensions = self._features.shape[1]
        by_chance = chdtri(dimensions, 1 - _CHANCE) / chdtri(dimensions, 1 - _WIDE_QUANTILE)
        limit = min(_SCENE, by_chance) * self._wide
        for rows, squares in self._pairs_by_class():
            if len(rows) > 1 and squares.min() <= limit:
                scenes[rows] = rows[_tight_groups(squares, limit)]  # numbers of this class alone
        return scenes

    def _pairs_by_class(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each class's rows, with the squared distances of their unit vectors as `pdist` lists."""
        order = np.argsort(self._codes, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(self._codes[order])) + 1):
            for start in range(0, len(members), _MOST_COMPARED):
                rows = members[start : start + _MOST_COMPARED]
                points = unit(self._features[rows])
                cosines = (points @ points.T)[~np.tri(len(rows), dtype=bool)]
                yield rows, np.maximum(2 - 2 * cosines, 0)


def _tight_groups(squares: np.ndarray, limit: float) -> np.ndarray:
    """Number the largest groups that are no wider than `limit`, and stand apart from the others.

    `squares` are the rows' squared distances as `pdist` lists them. Groups are merged by their mean
    distance. By their least, a chain of look-alikes would often swallow a whole class.
    """
    merges = linkage(squares, "average")
    count = len(merges) + 1
    # The tree's nodes are the rows, and then the merges. It is walked down from its root.
    group = np.arange(2 * count - 1)
    to_nearest = np.full(len(group), np.inf)
    for node in range(len(group) - 1, count - 1, -1):
        left, right, width, _ = merges[node - count]
        children = [int(left), int(right)]
        to_nearest[children] = width
        is_within_group = group[node] != node
        if is_within_group or width <= min(limit, _APART * to_nearest[node]):
            group[children] = group[node]
    return np.unique(group[:count], return_inverse=True)[1]


def _components(rows: np.ndarray, partners: np.ndarray, count: int) -> np.ndarray:
    links = coo_array((np.ones(len(rows)), (rows, partners)), shape=(count, count))
    return connected_components(links, directed=False)[1]
