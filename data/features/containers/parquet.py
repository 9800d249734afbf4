"""The columns of a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ....common.errors import InputError
from ....common.resources import require_memory
from ..conversion import UNEVEN_ROWS, to_numpy
from .arrays import Array, Lazy
from .contents import Container, Contents
from .table import DataColumn, DataTable

_BYTES_PER_VALUE = 12  # Arrow's copy, perhaps in float64, and ours in float32


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path, page_checksum_verification=True)
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    require_memory(_BYTES_PER_VALUE * values, path)
    # A struct is an image with its bytes, in the data sets that have one.
    table = file.read(
        [field.name for field in file.schema_arrow if not pa.types.is_struct(field.type)]
    )
    if len(table) == 0:
        raise InputError("It holds no rows. Write it again.")
    named = zip(table.column_names, table.columns, strict=True)
    yield Contents(table=DataTable([DataColumn(name, _cells(column)) for name, column in named]))


def _cells(column: Any) -> Array:
    """An Arrow column as an array, with one more axis for each level of lists in it."""
    import pyarrow as pa
    import pyarrow.compute as pc

    shape = [len(column)]
    is_even = True
    while isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        is_even = is_even and len(lengths) == 1
        shape.append(max((length or 0 for length in lengths), default=0))
        column = pc.list_flatten(column)
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    values = column.to_numpy() if is_numeric else to_numpy(column.to_pylist())
    if len(shape) == 1:
        return values

    def vectors() -> np.ndarray:
        if not is_even:  # which is a fault only in a column that is used
            raise InputError(UNEVEN_ROWS)
        return values.reshape(shape)

    return Lazy(tuple(shape), values.dtype, vectors)


PARQUET = Container(
    "parquet", (".parquet", ".parquet.gzip"), lambda _, start: start.startswith(b"PAR1"), _open
)
