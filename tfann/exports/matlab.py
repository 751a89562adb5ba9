"""One function file for MATLAB and Octave."""

import re
import shutil
from pathlib import Path

import numpy as np

from tfann.errors import TfannError
from tfann.exports import formulas as f
from tfann.exports.array_code import ArrayLanguage, statements
from tfann.exports.interface import Format, Interface
from tfann.exports.programs import NotRun, run_program, works
from tfann.model.network import Curves

MATLAB = f.Dialect(
    {"maximum": "max({}, {})", "minimum": "min({}, {})", "*": "{} .* {}", "/": "{} ./ {}"}
    | {"where": "fill_in({}, {}, {})", "equal": "({} == {})"}
    | {name: f"real_only({name}({{}}))" for name in ("sqrt", "asin", "acos", "log")}
    | {"power": "real_only(power({}, {}))", "less_equal": "({} <= {})", "as_column": "{}"}
    | {"matmul": "{} * {}", "rows": "{}({}, :)", "softmax": "to_shares({})"}
)
_HELPERS = """
function value = fill_in(absent, fill, value)
  value = double(value);
  value(absent) = fill;
end

function value = real_only(value)
  value(imag(value) ~= 0) = nan;
  value = real(value);
end

function y = to_shares(y)
  y = exp(y - max(y, [], 2));
  y = y ./ sum(y, 2);
end

function h = with_curves(x, features, knots, values)
  h = x;
  for c = 1:numel(features)
    inside = min(max(x(:, features(c)), knots(1, c)), knots(end, c));
    h = [h, interp1(knots(:, c), values(:, :, c).', inside)];
  end
end
"""


def _transposed(array: np.ndarray) -> str:
    """MATLAB fills columns first, so this is the transpose."""
    shape = ", ".join(map(str, (array.shape[::-1] + (1,))[: max(array.ndim, 2)]))
    numbers = " ...\n    ".join(f.number_lines(array, " "))
    return f"reshape([ ...\n    {numbers}], {shape})"


def _with_curves(curves: Curves) -> str:
    tables = map(_transposed, (curves.features + 1, curves.knots, curves.values))
    return f"with_curves(x, {', '.join(tables)})"


_LANGUAGE = ArrayLanguage(
    MATLAB,
    column=lambda name, index: f"{name}(:, {index + 1})",
    array=lambda array: _transposed(np.atleast_2d(array).T),
    with_curves=_with_curves,
)


def write(interface: Interface, path: Path) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}\.m", path.name):
        raise TfannError(
            f"MATLAB names a function after its file, and cannot use {path.name!r}. "
            "Use letters, digits and underscores, as in my_model.m."
        )
    inputs, features = len(interface.schema.inputs), len(interface.schema.features)
    code = [
        f"if ~isnumeric(v) || size(v, 2) ~= {inputs}",
        f"  error('Expected a numeric matrix with one row per case and {inputs} columns.');",
        "end",
        "v = double(v);",
        "fault = false(size(v, 1), 1);",
        f"x = zeros(size(v, 1), {features});",
        "y = 0;",
        *(f"{statement};" for statement in statements(interface.steps, _LANGUAGE)),
    ]
    usage = [
        f"y = {path.stem}(v): a model exported by tfann. v and y have a row for each case.",
        "",
    ]
    lines = [
        f"function y = {path.stem}(v)",
        *f.comment([*usage, *interface.description()], "% "),
        *(f"  {line}" for line in code),
        "end",
        _HELPERS,
    ]
    path.write_text("\n".join(lines), "utf-8")


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    octave = shutil.which("octave-cli") or shutil.which("octave")
    if not octave:
        raise NotRun("Octave is not installed")
    values.tofile(path.with_name("tfann-check.bin"))
    read = f"fread(fopen('tfann-check.bin'), [{values.shape[1]}, Inf], 'double').'"
    script = f"printf('%.17g ', {path.stem}({read}).')"
    command = [octave, "--no-init-file", "--no-history", "--eval"]
    if not works([*command, "1;"], path.parent):
        raise NotRun("Octave does not work")
    printed = run_program([*command, script], folder=path.parent)
    return np.array(printed.split(), float)


FORMAT = Format(write, run)
