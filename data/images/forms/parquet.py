"""Parquet files as the Hugging Face `datasets` library writes them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....common.errors import InputError, listed, reading
from ....common.storage import is_hidden
from ...splits import split_of
from ..benchmarks import Benchmark
from ..source import Entry, Source

_LABEL_COLUMNS = ("fine_label", "label", "labels", "class")
_KIND = "a Parquet file of images"


def hugging_face(root: Path, benchmark: Benchmark | None) -> Source | None:
    """The Parquet files in `root` or its `data` folder. A name's first word gives the split."""
    paths = sorted([*root.glob("*.parquet"), *root.glob("data/*.parquet")])
    files = {p: split_of(re.split(r"[-_.]", p.name)[0]) for p in paths if not is_hidden(p.name)}

    def entries() -> Iterator[Entry]:
        numbers_are_shared = benchmark is None and _share_numbers(files)
        for path, split in files.items():
            with reading(path, _KIND):
                yield from _read(path, split, numbered_within=None if numbers_are_shared else split)

    return Source("Parquet", list(map(str, files)), entries) if files else None


def _share_numbers(files: dict[Path, str | None]) -> bool:
    """Whether a class number means the same in every split.

    Few-shot data sets may count each split's classes anew, and then train has many more.
    """
    import pyarrow.parquet as pq

    numbers: dict[str | None, set[int]] = defaultdict(set)  # by split
    for path, split in files.items():
        with reading(path, _KIND):
            file = pq.ParquetFile(path)
            if label := _label_column(file.schema_arrow.names):
                cells = file.read([label])[label].to_pylist()
                numbers[split] |= {cell for cell in cells if isinstance(cell, int) and cell >= 0}
    labelled = sorted(filter(None, numbers.values()), key=len, reverse=True)
    if len(labelled) < 2:
        return False
    most, *others = labelled

    def is_shared(some: set[int]) -> bool:
        is_counted_anew = some == set(sorted(most)[: len(some)]) and len(some) < 0.75 * len(most)
        return 2 * len(some & most) > len(some) and not is_counted_anew

    return all(map(is_shared, others))


def _label_column(columns: list[str]) -> str | None:
    return next((name for name in _LABEL_COLUMNS if name in columns), None)


def _read(path: Path, split: str | None, numbered_within: str | None) -> Iterator[Entry]:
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
    label = _label_column(schema.names)
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names = metadata.get("info", {}).get("features", {}).get(label, {}).get("names")
    batches = file.iter_batches(256, columns=[image, label] if label else [image])
    records = (record for batch in batches for record in batch.to_pylist())
    for row, record in enumerate(records):
        name = _class_name(record[label], names, numbered_within) if label else None
        content = record[image]["bytes"] or str(path.parent / record[image]["path"])
        yield Entry(split, name, f"{path.stem}/{row}", content)


def _class_name(value: Any, names: list[str] | None, split: str | None) -> str | None:
    """The class that a cell stands for. `names` are those of the column's numbers, if any."""
    if value is None:
        return None
    if isinstance(value, int) and value < 0:  # -1 stands for "unlabelled"
        return None
    if names:
        return names[value]
    if isinstance(value, int) and split:  # bare numbers may start again in each split
        return f"{split}-{value}"
    return str(value)
