"""From the scores of left-out examples to probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar

from ...data.features.featureset import row_blocks

_MOST_SCORES = 1 << 21  # that a temperature is fitted on; more would hardly change one number


def _gaps(scores: np.ndarray) -> np.ndarray:
    """Each score less its row's best.

    A user's classifier may rule a class in or out with an infinity, which becomes a number well
    beyond all the others.
    """
    is_finite = np.isfinite(scores)
    if not is_finite.all():
        low, high = scores[is_finite].min(initial=0), scores[is_finite].max(initial=0)
        scores = np.nan_to_num(scores, neginf=2 * low - high - 1, posinf=2 * high - low + 1)
    return scores - scores.max(1, keepdims=True)


def fit_temperature(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> float | None:
    """The T under which softmax(T·scores) makes the true classes likeliest (Guo et al. 2017)."""
    count, classes = scores.shape
    if not count or classes < 2:
        return None
    # Half a scene is spread over the classes, so a few right answers don't claim certainty.
    doubt = 0.5 / (weights.sum() + 1)
    some = next(row_blocks(count, classes, _MOST_SCORES))
    rows = np.sort(np.random.default_rng(0).permutation(count)[some])
    gaps, weights = _gaps(scores[rows]), weights[rows]
    scale = -gaps.mean() or 1.0  # so that one range of temperatures suits every classifier
    true_gaps = (1 - doubt) * gaps[np.arange(len(rows)), codes[rows]] + doubt * gaps.mean(1)

    def cross_entropy(log_t: float) -> float:
        temperature = np.exp(log_t) / scale
        normalizers = np.log(np.exp(temperature * gaps).sum(1))
        return float(weights @ (normalizers - temperature * true_gaps))

    best = minimize_scalar(cross_entropy, bounds=(-7, 9), method="bounded")
    return float(np.exp(best.x) / scale)


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """The softmax of each row of scores, times the temperature."""
    odds = np.exp(temperature * _gaps(scores))
    return odds / odds.sum(1, keepdims=True)
