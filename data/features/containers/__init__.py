"""Listing what a file holds. A container is told by its content, and knows nothing of splits."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py

from ....common.errors import InputError, reading, refuse_placeholder
from ...unpickle import load_pickle
from . import arrays, hdf5, tables
from .contents import Contents, flatten

__all__: list[str] = []

_STARTS = {
    (b"\x93NUMPY",): "npy",
    (b"PAR1",): "parquet",
    (b"MATLAB 5",): "matlab",
    # After the first come the beginnings of Python 2's default protocols.
    (b"\x80", b"(dp", b"(lp", b"}q", b"]q", b"ccollections\n", b"cnumpy", b"(cnumpy"): "pickle",
}
_UNPACK, _CONVERT = "Unpack it first.", "Save its table as Parquet or CSV."
_OTHERS = {
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"7z\xbc", b"Rar!", b"\x28\xb5\x2f\xfd"): (
        f"a compressed file. {_UNPACK}"
    ),
    (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"RIFF", b"II*\0", b"MM\0*"): (
        "an image. `hubless extract` makes features from a folder of images."
    ),
    (b"ARROW1", b"\xff\xff\xff\xff"): f"an Arrow file. {_CONVERT}",
    (b"\xd0\xcf\x11\xe0",): f"an Excel workbook. {_CONVERT}",
    (b"SQLite format",): f"an SQLite database. {_CONVERT}",
    (b'{"', b"{\n", b"{\r", b"[{", b"[[", b"[\n", b"[\r"): f"JSON. {_CONVERT}",
}
_BINARY = (".h5", ".hdf5", ".npy", ".npz", ".pt", ".pth", ".pkl", ".plk", ".mat", ".parquet")


def container(path: Path) -> str:
    """Which kind the file is. One of no known kind is described in the error."""
    with reading(path, "this kind of file"), path.open("rb") as file:
        start = file.read(512)
        if start.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as archive:
                return _archive(path, archive.namelist())
        if h5py.is_hdf5(path):
            return "matlab 7.3" if start.startswith(b"MATLAB") else "hdf5"
    if start[8:9] == b"{" and 0 < int.from_bytes(start[:8], "little") < path.stat().st_size:
        return "safetensors"
    for starts, kind in _STARTS.items():
        if start.startswith(starts):
            return kind
    refuse_placeholder(path)
    for starts, what in _OTHERS.items():
        if start.startswith(starts):
            raise InputError(f"{path} is {what}")
    if start[257:262] == b"ustar":
        raise InputError(f"{path} is a tar archive. {_UNPACK}")
    if not start:
        raise InputError(f"{path} is empty. Download or write it again.")
    if path.suffix.lower() in _BINARY:
        raise InputError(
            f"{path} is damaged, or not this kind of file: it doesn't begin as a {path.suffix} "
            "file does. Download or write it again."
        )
    return "text"


def _archive(path: Path, names: list[str]) -> str:
    if any(name.endswith("/data.pkl") for name in names):
        return "pickle"
    if any(name.endswith(".npy") for name in names):
        return "npz"
    if "xl/workbook.xml" in names:
        raise InputError(f"{path} is an Excel workbook. {_CONVERT}")
    raise InputError(f"{path} is a zip archive. {_UNPACK}")


@contextmanager
def open_container(path: Path) -> Iterator[Contents]:
    """The file's arrays can be read within the block."""
    form = container(path)
    with ExitStack() as stack:
        with reading(path, "this kind of file"):
            contents = _contents(path, form, stack)
        yield contents


def _contents(path: Path, form: str, stack: ExitStack) -> Contents:
    match form:
        case "text":
            return Contents(form, table=tables.read_csv(path))
        case "parquet":
            return Contents(form, table=tables.read_parquet(path))
        case "hdf5" | "matlab 7.3":
            file = stack.enter_context(hdf5.open_file(path))
            return Contents(form, hdf5.list_datasets(path, file, turned=form != "hdf5"))
        case "npz":
            return Contents(form, arrays.list_npz(path, stack.enter_context(zipfile.ZipFile(path))))
        case "safetensors":
            return Contents(form, arrays.list_safetensors(path))
    read = {"npy": arrays.read_npy, "matlab": arrays.read_matlab, "pickle": load_pickle}[form]
    value = read(path)
    if form == "npy" and getattr(value, "ndim", 0) == 1 and (names := value.dtype.names):
        return Contents(form, table=tables.from_records(value, names))
    return Contents(form, dict(flatten(value)))
