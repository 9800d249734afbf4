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
