"""Listing what a file holds. A container is told by its content, and knows nothing of roles.

A new kind of file is a module that defines a `Container`, and an entry in `CONTAINERS`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ....common.errors import InputError, reading
from .contents import Container, Contents
from .foreign import refuse_foreign
from .hdf5 import HDF5
from .json_records import JSON
from .matlab import MATLAB_5, MATLAB_73
from .npy import NPY, NPZ
from .parquet import PARQUET
from .pickles import PICKLE
from .safetensors import SAFETENSORS
from .text import TEXT
from .vecs import VECS
from .word_vectors import WORD_VECTORS

__all__: list[str] = []

# The first that recognizes a file reads it. What none of them recognizes is taken for `TEXT`.
CONTAINERS = (
    *(VECS, NPY, NPZ, PARQUET, MATLAB_5, MATLAB_73, HDF5, SAFETENSORS, PICKLE),
    *(JSON, WORD_VECTORS),
)
SUFFIXES = tuple(suffix for container in CONTAINERS for suffix in container.suffixes)


def container_of(path: Path) -> Container:
    """The container that reads the file. A file of no known kind is described in the error."""
    with reading(path, "this kind of file"):
        with path.open("rb") as file:
            start = file.read(512)
        for container in CONTAINERS:
            if container.recognizes(path, start):
                return container
        refuse_foreign(path, start)
    if path.name.lower().endswith(SUFFIXES):
        raise InputError(
            f"{path} is damaged, or not this kind of file: it doesn't begin as a {path.suffix} "
            "file does. Download or write it again."
        )
    return TEXT


def container(path: Path) -> str:
    """The name of the file's container, such as `text`, `npy` or `parquet`."""
    return container_of(path).name


@contextmanager
def open_container(path: Path) -> Iterator[Contents]:
    """List what the file holds. Its arrays can be read within the block."""
    opening = container_of(path).open(path)
    with ExitStack() as stack:
        with reading(path, "this kind of file"):
            contents = stack.enter_context(opening)
        yield contents
