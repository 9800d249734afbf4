"""From a frame's squared distances to float32 keys that order the gallery as a ranking does."""

from typing import NamedTuple

import numpy as np

from ...data.features.featureset import row_blocks
from .frame import Float32Frame
from .ranking import Ranking
from .space import Space


class Shortlist(NamedTuple):
    """Each query's most promising rows, with bounds on their true costs.

    All three are (queries, length), in order of `lower`. No other row costs under `lower[:, -1]`.
    """

    rows: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class RankingKeys:
    """One ranking's keys. Query i's key for gallery row j, at the frame's distance d, is

        (d² + sphere termᵢⱼ + bias shareᵢ·biasⱼ)·weightⱼ,

    and that times unitᵢ is a lower bound on the cost. The parts that a ranking doesn't need are
    None. The sphere term is there when the frame holds raw rows and the ranking normalized ones.
    """

    def __init__(self, ranking: Ranking, frame: Float32Frame) -> None:
        self.ranking = ranking
        self.frame = frame
        # The further down a ranking, the closer the costs, and the more spares a clean cut takes.
        self.shortlist_length = min(ranking.k + 4 + ranking.k // 8, ranking.choices)
        self.unit = np.full(len(ranking.queries.features), 1 / frame.scale / frame.query_scale)
        weight = ranking.weight

        self.sphere_factors: tuple[np.ndarray, np.ndarray] | None = None
        if ranking.gallery is not frame.gallery and (sphere := ranking.gallery.sphere):
            gallery = _removed_by_sphere(ranking.gallery, frame)
            queries = gallery if ranking.within else _removed_by_sphere(ranking.queries, frame)
            self.sphere_factors = _negated_distance_factors(queries.parts, gallery.parts)
            squared_radius = ranking.gallery.dimensions if sphere.own_mean else 1
            self.unit *= squared_radius / queries.lengths
            weight = (1 if weight is None else weight) / gallery.lengths

        self.weight: np.ndarray | None = None
        if weight is not None:
            # A typical weight moves to the unit, so that keys stay in float32's range.
            typical = np.median(weight)
            self.unit *= typical
            weight = weight / typical
            self.weight = weight.astype(np.float32)

        self.bias: np.ndarray | None = None
        self.bias_slack: np.ndarray | None = None
        self.bias_shares: np.ndarray | None = None
        if ranking.bias is not None:
            self._set_bias(ranking.bias, weight)

    def _set_bias(self, bias: np.ndarray, weight: np.ndarray | None) -> None:
        """Express the bias in keys: divided by the weight and the unit that will multiply it.

        The least unit divides each row's bias, and each query's share makes up the difference.
        """
        self.bias_slack = self.frame.tolerance * np.abs(bias)
        least_unit = self.unit.min()
        divisor = least_unit if weight is None else least_unit * weight
        self.bias = ((bias - self.bias_slack) / divisor).astype(np.float32)
        shares = least_unit / self.unit
        if self.ranking.biased is not None:
            shares[~self.ranking.biased] = 0
        if (shares != 1).any():
            self.bias_shares = shares.astype(np.float32)[:, None]

    def of_tile(self, squared: np.ndarray, queries: slice, rows: slice) -> np.ndarray:
        """The keys for a tile of the frame's distances, which other rankings still need."""
        keys = squared
        scratch = None  # the first step makes a new array, and later ones write over it
        if self.sphere_factors is not None:
            left, right = self.sphere_factors
            keys = scratch = left[queries] @ right[:, rows]
            keys += squared
        if self.bias is not None:
            bias = self.bias[rows]
            if self.bias_shares is not None:
                bias = bias * self.bias_shares[queries]
            keys = scratch = np.add(keys, bias, out=scratch)
        if self.weight is not None:
            keys = np.multiply(keys, self.weight[rows], out=scratch)
        return keys

    def shortlist(self, queries: slice, keys: np.ndarray, rows: np.ndarray) -> Shortlist:
        """Turn some queries' smallest keys into bounds on the costs of their rows."""
        unit = self.unit[queries, None]
        slack = unit * (self.frame.query_slack[queries, None] + self.frame.gallery_slack[rows])
        if self.weight is not None:
            slack *= self.weight[rows]
        if self.bias_slack is not None:
            slack += self.bias_slack[rows]
        lower = keys * unit
        return Shortlist(rows, lower, upper=lower + 2 * slack)


class _Removed(NamedTuple):
    """What a `Sphere` normalization takes from each raw row x, on the way to a unit vector t.

    With z = x − origin, it takes the length r = ‖z‖. ZN first takes the component of x along the
    vector of ones, too. With e for those one or two numbers,

        ‖tᵢ − tⱼ‖² = (‖xᵢ − xⱼ‖² − ‖eᵢ − eⱼ‖²)/(rᵢ·rⱼ).

    So the sphere term is −‖eᵢ − eⱼ‖², rⱼ goes into the weight, and rᵢ into the unit.
    """

    lengths: np.ndarray  # (n,): r
    parts: np.ndarray  # (n, 2): e, in the frame's scale


def _removed_by_sphere(space: Space, frame: Float32Frame) -> _Removed:
    sphere = space.sphere
    assert sphere is not None
    count, dimensions = space.features.shape

    def parts_of(vectors: np.ndarray) -> np.ndarray:
        z = vectors.astype(np.float64) - sphere.origin
        own_means = z.mean(1, keepdims=True) if sphere.own_mean else np.zeros((len(z), 1))
        z -= own_means
        return np.column_stack([np.sqrt(np.vecdot(z, z)), own_means * dimensions**0.5])

    parts = np.concatenate([parts_of(space.features[b]) for b in row_blocks(count, dimensions)])
    lengths = parts[:, 0]
    space.take(np.argsort(lengths)[:8])  # refuses the shortest rows if they have no length to scale
    # Measured from the offset's own, a row's e is no longer than its y, so its slack covers e too.
    return _Removed(lengths, (parts - parts_of(frame.offset[None])) * frame.scale)


def _negated_distance_factors(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two thin float32 matrices whose product is −‖aᵢ − bⱼ‖²."""
    left = np.column_stack([-np.vecdot(a, a), np.ones(len(a)), 2 * a])
    right = np.vstack([np.ones(len(b)), -np.vecdot(b, b), b.T])
    return left.astype(np.float32, order="C"), right.astype(np.float32, order="C")
