"""One Python file that needs only NumPy."""

import re
import runpy
from pathlib import Path

import numpy as np

from tfann.exports import formulas as f
from tfann.exports.array_code import ArrayLanguage, statements
from tfann.exports.interface import Format, Interface
from tfann.model.network import Curves
from tfann.schema.operations import PRIMITIVES

PYTHON = f.Dialect(
    {name: f"np.{own}({{}})" for name, own in PRIMITIVES.items()}
    | {name: f"np.{name}({{}})" for name in ("isinf", "isnan")}
    | {
        name: f"np.{name}({{}}, {{}})"
        for name in ("maximum", "minimum", "equal", "less_equal", "power")
    }
    | {"where": "np.where({}, {}, {})", "erf": "np.vectorize(math.erf)({})"}
    | {
        "as_column": "({})[:, None] * 1.0",
        "matmul": "{} @ {}",
        "rows": "{}[{}]",
        "softmax": "_softmax({})",
    }
)
_HELPERS = '''
def _numbers(text, *shape):
    return np.array(text.split(), float).reshape(shape)


def _code(cell, exact, lower):
    if cell is None or str(cell) in ("nan", "<NA>") and not isinstance(cell, str):
        return np.nan
    text = " ".join(str(cell).split())
    return exact.get(text, lower.get(text.lower(), -1.0))


def _moment(cell, zone):
    """Seconds since 1970. A time without a zone is in that of the training times."""
    if isinstance(cell, str):
        cell = datetime.datetime.fromisoformat(cell) if cell else None
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    cell = getattr(cell, "start_time", cell)  # of a period
    if not isinstance(cell, datetime.date) or cell != cell:
        return cell if isinstance(cell, (int, float)) else nan
    if not isinstance(cell, datetime.datetime):
        cell = datetime.datetime(cell.year, cell.month, cell.day)
    if cell.tzinfo is None and zone == "several" or cell.utcoffset() and zone is None:
        raise ValueError(f"give {cell} {'with' if zone else 'without'} a zone, as in training")
    if cell.tzinfo:
        return cell.timestamp()
    if zone in (None, "UTC") or zone[0] in "+-":
        rules = datetime.datetime.strptime((zone or "UTC").replace("UTC", "Z"), "%z").tzinfo
    else:
        rules = zoneinfo.ZoneInfo(zone)
    return cell.replace(tzinfo=rules).timestamp()


def _values(cells, kind, codes, zone):
    if codes:
        return np.array([_code(cell, *codes) for cell in np.atleast_1d(np.asarray(cells, object))])
    if kind == "date" and (own := getattr(cells, "to_pylist", getattr(cells, "to_list", None))):
        cells = np.array(own(), object)  # NumPy's own times have no zone
    cells = np.atleast_1d(cells)
    if cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    if kind == "date" and cells.dtype.kind in "MOU":
        return np.array([_moment(cell, zone) for cell in cells], float)
    return cells.astype(float)


def _curves(x, features, knots, values):
    pairs = zip(features.astype(int), knots, values)
    return np.column_stack([x, *(np.interp(x[:, f], k, c) for f, k, v in pairs for c in v.T)])


def _softmax(y):
    odds = np.exp(y - y.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def predict(data):
    """Columns by name (a dict or DataFrame), or rows in order. Gives (rows,) or (rows, outputs)."""
    if hasattr(data, "keys") or hasattr(data, "columns"):
        columns = [data[name] for name in INPUTS]
    else:
        columns = np.atleast_2d(np.asarray(data, object)).T.tolist()
    if len(columns) != len(INPUTS):
        raise ValueError(f"expected {len(INPUTS)} columns: {list(INPUTS)}")
    with np.errstate(all="ignore"):
        values = [_values(cells, *form) for cells, form in zip(columns, INPUTS.values())]
        y = _compute(np.array(values).T)
    return y[:, 0] if len(OUTPUTS) == 1 else y
'''


def _inputs(interface: Interface) -> list[str]:
    lines = ["nan = math.nan", "INPUTS = {"]
    for column in interface.schema.inputs:
        lookup = interface.lookup(column)
        codes = (lookup.exact, lookup.lower) if column.levels else None
        lines.append(f"    {column.name!r}: {(column.kind.value, codes, column.zone)!r},")
    return [*lines, "}", f"OUTPUTS = {interface.schema.output_names()!r}"]


def write(interface: Interface, path: Path) -> None:
    tables: list[str] = []

    def table(array: np.ndarray) -> str:
        shape = ", ".join(map(str, array.shape))
        numbers = "\n".join(f.number_lines(array))
        tables.append(f'_W{len(tables)} = _numbers("""\n{numbers}\n""", {shape})')
        return f"_W{len(tables) - 1}"

    def with_curves(curves: Curves) -> str:
        return (
            f"_curves(x, {', '.join(map(table, (curves.features, curves.knots, curves.values)))})"
        )

    language = ArrayLanguage(PYTHON, lambda name, i: f"{name}[:, {i}]", table, with_curves)
    code = [
        f"x = np.empty((len(v), {len(interface.schema.features)}), order='F')",
        "y, fault = 0.0, np.zeros(len(v), bool)",
        *statements(interface.steps, language),
    ]
    usage = ["A model exported by tfann. Call predict(data), with the names in quotes below."]
    usage += ["A date may also be a datetime or an ISO text.", ""]
    lines = [
        *f.comment([*usage, *interface.description(True)], "#"),
        "\nimport datetime\nimport math\nimport zoneinfo\n\nimport numpy as np\n",
        *_inputs(interface),
        "\n" + _HELPERS + "\n\ndef _compute(v):",
        *(f"    {line}" for line in [*code, "return y\n\n"]),
        *tables,
    ]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def _as_loaded(cells: np.ndarray, levels: tuple[str, ...]) -> np.ndarray:
    """A CSV reader makes numbers of a column whose levels all are numbers."""
    numbers = {
        level: float(level) for level in levels if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", level)
    }
    if not levels or len(set(numbers.values())) < len(levels):  # as 1.1 and 1.10 would merge
        return cells
    return np.array([numbers.get(cell, cell) for cell in cells], object)


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    pairs = zip(interface.schema.inputs, interface.named_columns(values).values(), strict=True)
    columns = {column.name: _as_loaded(cells, column.levels) for column, cells in pairs}
    return runpy.run_path(str(path))["predict"](columns)


FORMAT = Format(write, run, has_strings=True)
