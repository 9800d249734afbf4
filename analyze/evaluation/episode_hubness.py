"""Hubness among an episode's own supports and queries, as Trosten et al. 2023 report it."""

import numpy as np

from ...data.features.featureset import row_blocks
from ..methods.devices import on_host
from ..methods.pipeline import Pipeline
from ..methods.span import centred_points
from ..results.intervals import student_interval
from ..scoring import in_batches
from ..tasks.episodes import Episodes

K = 5
EPISODES = 300
_MOST_PAIRS = 1 << 24  # of points, over all episodes, so that fewer large episodes are measured


def episode_hubness(normalization: Pipeline, episodes: Episodes) -> dict[str, float]:
    """Each measure's mean over the first episodes, with its interval.

    It is empty where an episode has too few points for K neighbours, or too many to compare.
    """
    points = episodes.shape.supports + episodes.shape.queries
    count = min(len(episodes), EPISODES, _MOST_PAIRS // points**2)
    if count == 0 or points <= K + 1:
        return {}

    def count_occurrences(numbers: range) -> np.ndarray:
        batch = normalization.batch(episodes.tasks(numbers), in_float32=True)
        return k_occurrences(on_host(centred_points(batch.support, batch.query)))

    width = 2 * points * (points + normalization.space.features.shape[1])
    counts = in_batches(
        count_occurrences, range(count), normalization, width, "Hubness in episodes"
    )
    summary = {}
    for name, values in measures(np.concatenate(list(counts))).items():
        if len(values) > 0:
            summary[name] = float(values.mean())
        if len(values) > 1:
            summary[f"{name}_ci95"] = student_interval(values)
    return summary | {"episodes": count}


def k_occurrences(points: np.ndarray) -> np.ndarray:
    """Among how many others' K nearest each point is, as (episodes, points). All that tie count."""
    episodes, count, _ = points.shape
    diagonal = np.arange(count)
    # For a point x, ‖y‖²/2 − x·y orders the others y as their distance does.
    distances = points @ points.mT
    np.subtract(distances[:, diagonal, diagonal][:, None] / 2, distances, out=distances)
    distances[:, diagonal, diagonal] = np.inf
    occurrences = np.zeros((episodes, count), np.int64)
    for rows in row_blocks(count, episodes * count, 1 << 20):  # in blocks, as partitioning copies
        kth_nearest = np.partition(distances[:, rows], K - 1)[..., K - 1, None]
        occurrences += (distances[:, rows] <= kth_nearest).sum(1)
    return occurrences


def measures(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The measures of `nearest.occurrence` for each episode in which they are defined."""
    totals = counts.sum(1)
    deviations = counts - counts.mean(1, keepdims=True)
    uneven = deviations[deviations.any(1)]  # equal counts have no skewness
    squares = uneven * uneven
    return {
        "skewness": (squares * uneven).mean(1) / squares.mean(1) ** 1.5,
        "hub_occurrence": (counts * (counts >= 2 * K)).sum(1) / totals,
        "antihub_occurrence": (counts == 0).mean(1),
        "robin_hood": np.abs(deviations).sum(1) / (2 * totals),
    }
