"""Classifiers: pure functions of a batch of episodes, which never see the query labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.errors import InputError, log
from ..data.features.featureset import Head, row_blocks
from .arguments import Choice, call_own, choices
from .episodes.sampling import Episodes, random_bits
from .methods import equations
from .norms import Space, agree


@dataclass(frozen=True)
class Classifier:
    name: str
    scores: Callable[[np.ndarray, np.ndarray], np.ndarray]
    description: str = ""
    transductive: bool = False
    prototypes_only: bool = True  # it reads only each class's mean, so shots may be unequal
    own: bool = False

    @property
    def is_nearest_centroid(self) -> bool:
        return self.scores is equations.centroid_scores


CLASSIFIERS = {
    "centroid": Classifier(
        "centroid", equations.centroid_scores, "the nearest class mean, as in both papers"
    ),
    "cosine": Classifier("cosine", equations.cosine_scores, "the class mean of highest cosine"),
}


def classifier_choices(value: Any) -> list[Choice]:
    return choices("classifier", value, CLASSIFIERS)


def make_classifier(choice: Choice) -> Classifier:
    if choice.kind:
        return replace(CLASSIFIERS[choice.kind], name=choice.name)
    function = choice.function()

    def scores(support: np.ndarray, query: np.ndarray) -> np.ndarray:
        result = call_own(choice.name, function, support.copy(), query.copy())
        if result.shape != (expected := (*query.shape[:2], support.shape[1])):
            raise InputError(
                f"Your classifier {choice.name} returned shape {result.shape}. Return scores of "
                f"shape (episodes, M, ways), here {expected}."
            )
        return result

    return Classifier(choice.name, scores, prototypes_only=False, own=True)


def head_classifier(head: Head) -> Classifier:
    if head.method not in ("imp", "sen"):
        return CLASSIFIERS["centroid"]  # a temperature changes no prediction
    return Classifier(
        head.method,
        lambda support, query: equations.head_scores(head, support, query),
        prototypes_only=head.method == "sen",
    )


def episode_scores(
    space: Space, classifier: Classifier, support_rows: np.ndarray, query_rows: np.ndarray
) -> np.ndarray:
    """In float64, for support rows (episodes, ways, shots) and query rows (episodes, M)."""
    support, query = space.take(support_rows), space.take(query_rows)
    with np.errstate(all="ignore"):
        if space.per_episode:
            support, query = equations.cs_l2(support, query)
            for rows, vectors in ((support_rows, support), (query_rows, query)):
                if np.isnan(vectors[..., 0]).any():
                    space.refuse(rows[np.isnan(vectors[..., 0])])
        return _checked(classifier, classifier.scores(support, query))


def _checked(classifier: Classifier, scores: np.ndarray) -> np.ndarray:
    if np.isnan(scores).any():
        raise InputError(
            f"The classifier {classifier.name} gave NaN scores, as a cosine does for a vector of "
            "zeros. Remove such rows, or choose another --classifier."
        )
    return scores


def reference_predictions(space: Space, classifier: Classifier, episodes: Episodes) -> np.ndarray:
    """(episodes, M) ways. A tie goes to the first way, whose class was drawn at random."""
    queries = episodes.query.reshape(len(episodes), -1)
    predictions = np.empty(queries.shape, np.int32)
    bits = random_bits(0)
    for block in row_blocks(
        len(episodes), episodes.rows[0].size * space.features.shape[1], 1 << 19
    ):
        rows = queries[block]
        # Queries lie in class order, which would give their labels away to the user's function.
        keys = bits.random_raw(rows.shape) if classifier.own else np.zeros(rows.shape, bool)
        order = np.argsort(keys, axis=1, kind="stable")
        rows = np.take_along_axis(rows, order, 1)
        scores = episode_scores(space, classifier, episodes.support[block], rows)
        np.put_along_axis(predictions[block], order, scores.argmax(-1), 1)
    return predictions


def is_transductive(space: Space, classifier: Classifier, episodes: Episodes) -> bool:
    """Whether the user's function scores a query differently without the other queries."""
    if not classifier.own:
        return classifier.transductive
    support, query = episodes.support[:1], episodes.query[:1].reshape(1, -1)
    half = query.shape[1] // 2
    whole = episode_scores(space, classifier, support, query)
    try:
        same = agree(episode_scores(space, classifier, support, query[:, :half]), whole[:, :half])
    except InputError:  # it relies on the number of queries
        same = False
    if not same:
        log.warning(f"{classifier.name} looks at the other queries: marked transductive.")
    return not same


def single_problem_scores(
    space: Space, classifier: Classifier, support: np.ndarray, codes: np.ndarray, query: np.ndarray
) -> np.ndarray:
    """(M, classes) for one problem whose classes, `codes`, may have unequal numbers of supports."""
    piles = [support[codes == code] for code in range(codes.max() + 1)]
    if not classifier.prototypes_only:
        if len(set(map(len, piles))) > 1:
            raise InputError(
                f"The classifier {classifier.name} needs as many supports in each class. Even "
                "them out, or use --classifier centroid with a frozen --norm."
            )
        return episode_scores(space, classifier, np.array([piles]), query[None])[0]
    if space.per_episode:
        mean = space.take(support).mean(0)
        space = replace(space, normalize=lambda x: equations.cl2n(x, mean))
    # Each class's prototype stands in as its one support.
    centres = np.stack([equations.prototypes(space.take(rows)) for rows in piles])[None, :, None]
    with np.errstate(all="ignore"):
        scores = [
            classifier.scores(centres, space.take(query[block])[None])[0]
            for block in row_blocks(len(query), centres.shape[-1])
        ]
    return _checked(classifier, np.concatenate(scores))
