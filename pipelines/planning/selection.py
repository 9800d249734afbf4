"""The part of a plan that `--only` asks for, in the order in which it is run."""

import fnmatch

from ...common.errors import unknown
from .steps import PlannedStep


def with_ancestors(steps: dict[str, PlannedStep], names: set[str]) -> set[str]:
    parents = {parent for name in names for parent in steps[name].parents}
    return names | with_ancestors(steps, parents) if parents else names


def select(steps: dict[str, PlannedStep], patterns: list[str]) -> list[PlannedStep]:
    """The steps that match and what they need, with the cheapest tables first."""
    tags = {tag for step in steps.values() for tag in step.tags}
    wanted = set() if patterns else set(steps)
    for pattern in patterns:
        shapes = (pattern.lower(), f"{pattern.lower().rstrip('/')}/*")
        matches = {
            name
            for name, step in steps.items()
            for text in (name, *step.tags)
            if any(fnmatch.fnmatchcase(text.lower(), shape) for shape in shapes)
        }
        if not matches:
            models = dict.fromkeys(name.rpartition("/")[0] for name in steps)
            raise unknown("--only pattern", pattern, [*sorted(tags), *models])
        wanted |= with_ancestors(steps, matches)
    urgency = dict.fromkeys(steps, float("inf"))
    for tag in tags:
        needed = with_ancestors(steps, {name for name in steps if tag in steps[name].tags})
        cost = sum(steps[name].cost for name in sorted(needed))
        urgency |= {name: min(urgency[name], cost) for name in needed}
    # A parent is at least as urgent as its child, and was added before it.
    return [
        steps[name] for name in sorted((n for n in steps if n in wanted), key=urgency.__getitem__)
    ]
