"""Tables whose columns already have types: Parquet, DataFrames, arrays and dicts."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tfann.errors import TfannError
from tfann.tables.dates import is_temporal
from tfann.tables.layout import check_width
from tfann.tables.numbers import is_text
from tfann.tables.table import Source, SourceKind, Table

BLOCK_CELLS = 1_000_000


def _usable(column: pa.Array) -> pa.Array:
    """Numbers, dates or text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return column
    if is_text(column) or is_temporal(column):
        return column
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    return _as_strings(column.to_pylist())


def _as_strings(cells: Any) -> pa.Array:
    import pandas as pd

    return pa.array([None if pd.isna(c) is True else str(c) for c in cells], pa.string())


def _column(values: Any) -> pa.Array:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _as_strings(values)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def read_python(data: Any) -> Table:
    """A DataFrame, a dict of columns or of one row's values, a list of dicts, or a 2-D array."""
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    has_header = hasattr(data, "items")
    if has_header:
        pairs = [
            (name, cells if hasattr(cells, "__len__") and not isinstance(cells, str) else [cells])
            for name, cells in data.items()
        ]
        has_header = [name for name, _ in pairs] != list(range(len(pairs)))
    else:
        matrix = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if matrix.ndim != 2:
            raise TfannError(
                f"The data is a {type(data).__name__} of shape {matrix.shape}; expected a path, "
                "a DataFrame, a dict of columns, or a 2-D array with one row per observation."
            )
        pairs = list(enumerate(np.asarray(matrix).T))
    check_width(len(pairs), "The data")
    columns = [_column(cells) for _, cells in pairs]
    if len({len(column) for column in columns}) != 1:
        raise TfannError("The data has no columns, or columns of different lengths. Even them.")
    lines = np.arange(1, len(columns[0]) + 1)
    source = Source("the data", SourceKind.TYPED, has_header)
    header = [str(name) for name, _ in pairs]
    return Table(header, list(map(_usable, columns)), lines, source, originals=columns)


def read_parquet(path: Path) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 18) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            check_width(len(names), str(path))
            first = 1
            for batch in file.iter_batches(BLOCK_CELLS // max(len(names), 1), columns=names):
                lines = np.arange(first, first + len(batch))
                columns = [_usable(column) for column in batch.columns]
                source = Source(str(path), SourceKind.TYPED)
                yield Table(names, columns, lines, source, originals=batch.columns)
                first += len(batch)
    except pa.ArrowException as error:
        raise TfannError(f"{path} cannot be read as Parquet ({error}). Write it again.") from None
