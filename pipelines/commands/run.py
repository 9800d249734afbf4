"""`hubless run`."""

import sys
from typing import TYPE_CHECKING

from ...common.errors import listed
from ..recipes.options import RunOptions
from .flags import with_flags

if TYPE_CHECKING:
    from ..execution.runner import FailedStep


@with_flags(RunOptions)
def command(options: RunOptions) -> None:
    from ..execution.recipe_run import run_recipe

    failures = run_recipe(options)
    if failures:
        _print_failures(failures)
        # The status is 2 only if every failure was a mistake in the input.
        raise SystemExit(min(failure.fault.status for failure in failures))


def _print_failures(failures: "list[FailedStep]") -> None:
    """Print each message once, with the steps that it is of."""
    for message in dict.fromkeys(failure.fault.message for failure in failures):
        alike = [failure for failure in failures if failure.fault.message == message]
        noun = "steps" if len(alike) > 1 else "step"
        names = listed(failure.name for failure in alike)
        print(f"Error: the {noun} {names} failed. {message} Log: {alike[0].log}", file=sys.stderr)
