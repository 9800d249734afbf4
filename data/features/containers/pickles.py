"""Pickles, and torch's files, which are pickles too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...unpickle import load_pickle
from .contents import Container, Contents
from .foreign import zip_members
from .nested import arrays_in

# From protocol 2 on, a pickle starts with 0x80. Python 2's earlier ones start with their content.
_STARTS = (b"\x80", b"(dp", b"(lp", b"}q", b"]q", b"ccollections\n", b"cnumpy", b"(cnumpy")


def _is_pickle(path: Path, start: bytes) -> bool:
    is_torch_zip = any(member.endswith("/data.pkl") for member in zip_members(path, start))
    return is_torch_zip or start.startswith(_STARTS)


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    yield Contents(arrays_in(load_pickle(path)))


PICKLE = Container("pickle", (".pkl", ".pickle", ".plk", ".pk", ".pt", ".pth"), _is_pickle, _open)
