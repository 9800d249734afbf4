"""The part of a plan that `--only` asks for, in the order in which it is run."""

import math
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ...common.errors import unknown
from .steps import PlannedStep


def select(steps: dict[str, PlannedStep], patterns: list[str]) -> list[PlannedStep]:
    """The steps that match a pattern and those that they need, or without patterns all steps.

    Those of the cheapest tag come first, so that a paper's first table is there soonest.
    """
    wanted = set(steps)
    if patterns:
        matches = [name for pattern in patterns for name in _matching(steps, pattern)]
        wanted = _with_ancestors(steps, matches)
    cost = _cost_of_cheapest_tag(steps)
    chosen = [step for step in steps.values() if step.name in wanted]
    # A parent still comes before its child: it did before, and it serves all of the child's tags.
    return sorted(chosen, key=lambda step: cost[step.name])


def _matching(steps: dict[str, PlannedStep], pattern: str) -> list[str]:
    """The steps whose name, folder or tag the pattern matches, in any letter case."""
    whole = pattern.lower()
    below = whole.rstrip("/") + "/*"
    matches = []
    for step in steps.values():
        texts = [text.lower() for text in (step.name, *step.tags)]
        if any(fnmatchcase(text, whole) or fnmatchcase(text, below) for text in texts):
            matches.append(step.name)
    if not matches:
        models = dict.fromkeys(step.model for step in steps.values())
        raise unknown("--only pattern", pattern, [*_tags(steps), *models])
    return matches


def _cost_of_cheapest_tag(steps: dict[str, PlannedStep]) -> dict[str, float]:
    """For each step, what it costs to finish the cheapest of the tags that need it."""
    cheapest = dict.fromkeys(steps, math.inf)
    for tag in _tags(steps):
        needed = _with_ancestors(steps, (s.name for s in steps.values() if tag in s.tags))
        cost = math.fsum(steps[name].cost for name in needed)
        for name in needed:
            cheapest[name] = min(cheapest[name], cost)
    return cheapest


def _tags(steps: dict[str, PlannedStep]) -> list[str]:
    return sorted({tag for step in steps.values() for tag in step.tags})


def _with_ancestors(steps: dict[str, PlannedStep], names: Iterable[str]) -> set[str]:
    found = set(names)
    parents = {parent for name in found for parent in steps[name].parents}
    return found | _with_ancestors(steps, parents) if parents else found
