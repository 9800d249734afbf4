"""Which photos are most worth labelling next.

Each pick is the photo that is like the most uncertain photos that no example or earlier pick is
like yet. The least sure photos alone would be much alike, and are often mere oddities.
"""

import numpy as np

from .likeness import closest, unit

_MOST_CANDIDATES = 3000  # as the cost grows with their square; at least twice the picks, though
_STEEPNESS = 3  # the least sure photo weighs e³ times as much as the surest


def suggestions(
    queries: np.ndarray,
    rows: np.ndarray,
    examples: np.ndarray,
    margins: np.ndarray | None,
    count: int,
) -> np.ndarray:
    """`count` of these `rows` of the queries, the best first. Without `margins`, they cover all."""
    weights = np.ones(len(rows))
    if margins is not None:
        weights = np.exp(-_STEEPNESS * margins[rows].argsort().argsort() / len(rows))
    most = max(_MOST_CANDIDATES, 2 * count)
    if len(rows) > most:  # a sample that is drawn by weight needs no weights of its own
        rows = np.random.default_rng(0).choice(rows, most, replace=False, p=weights / weights.sum())
        weights = np.ones(most)

    points, known = unit(queries[rows]), unit(examples)
    origin = (points.sum(0) + known.sum(0)) / (len(points) + len(known))
    points, known = unit(points - origin), unit(known - origin)
    covered = np.zeros(len(points))
    if len(known):
        covered = _likeness(np.vecdot(points, known[closest(known, points)[:, 0]]))
    single = points.astype(np.float32)
    return rows[_greedy_cover(_likeness(single @ single.T), covered, weights, count)]


def _likeness(cosines: np.ndarray) -> np.ndarray:
    return np.maximum(cosines, 0) ** 2


def _greedy_cover(
    likeness: np.ndarray, covered: np.ndarray, weights: np.ndarray, count: int
) -> list[int]:
    """Pick, time after time, the row that adds most to the weighted sum of what is `covered`."""
    picks: list[int] = []
    # A gain can only fall, so one from an earlier round is a bound, and few need working out again.
    gains = np.full(len(likeness), np.inf)
    for _ in range(min(count, len(likeness))):
        is_current = np.zeros(len(gains), bool)
        while not is_current[best := int(gains.argmax())]:
            gains[best] = np.maximum(likeness[best] - covered, 0) @ weights
            is_current[best] = True
        picks.append(best)
        gains[best] = -np.inf
        covered = np.maximum(covered, likeness[best])
    return picks
