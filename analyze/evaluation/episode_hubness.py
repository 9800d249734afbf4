"""Hubness among an episode's own supports and queries, as Trosten et al. 2023 report it."""

import numpy as np

from ...data.features.featureset import row_blocks
from ..methods.devices import on_host
from ..methods.pipeline import Pipeline
from ..methods.span import centred_points
from ..results.intervals import normal_interval
from ..tasks.sampling import Episodes
from .scoring import in_blocks

K, EPISODES = 5, 300
_MOST_PAIRS = 1 << 24  # of points in all, so that large episodes are fewer


def episode_hubness(normalization: Pipeline, episodes: Episodes) -> dict[str, float]:
    """Means over the first episodes, with intervals. Nothing for tiny or huge episodes."""
    ways, shots, _ = episodes.protocol
    points = ways * shots + episodes.asked
    count = min(len(episodes), EPISODES, _MOST_PAIRS // points**2)
    if not count or points <= K + 1:
        return {}

    def occurrences(block: slice) -> np.ndarray:
        support, query, _ = episodes.part(block)
        rows = support.reshape(len(query), -1)
        batch = normalization.batch(rows, query, (shots,) * ways, in_float32=True)
        return k_occurrences(on_host(centred_points(batch.support, batch.query)))

    width = 2 * points * (points + normalization.space.features.shape[1])
    found = in_blocks(occurrences, normalization, width, 0, count, "Hubness in episodes")
    summary = {}
    for name, values in measures(np.concatenate(list(found))).items():
        if len(values):
            summary[name] = float(values.mean())
        if len(values) > 1:
            summary[f"{name}_ci95"] = normal_interval(values)
    return summary | {"episodes": count}


def k_occurrences(points: np.ndarray) -> np.ndarray:
    """(episodes, n): among how many others' K nearest each point is. All that tie count."""
    gaps, own = points @ points.mT, np.arange(points.shape[1])
    np.subtract(gaps[:, own, own][:, None] / 2, gaps, out=gaps)  # ‖x − y‖²/2, less x's own term
    gaps[:, own, own] = np.inf
    # In blocks, as partitioning copies.
    blocks = (gaps[:, rows] for rows in row_blocks(len(own), gaps[:, 0].size, 1 << 20))
    return np.sum([(b <= np.partition(b, K - 1)[..., K - 1, None]).sum(1) for b in blocks], axis=0)


def measures(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Those of `numerics.occurrence`, for each episode where they are defined."""
    gaps, totals = counts - counts.mean(1, keepdims=True), counts.sum(1)
    uneven = gaps[gaps.any(1)]
    squares = uneven * uneven
    return {
        "skewness": (squares * uneven).mean(1) / squares.mean(1) ** 1.5,
        "hub_occurrence": (counts * (counts >= 2 * K)).sum(1) / totals,
        "antihub_occurrence": (counts == 0).mean(1),
        "robin_hood": np.abs(gaps).sum(1) / (2 * totals),
    }
