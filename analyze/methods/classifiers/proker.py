import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
from array_api_compat import is_numpy_array

from ..base import parameter
from ..batch import Batch, Shots, typical_shots
from ..equations import Array, l2
from ..kinds import Rules, SharedWorkClassifier

# The authors' β and λ for each number of shots, which they found on ImageNet.
_FIXED = {1: (3.0, 0.05), 2: (2.6, 0.05), 4: (1.5, 0.05), 8: (1.66, 0.07), 16: (1.7, 0.1)}
_RIDGES_AT_ONCE = 10  # as one wide product is quicker than several narrow ones
_LAPACK_BLOCK = 64  # the columns that LAPACK works on at a time, given the room


@dataclass(frozen=True)
class Proker(SharedWorkClassifier):
    """The cosines with the class names, corrected by a kernel regression on the supports.

    With k(a, b) = exp(−β·(1 − a·b)), the scores are q·Tᵀ + k(q, X)·(I + k(X, X)/λ)⁻¹·(Y − X·Tᵀ).
    Those coefficients are λ times a textbook ridge's, so λ also weighs the correction.
    """

    citation = "Bendou et al. 2025"

    beta: float = parameter(
        None,
        "How fast the kernel fades.",
        above=0,
        grid=(0.5, 1, 1.5, 2, 3, 5, 8),
        unset="the authors' value for this many shots",
    )
    lam: float = parameter(
        None,
        "The ridge, and the weight of the correction.",
        above=0,
        grid=(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1),
        unset="the authors' value for this many shots",
    )

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        nearest = min(_FIXED, key=lambda count: abs(math.log(count / typical_shots(shots))))
        beta, lam = _FIXED[nearest]
        return replace(self, beta=self.beta or beta, lam=self.lam or lam)

    @classmethod
    def learn_each(cls, variants: Sequence[Self], batch: Batch) -> Rules:
        xp = batch.xp
        support = batch.unit_supports()
        gaps = batch.support_gaps()
        errors = batch.labels - support @ xp.astype(batch.text, xp.float64).mT
        corrections = []  # each β, with the coefficients for each of its λ
        for beta, alike in groupby(variants, lambda variant: variant.beta):
            ridges = [variant.lam for variant in alike]
            corrections.append((beta, _coefficients(batch, xp.exp(-beta * gaps), errors, ridges)))
        support = batch.constant(support)

        def rules(query: Array) -> Iterator[Array]:
            query = l2(query)
            cosines = query @ batch.text.mT
            gaps = query @ support.mT - 1
            for beta, coefficients in corrections:
                kernel = xp.exp(beta * gaps)
                width = _RIDGES_AT_ONCE * batch.ways
                for start in range(0, coefficients.shape[-1], width):
                    side_by_side = kernel @ coefficients[..., start : start + width]
                    for first in range(0, side_by_side.shape[-1], batch.ways):
                        yield cosines + side_by_side[..., first : first + batch.ways]

        return rules


def _coefficients(batch: Batch, gram: Array, errors: Array, ridges: list[float]) -> Array:
    """(I + G/λ)⁻¹·errors for each λ, side by side. One decomposition of G serves any number."""
    xp = batch.xp
    if len(ridges) == 1 or not is_numpy_array(gram):
        identity = batch.constant(np.eye(batch.support_count))
        solved = [xp.linalg.solve(identity + gram / lam, errors) for lam in ridges]
        return batch.constant(xp.concat(solved, axis=-1))
    episodes = zip(batch.constant(gram), batch.constant(errors), strict=True)
    return np.stack([_solved_for_each(matrix, targets, ridges) for matrix, targets in episodes])


def _solved_for_each(gram: np.ndarray, errors: np.ndarray, ridges: list[float]) -> np.ndarray:
    """Solve one episode's systems in the basis Q in which G is tridiagonal, and each is trivial.

    Finding that basis takes a third of the time of a full eigendecomposition.
    """
    from scipy.linalg import get_lapack_funcs, solve_banded

    tridiagonalize, reflect = get_lapack_funcs(("sytrd", "ormqr"), (gram,))
    room = _LAPACK_BLOCK * (len(gram) + len(ridges) * errors.shape[1] + _LAPACK_BLOCK)
    reflections, diagonal, beside, scales, _ = tridiagonalize(gram.T, lower=True, lwork=room)

    def rotated(columns: np.ndarray, direction: str) -> np.ndarray:
        """Q·columns for "N", and Qᵀ·columns for "T". Q leaves the first row as it is."""
        rest, _, _ = reflect("L", direction, reflections[1:, :-1], scales, columns[1:], room)
        return np.vstack([columns[:1], rest])

    targets = rotated(errors, "T")
    bands = np.stack([np.pad(beside, (1, 0)), diagonal, np.pad(beside, (0, 1))])
    identity = np.array([[0], [1], [0]], gram.dtype)
    solved = [solve_banded((1, 1), identity + bands / lam, targets) for lam in ridges]
    return rotated(np.hstack(solved), "N")
