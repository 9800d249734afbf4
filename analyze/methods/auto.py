"""`auto`, which stands in the registries for a method that is still to be chosen."""

from dataclasses import dataclass

from .base import Method, parameter


@dataclass(frozen=True)
class Auto(Method):
    """Whichever does best on the validation split, with its parameters tuned."""

    transductive: bool = parameter(  # type: ignore[misc]
        False, "Also try the transductive methods, and the slow ones."
    )
