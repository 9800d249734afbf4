"""From the scores of left-out examples to probabilities, and to a bar for `unknown`."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def _gaps(scores: np.ndarray) -> np.ndarray:
    """Each score less its row's best.

    A user's classifier may rule a class in or out with an infinity, which becomes a number well
    beyond all the others.
    """
    finite = scores[np.isfinite(scores)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    scores = np.nan_to_num(scores, neginf=2 * low - high - 1, posinf=2 * high - low + 1)
    return scores - scores.max(1, keepdims=True)


def fit_temperature(scores: np.ndarray, codes: np.ndarray) -> float | None:
    """The T under which softmax(T·scores) makes the true classes likeliest (Guo et al. 2017)."""
    count, classes = scores.shape
    if not count:
        return None
    gaps = _gaps(scores)
    scale = -gaps.mean() or 1.0  # so that one range of temperatures suits every classifier
    # Half an example is spread over the classes, so a few right answers don't claim certainty.
    doubt = 0.5 / (count + 1)
    targets = np.full(scores.shape, doubt / classes)
    targets[np.arange(count), codes] += 1 - doubt

    def loss(log_t: float) -> float:
        return -float((targets * log_softmax(np.exp(log_t) / scale * gaps, axis=1)).sum())

    best = minimize_scalar(loss, bounds=(-7, 9), method="bounded")
    return float(np.exp(best.x) / scale)


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """The softmax of each row of scores, times the temperature."""
    return np.exp(log_softmax(temperature * _gaps(scores), axis=1))


def unknown_below(resemblances: np.ndarray, false_alarms: float) -> tuple[float, float]:
    """The resemblance under which that share of the classes' own photos fall, and the true share.

    A further photo falls below the i-th lowest of n with probability i/(n + 1), so n examples
    can't vouch for a share under 1/(n + 1).
    """
    if not false_alarms:
        return -np.inf, 0.0
    bar = np.quantile(resemblances, false_alarms, method="weibull")
    return float(bar), max(false_alarms, 1 / (len(resemblances) + 1))
