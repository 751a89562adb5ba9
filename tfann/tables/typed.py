"""Tables whose columns already have types: Parquet, frames, arrays and dicts."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfann.errors import TfannError
from tfann.tables.dates import is_temporal
from tfann.tables.layout import check_width
from tfann.tables.numbers import is_text
from tfann.tables.table import Expected, Source, SourceKind, Table, Traits
from tfann.text import shown

_BLOCK_CELLS, _BLOCK_BYTES, _PROBED_ROWS = 1_000_000, 32_000_000, 64


def is_period(column: pa.Array) -> bool:
    """Of pandas, which Arrow holds as a count of such periods since 1970."""
    return getattr(column.type, "extension_name", None) == "pandas.period"


def _usable(column: pa.Array) -> pa.Array:
    """Numbers, dates or text."""
    if is_period(column):
        return pa.array(column.to_pandas().dt.to_timestamp())
    if pa.types.is_dictionary(column.type):
        column = _usable(column.dictionary).take(column.indices)
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return column
    if is_text(column) or is_temporal(column):
        return column
    if pa.types.is_string_view(kind):
        return column.cast(pa.large_string())
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    return _as_strings(column.to_pylist())


def _as_strings(cells: Any) -> pa.Array:
    import pandas as pd

    is_missing = (cell is np.ma.masked or pd.isna(cell) is True for cell in cells)
    return pa.array(
        [None if m else str(c) for c, m in zip(cells, is_missing, strict=True)], pa.string()
    )


def is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")


def is_arrow_frame(value: Any) -> bool:
    """A frame of any library but pandas, which may hold columns that Arrow cannot."""
    speaks_arrow = hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")
    return speaks_arrow and not is_pandas(value)


def _in_microseconds(times: Any) -> Any:
    """NumPy's times, of which Arrow takes only some units."""
    dtype: Any = times.dtype if isinstance(times, np.ndarray | np.generic) else np.dtype(object)
    if dtype.kind not in "mM":
        return times
    is_known = np.datetime_data(dtype)[0] in ("s", "ms", "us", "ns")
    return times if is_known else times.astype(f"{dtype.kind}8[us]")


def _holds_objects(values: Any) -> bool:
    return str(getattr(values, "dtype", "object")) == "object"


def _sort_of(cell: Any) -> tuple[type | None, bool]:
    kinds = (kind for kind in (datetime, date, time, timedelta) if isinstance(cell, kind))
    return next(kinds, None), getattr(cell, "tzinfo", None) is not None


def _of_objects(values: Any) -> pa.Array:
    """Arrow would bend all times to the sort of the first, so mixed ones are read as text is."""
    import pandas as pd

    cells = [
        cell.to_timestamp() if isinstance(cell, pd.Period) else _in_microseconds(cell)
        for cell in values
    ]
    with suppress(pa.ArrowException, OverflowError, TypeError):
        column = pa.array(cells, from_pandas=True)
        sorts = set(map(_sort_of, compress(cells, column.is_valid().to_pylist())))
        if len(sorts) <= 1 and (time, True) not in sorts:  # Arrow's times of day have no zone
            return column
    return _as_strings(cells)


def _column(values: Any) -> pa.Array:
    try:
        if hasattr(values, "__arrow_c_stream__") and not is_pandas(values):
            column = pa.chunked_array(values)
        else:
            column = pa.array(_in_microseconds(values), from_pandas=True)
            if pa.types.is_temporal(column.type) and _holds_objects(values):
                column = _of_objects(values)
    except (pa.ArrowException, OverflowError, TypeError):
        column = _of_objects(values)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _table(names: list[str], columns: list[pa.Array], first: int, source: Source) -> Table:
    traits = [Traits(is_duration=pa.types.is_duration(column.type)) for column in columns]
    lines = np.arange(first, first + len(columns[0]))
    return Table(
        names, list(map(_usable, columns)), lines, source, originals=columns, traits=traits
    )


def _refuse(data: Any, shape: Any) -> TfannError:
    return TfannError(
        f"The data is a {type(data).__name__}{f' of shape {shape}' if shape else ''}; expected a "
        "path, a frame, a dict of columns, or a 2-D array with one row per observation."
    )


def _of_rows(rows: list[Any]) -> dict[Any, list[Any]] | None:
    """The columns of rows that name their cells: dicts, named tuples or Series."""
    if not (hasattr(rows[0], "_asdict") or hasattr(rows[0], "keys")):
        return None
    mappings = [row._asdict() if hasattr(row, "_asdict") else dict(row) for row in rows]
    names = dict.fromkeys(name for row in mappings for name in row)
    return {name: [row.get(name) for row in mappings] for name in names}


