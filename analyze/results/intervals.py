"""95 % confidence intervals of a mean, as their half-widths."""

import math

import numpy as np


def student_interval(values: np.ndarray) -> float:
    """Student's t·s/√n. The papers' 1.96·s/√n is too narrow for few values. One has no interval."""
    from scipy.special import stdtrit  # SciPy is slow to import, and most commands need none

    count = len(values)
    if count < 2:
        return math.nan
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(count)


def welch_interval(a: np.ndarray, b: np.ndarray) -> float:
    """Welch's interval, for the difference between the means of two independent groups."""
    from scipy.stats import ttest_ind

    if np.ptp(a) == 0 and np.ptp(b) == 0:  # it has no degrees of freedom then
        return 0.0
    low, high = ttest_ind(a, b, equal_var=False).confidence_interval(0.95)
    return float(high - low) / 2
