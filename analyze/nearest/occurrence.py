"""Measures of hubness. `counts` is each point's k-occurrence, zeros included."""

import math

import numpy as np


def k_occurrence(neighbors: np.ndarray, rows: int | None = None) -> np.ndarray:
    """N_k: how often each point, or each of a gallery's `rows`, is among a query's k nearest."""
    return np.bincount(neighbors.ravel(), minlength=rows or len(neighbors))


def foreign_occurrence(neighbors: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The part of N_k that comes from points of other classes."""
    return np.bincount(neighbors[codes[neighbors] != codes[:, None]], minlength=len(neighbors))


def skewness(counts: np.ndarray) -> float:
    """Eq. 18 of Fei et al., with population moments. Undefined when all counts are equal."""
    spread = counts.std()
    return float(np.mean((counts - counts.mean()) ** 3) / spread**3) if spread else math.nan


def robin_hood(counts: np.ndarray) -> float:
    """The share of occurrences that would have to move to make all counts equal."""
    return float(np.abs(counts - counts.mean()).sum() / (2 * counts.sum()))


def gini(counts: np.ndarray) -> float:
    """Gini's index, Σᵢ Σⱼ |Nᵢ − Nⱼ|/(2n·ΣN), computed from the sorted counts."""
    n = len(counts)
    return float((2 * np.arange(n) - n + 1) @ np.sort(counts) / (n * counts.sum()))


def atkinson(counts: np.ndarray) -> float:
    """Atkinson's index of inequality, with ε = ½."""
    return float(1 - np.sqrt(counts).mean() ** 2 / counts.mean())


def summary(counts: np.ndarray, k: int) -> dict[str, float]:
    """All the measures, by the names of their columns. A hub is a point with N_k ≥ 2k."""
    return {
        "skewness": skewness(counts),
        "robin_hood": robin_hood(counts),
        "gini": gini(counts),
        "atkinson": atkinson(counts),
        "antihub_occurrence": float(np.mean(counts == 0)),
        "hub_occurrence": float(counts[counts >= 2 * k].sum() / counts.sum()),
        "groupie_ratio": float(counts.max() / counts.sum()),
    }


def cosine_spread(cosines: np.ndarray) -> dict[str, float]:
    """The mean and deviation of the rows' cosines with their mean, leaving out any that are NaN."""
    known = cosines[np.isfinite(cosines)]
    if len(known) == 0:
        return {"cosine_mean": math.nan, "cosine_std": math.nan}
    return {"cosine_mean": float(known.mean()), "cosine_std": float(known.std())}


def top_prototype_share(counts: np.ndarray) -> float:
    """The mean share of an episode's queries that its busiest prototype takes; 1/ways is even."""
    return float(counts.max(1).sum() / counts.sum())
