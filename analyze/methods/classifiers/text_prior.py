from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from array_api_compat import array_namespace

from ..base import parameter
from ..batch import Batch
from ..equations import Array, class_probabilities, l2
from ..kinds import Rule, TextClassifier

# Distances are 1 − cosine, in units of their mean among the supports.
_FADING = 0.3  # of the regression's kernel, which is thus nearly linear
_LOCAL_FADING = 2  # of one support's say against a class that has only a name
_RIDGES = (0.1, 0.3, 1)  # no lower, as near copies among the supports would always ask for that
_LEAST_SPREAD = 1e-3
_INTERCEPT = 10  # the prior variance of a class's intercept, large enough to leave it free
_EXPLAINED_AWAY = 0.5  # how much of the names' verdict on the supports is taken for the names' bias
_MISLABELLED = 0.03  # the share of supports that may be, so that no single one discredits the names
_ROOTS_OF_TRUST = np.linspace(0, 1, 33)[1:]  # trust is from 0 to 2, in finer steps near 0


@dataclass(frozen=True)
class TextPrior(TextClassifier):
    """The class names, trusted as far as the supports bear them out, plus a kernel regression.

    1. The names' logits are scaled by the factor that best predicts the supports' labels. That
       needs no held-out label, as the names were never fitted to the supports.
    2. A kernel ridge regression learns the labels. Every class weighs the same in it, and each
       class's function is brought to one norm, so that a large class takes no more than its share.
    3. The same regression removes half of what the names say of the supports, which mends a name
       that attracts images of every class.
    """

    citation = "ours, after Bendou et al. 2025"
    takes_empty_ways = True

    weight: float = parameter(
        9.0, "The regression's weight beside the names' logits.", least=0, grid=(2, 4.5, 9, 18, 36)
    )
    ridge: float | None = parameter(
        None, "The regression's ridge.", above=0, unset="0.1, 0.3 or 1, by leaving supports out"
    )

    def learn(self, batch: Batch) -> Rule:
        if 0 in batch.shots:
            return self._with_empty_ways(batch)
        xp = batch.xp
        support, labels = batch.unit_supports(), xp.astype(batch.labels, xp.float64)
        names = batch.logit_scale * xp.astype(batch.text, xp.float64)
        names = names * _trust(batch, support @ names.mT)
        names = names - xp.mean(names, axis=1, keepdims=True)

        gaps = batch.support_gaps()
        rate = _FADING / _spread(gaps)
        targets = labels - 1 / batch.ways
        inverse = self._inverse(batch, xp.expm1(-rate * gaps) / _FADING + _INTERCEPT, targets)
        of_labels, of_names = inverse @ targets, inverse @ (support @ names.mT)

        norms = xp.sqrt(xp.sum(of_labels * targets, axis=1, keepdims=True))
        of_labels = of_labels * xp.mean(norms, axis=2, keepdims=True) / norms
        coefficients = self.weight * of_labels - _EXPLAINED_AWAY * of_names
        intercepts = batch.constant(_INTERCEPT * xp.sum(coefficients, axis=1, keepdims=True))
        coefficients = batch.constant(coefficients / _FADING)
        support, names, rate = map(batch.constant, (support, names, rate))

        def rule(query: Array) -> Array:
            query = l2(query)
            kernel = xp.expm1(rate * (query @ support.mT - 1))
            return query @ names.mT + kernel @ coefficients + intercepts

        return rule

    def _inverse(self, batch: Batch, kernel: Array, targets: Array) -> Array:
        """(kernel + ridge)⁻¹, for the ridge whose errors are least when each support is left out.

        A class's only support can't be left out. A larger class's supports each weigh less.
        """
        xp = batch.xp
        shots = np.repeat(batch.shots, batch.shots)
        diagonal = batch.constant(np.diag(shots / np.mean(batch.shots)))
        counted = batch.constant((shots > 1) / shots)
        if self.ridge or shots.max() == 1:
            return xp.linalg.inv(kernel + (self.ridge or _RIDGES[0]) * diagonal)
        best = least_error = None
        for ridge in _RIDGES:
            inverse = xp.linalg.inv(kernel + ridge * diagonal)
            misses = inverse @ targets / xp.linalg.diagonal(inverse)[..., None]
            error = xp.sum(misses**2 * counted[:, None], axis=(1, 2), keepdims=True)
            if least_error is None:
                best, least_error = inverse, error
            best = xp.where(error < least_error, inverse, best)
            least_error = xp.minimum(error, least_error)
        return best

    def _with_empty_ways(self, batch: Batch) -> Rule:
        """The rule for when some classes have only a name.

        A regression would give all queries to the classes with supports. So the names, corrected
        only close to each support, decide between those and the others. The regression then
        shares out what the classes with supports have won.
        """
        xp = batch.xp
        by_names = _names_corrected_locally(batch)
        filled = np.flatnonzero(batch.shots)
        if len(filled) < 2:
            return by_names
        shots = tuple(count for count in batch.shots if count)
        columns = batch.indices(filled)
        text = xp.take(batch.text, columns, axis=1)
        regression = self.learn(
            Batch(batch.support, batch.support, shots).with_text(text, batch.logit_scale)
        )

        def rule(query: Array) -> Array:
            scores, shares = by_names(query), regression(query)
            best = xp.max(xp.take(scores, columns, axis=2), axis=2, keepdims=True)
            scores[..., columns] = best + shares - xp.max(shares, axis=2, keepdims=True)
            return scores

        return rule


def _trust(batch: Batch, logits: Array) -> Array:
    """(episodes, 1, 1): the posterior mean of the logits' factor, from a flat prior on 0 to 2."""
    xp = batch.xp
    factors = 2 * _ROOTS_OF_TRUST**2
    evidence = []
    for factor, step in zip(factors.tolist(), _ROOTS_OF_TRUST.tolist(), strict=True):
        right = xp.sum(class_probabilities(factor * logits) * batch.labels, axis=2)
        likelihoods = (1 - _MISLABELLED) * right + _MISLABELLED / batch.ways
        evidence.append(xp.sum(xp.log(likelihoods), axis=1) + float(np.log(step)))
    posterior = class_probabilities(xp.stack(evidence, axis=1))
    return xp.sum(posterior * batch.constant(factors), axis=1)[:, None, None]


def _spread(gaps: Array) -> Array:
    """(episodes, 1, 1): the mean distance between supports."""
    xp = array_namespace(gaps)
    return xp.clip(xp.mean(gaps, axis=(1, 2), keepdims=True), _LEAST_SPREAD)


def _names_corrected_locally(batch: Batch) -> Rule:
    """The names' logits, with each support's class raised around it until it leads there by 1."""
    xp = batch.xp
    names = batch.logit_scale * batch.text
    if not batch.support_count:
        return lambda query: l2(query) @ names.mT
    support = l2(batch.support)
    logits = support @ names.mT
    raises = xp.max(logits, axis=2) - xp.sum(logits * batch.labels, axis=2) + 1
    rate = batch.constant(_LOCAL_FADING / _spread(batch.support_gaps()))

    def rule(query: Array) -> Array:
        query = l2(query)
        scores = query @ names.mT
        votes = raises[:, None] * xp.exp(rate * (query @ support.mT - 1))
        for way, (start, stop) in enumerate(pairwise(accumulate(batch.shots, initial=0))):
            if stop > start:
                scores[..., way] += xp.max(votes[..., start:stop], axis=2)
        return scores

    return rule
