"""Parquet files as the Hugging Face `datasets` library writes them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....common.errors import InputError, listed, reading
from ....common.storage import is_hidden
from ...splits import split_of
from ..benchmarks import Benchmark
from ..source import Entry, Source

_LABEL_COLUMNS = ("fine_label", "label", "labels", "class")


def hugging_face(root: Path, benchmark: Benchmark | None) -> Source | None:
    """The Parquet files in `root` or its `data` folder. A name's first word gives the split."""
    paths = sorted([*root.glob("*.parquet"), *root.glob("data/*.parquet")])
    files = {p: split_of(re.split(r"[-_.]", p.name)[0]) for p in paths if not is_hidden(p.name)}

    def entries() -> Iterator[Entry]:
        for path, split in files.items():
            with reading(path, "a Parquet file of images"):
                yield from _read(path, split)

    return Source("Parquet", list(map(str, files)), entries) if files else None


def _read(path: Path, split: str | None) -> Iterator[Entry]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    schema = file.schema_arrow
    image = next((field.name for field in schema if pa.types.is_struct(field.type)), None)
    if image is None:
        raise InputError(
            f"{path} has no image column, only {listed(schema.names)}. "
            "Write it with the `datasets` library's Image feature."
        )
    label = next((name for name in _LABEL_COLUMNS if name in schema.names), None)
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names = metadata.get("info", {}).get("features", {}).get(label, {}).get("names")
    batches = file.iter_batches(256, columns=[image, label] if label else [image])
    records = (record for batch in batches for record in batch.to_pylist())
    for row, record in enumerate(records):
        name = _class_name(record[label], names, split) if label else None
        content = record[image]["bytes"] or str(path.parent / record[image]["path"])
        yield Entry(split, name, f"{path.stem}/{row}", content)


def _class_name(value: Any, names: list[str] | None, split: str | None) -> str | None:
    """The class that a cell stands for. `names` are those of the column's numbers, if any."""
    if value is None:
        return None
    if names:
        return names[value] if value >= 0 else None  # -1 stands for "unlabelled"
    if isinstance(value, int) and split:  # bare numbers may start again in each split
        return f"{split}-{value}"
    return str(value)
