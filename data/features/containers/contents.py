"""What a file holds, and the kind of container that lists it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from .arrays import Arrays
from .table import DataTable


@dataclass(frozen=True)
class Contents:
    """Named arrays, or else the columns of a table."""

    arrays: Arrays = field(default_factory=dict)
    table: DataTable | None = None
    is_hdf5: bool = False  # so it may be our own feature file
    is_versioned: bool = False  # it states a format version, as our own file does
    is_matlab: bool = False  # so it may well have an image in each column
    in_memory: bool = False  # a Python caller's value, which is taken more literally than a file


@dataclass(frozen=True)
class Container:
    """One kind of file."""

    name: str
    suffixes: tuple[str, ...]  # a file that ends so and isn't recognized is reported as damaged
    recognizes: Callable[[Path, bytes], bool]  # given the path and the first 512 bytes
    open: Callable[[Path], AbstractContextManager[Contents]]
