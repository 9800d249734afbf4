from dataclasses import dataclass

from .base import Method, parameter


@dataclass(frozen=True)
class Auto(Method):
    """Whichever does best on the validation split, with its parameters tuned."""

    transductive: bool = parameter(False)  # type: ignore[misc]
