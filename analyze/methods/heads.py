"""How a meta-trained model's head normalizes and scores, in training and in evaluation."""

import math

from array_api_compat import array_namespace

from ...common.errors import InputError, listed
from ...data.features.featureset import Head
from . import equations
from .equations import Array

# The rules and normalizations that a stored head may name, each with the fields that it reads.
_RULE_FIELDS = {"centroid": [], "imp": ["sigma", "alpha"], "sen": ["epsilon"]}
_NORM_FIELDS = {"none": [], "l2": [], "zn": ["weight", "bias"], "cs_l2": []}
_CENTROID_METHODS = ("protonet", "iept", "ring")  # their stored heads name no rule


def rule_of(head: Head) -> str:
    """The name of a head's scoring rule. A head that can't be scored is refused."""
    rule = head.rule or head.method
    if rule in _CENTROID_METHODS:
        rule = "centroid"
    _require_known(head, "method", rule, _RULE_FIELDS)
    _require_known(head, "normalization", head.norm, _NORM_FIELDS)
    return rule


def _require_known(head: Head, what: str, name: str, known: dict[str, list[str]]) -> None:
    if name not in known:
        raise InputError(
            f"Its head has the {what} '{name}', and this hubless can score only "
            f"{listed(known)}. Upgrade hubless, or choose a --norm other than `trained`."
        )
    if missing := [key for key in known[name] if getattr(head, key) is None]:
        raise InputError(f"Its {name} head lacks {listed(missing)}. Extract it again.")


def acts_on_rows(head: Head) -> bool:
    """Whether `head_normalize` changes anything."""
    return head.norm in ("l2", "zn")


def centres_on_supports(head: Head) -> bool:
    """Whether its normalization depends on the episode, and so is left to `head_scores`."""
    return head.norm == "cs_l2"


def head_normalize(head: Head, x: Array) -> Array:
    """The part of a meta-trained head that acts on each vector alone."""
    rule_of(head)
    if head.norm == "l2":
        return _at_zn_length(equations.l2(x))
    if head.norm == "zn":
        xp = array_namespace(x)
        views = xp.reshape(x, (*x.shape[:-1], head.views if head.per_view else 1, -1))
        z_scores = equations.zn(views, equations.TRAINING_EPSILON)
        return xp.reshape(z_scores, x.shape) * head.weight + head.bias
    return x


def head_scores(head: Head, support: Array, query: Array, sen_epsilon: Array = None) -> Array:
    """A meta-trained model's logits, from features that have passed `head_normalize`.

    `sen_epsilon` (M, ways) replaces a SEN head's own ε, as it differs by class in training.
    """
    rule = rule_of(head)
    if centres_on_supports(head):
        support, query = map(_at_zn_length, equations.cs_l2(support, query))
    if rule == "imp":
        assert head.alpha is not None
        return equations.imp_scores(support, query, head.sigma, head.alpha)
    if rule == "sen":
        epsilon = head.epsilon if sen_epsilon is None else sen_epsilon
        return equations.sen_scores(support, query, epsilon) / head.temperature
    return equations.centroid_scores(support, query, head.temperature)


def _at_zn_length(unit_vectors: Array) -> Array:
    """Scale unit vectors to ZN's length, √D, so that one grid of temperatures serves all."""
    return unit_vectors * math.sqrt(unit_vectors.shape[-1])
