"""How a meta-trained model's head normalizes and scores, in training and in evaluation."""

import math
from collections.abc import Callable

from array_api_compat import array_namespace

from ...common.errors import InputError, listed
from ...data.features.featureset import Head
from . import equations
from .equations import Array


def _l2(head: Head, x: Array) -> Array:
    # ZN's length, so that one grid of temperatures serves all.
    return equations.l2(x) * math.sqrt(x.shape[-1])


def _zn(head: Head, x: Array) -> Array:
    xp = array_namespace(x)
    views = xp.reshape(x, (*x.shape[:-1], head.views if head.per_view else 1, -1))
    scores = equations.zn(views, equations.TRAINING_EPSILON)
    return xp.reshape(scores, x.shape) * head.weight + head.bias


def _centroid(head: Head, support: Array, query: Array, epsilon: Array) -> Array:
    return equations.centroid_scores(support, query, head.temperature)


def _imp(head: Head, support: Array, query: Array, epsilon: Array) -> Array:
    assert head.alpha is not None
    return equations.imp_scores(support, query, head.sigma, head.alpha)


def _sen(head: Head, support: Array, query: Array, epsilon: Array) -> Array:
    epsilon = head.epsilon if epsilon is None else epsilon
    return equations.sen_scores(support, query, epsilon) / head.temperature


# These names are the stored format's. Each comes with the fields that a head needs for it.
_NORMS: dict[str, tuple[Callable[..., Array] | None, tuple[str, ...]]] = {
    "none": (None, ()),
    "l2": (_l2, ()),
    "zn": (_zn, ("weight", "bias")),
    "cs_l2": (None, ()),
}
_RULES: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    "centroid": (_centroid, ()),
    "imp": (_imp, ("sigma", "alpha")),
    "sen": (_sen, ("epsilon",)),
}
_CENTROID_METHODS = ("protonet", "iept", "ring")  # their heads don't name a rule


def rule_of(head: Head) -> str:
    """The scoring rule of a head, which is checked to be one that can be scored."""
    rule = getattr(head, "rule", None) or head.method
    rule = "centroid" if rule in _CENTROID_METHODS else rule
    for what, name, table in (("method", rule, _RULES), ("normalization", head.norm, _NORMS)):
        if name not in table:
            raise InputError(
                f"Its head has the {what} '{name}', and this hubless can score only "
                f"{listed(table)}. Upgrade hubless, or choose a --norm other than `trained`."
            )
        if missing := [key for key in table[name][1] if getattr(head, key) is None]:
            raise InputError(f"Its {name} head lacks {listed(missing)}. Extract it again.")
    return rule


def acts_on_rows(head: Head) -> bool:
    return _NORMS[head.norm][0] is not None


def centres_on_supports(head: Head) -> bool:
    return head.norm == "cs_l2"


def head_normalize(head: Head, x: Array) -> Array:
    """The part of a meta-trained head that acts on each vector alone."""
    rule_of(head)
    normalize = _NORMS[head.norm][0]
    return normalize(head, x) if normalize else x


def head_scores(head: Head, support: Array, query: Array, sen_epsilon: Array = None) -> Array:
    """A meta-trained model's logits, from features that have passed `head_normalize`."""
    if centres_on_supports(head):
        support, query = (x * math.sqrt(x.shape[-1]) for x in equations.cs_l2(support, query))
    return _RULES[rule_of(head)][0](head, support, query, sen_epsilon)