def _is_column(cells: Any) -> bool:
    is_single = isinstance(cells, str | bytes) or getattr(cells, "ndim", None) == 0
    return hasattr(cells, "__len__") and not is_single


def _spread(cell: Any, rows: int) -> list[Any]:
    return [cell[()] if isinstance(cell, np.ndarray) else cell] * rows


def _refuse_other_orders(pairs: list[tuple[Any, Any]]) -> None:
    """Columns are matched by position, where pandas would match them by their index."""
    indexed = [(name, cells.index) for name, cells in pairs if is_pandas(cells)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]) and set(index) == set(indexed[0][1]):
            raise TfannError(
                f"{shown(indexed[0][0])} and {shown(name)} have the same index in different "
                "orders. Sort both by it, or give .to_numpy() to match their rows by position."
            )


def _own_columns(data: Any, expected: Expected) -> list[tuple[Any, Any]] | None:
    """None if the data has no names."""
    if is_arrow_frame(data):
        try:
            table = pa.table(data)
        except (pa.ArrowException, TypeError, ValueError):  # a single column
            raise _refuse(data, None) from None
        return [(name, table[name]) for name in _in_order(table.schema)]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, np.atleast_1d(data[name])) for name in data.dtype.names]
    if isinstance(data, list | tuple) and data:
        data = _of_rows(list(data))
    if not isinstance(data, Mapping) and not hasattr(data, "items"):
        return None
    pairs = list(data.items())
    if not is_pandas(data):
        _refuse_other_orders(pairs)
    rows = next((len(cells) for _, cells in pairs if _is_column(cells)), 1)
    pairs = [(name, cells if _is_column(cells) else _spread(cells, rows)) for name, cells in pairs]
    if is_pandas(data) and data.ndim == 2:  # an index is a column only to a model that needs it
        levels = (name for name in data.index.names if name in expected.names and name not in data)
        pairs = [(name, data.index.get_level_values(name).to_series()) for name in levels] + pairs
    return pairs


def named_columns(data: Any, expected: Expected) -> list[tuple[Any, Any]]:
    """Those of an array are named 0, 1, 2..."""
    pairs = _own_columns(data, expected)
    if pairs is None:
        if hasattr(data, "columns"):  # to take it by position would lose its names
            raise _refuse(data, None)
        matrix = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if matrix.ndim != 2:
            raise _refuse(data, matrix.shape)
        pairs = list(enumerate((matrix if np.ma.isMA(matrix) else np.asarray(matrix)).T))
    return pairs


def read_python(data: Any, expected: Expected) -> Table:
    pairs = named_columns(data, expected)
    check_width(len(pairs), "The data")
    columns = [_column(cells) for _, cells in pairs]
    if len({len(column) for column in columns}) != 1:
        raise TfannError("The data has no columns, or columns of different lengths. Even them.")
    names = [str(name) for name, _ in pairs]
    # A frame's labels 0, 1, 2... are only places, unless the model's inputs have such names.
    has_inputs = hasattr(data, "items") and expected.names and set(expected.names) <= set(names)
    has_header = bool(has_inputs) or [name for name, _ in pairs] != list(range(len(pairs)))
    source = Source("the data", SourceKind.TYPED, has_header)
    return _table(names, columns, 1, source)


def _in_order(schema: pa.Schema) -> list[str]:
    """pandas stores a frame's index last, where it would be taken for the target."""
    index = [
        n for n in (schema.pandas_metadata or {}).get("index_columns", ()) if n in schema.names
    ]
    named = [name for name in index if not name.startswith("__index_level_")]
    return named + [name for name in schema.names if name not in index]


def read_parquet(path: Path) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        if "period[" in str(pyarrow.parquet.read_schema(path).pandas_metadata):
            import pandas as pd

            pa.array(pd.PeriodIndex([], freq="D"))  # teaches Arrow that type
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 18) as file:
            names = _in_order(file.schema_arrow)
            check_width(len(names), str(path))
            probe = next(file.iter_batches(_PROBED_ROWS, columns=names), None)
            if probe is None or not names:
                return
            rows = min(_BLOCK_CELLS // len(names), _BLOCK_BYTES * len(probe) // (probe.nbytes + 1))
            first, source = 1, Source(str(path), SourceKind.TYPED)
            for batch in file.iter_batches(max(rows, 1), columns=names):
                yield _table(names, batch.select(names).columns, first, source)
                first += len(batch)
    except pa.ArrowException as error:
        raise TfannError(f"{path} cannot be read as Parquet ({error}). Write it again.") from None
