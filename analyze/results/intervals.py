"""95 % confidence intervals of a mean, as their half-widths."""

import math

import numpy as np


def normal_interval(values: np.ndarray) -> float:
    """The papers' 1.96·s/√n, with the population deviation. One value has no interval."""
    return 1.96 * float(np.std(values)) / math.sqrt(len(values)) if len(values) > 1 else math.nan


def student_interval(values: np.ndarray) -> float:
    """For few values, such as training seeds or episodes that share no image."""
    from scipy.special import stdtrit

    count = len(values)
    if count < 2:
        return math.nan
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(count)


def welch_interval(a: np.ndarray, b: np.ndarray) -> float:
    """For the difference between the means of two independent groups of at least two."""
    from scipy.special import stdtrit

    counts = np.array([len(a), len(b)])
    variances = np.array([a.var(ddof=1), b.var(ddof=1)]) / counts
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
