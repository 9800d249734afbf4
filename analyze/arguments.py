"""Arguments as Python callers and the command line give them: one value, a list or `a,b`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..common.errors import InputError


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def whole_number(name: str, value: Any, least: int = 1, most: int = 1_000_000) -> int:
    number = int(value) if isinstance(value, str) and value.isdecimal() else value
    if not isinstance(number, int | np.integer) or not least <= number <= most:
        raise InputError(f"{name} is {value}. Give a whole number from {least:,} to {most:,}.")
    return int(number)


def whole_numbers(name: str, values: Any, least: int = 1, most: int = 1_000_000) -> list[int]:
    numbers = [whole_number(name, value, least, most) for value in as_list(values) or ["empty"]]
    return list(dict.fromkeys(numbers))


def seed_number(value: Any) -> int:
    return whole_number("seed", value, 0, 2**63 - 1)
