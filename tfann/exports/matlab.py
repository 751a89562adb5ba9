"""One function file for MATLAB and Octave."""

import re
import shutil
from pathlib import Path

import numpy as np

from tfann.errors import TfannError
from tfann.exports import formulas as f
from tfann.exports.interface import Interface, NotRun, run_program, works

MATLAB = f.Dialect(
    {"maximum": "max({}, {})", "minimum": "min({}, {})", "*": "{} .* {}", "/": "{} ./ {}"}
    | {"where": "fill_in({}, {}, {})", "equal": "({} == {})"}
)
_HELPERS = """
function value = fill_in(absent, fill, value)
  value = double(value);
  value(absent) = fill;
end

function h = with_curves(x, features, knots, values)
  h = x;
  for c = 1:numel(features)
    inside = min(max(x(:, features(c)), knots(1, c)), knots(end, c));
    h = [h, interp1(knots(:, c), values(:, :, c).', inside)];
  end
end
"""


def _array(array: np.ndarray) -> str:
    """MATLAB fills columns first, so this is the transpose."""
    shape = ", ".join(map(str, (array.shape[::-1] + (1,))[: max(array.ndim, 2)]))
    numbers = " ...\n    ".join(f.number_lines(array, " "))
    return f"reshape([ ...\n    {numbers}], {shape})"


def write(interface: Interface, path: Path) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}\.m", path.name):
        raise TfannError(
            f"MATLAB names a function after its file, and cannot use {path.name!r}. "
            "Use letters, digits and underscores, as in my_model.m."
        )
    schema, network, inputs = interface.schema, interface.network, len(interface.schema.inputs)
    code = [
        f"if ~isnumeric(v) || size(v, 2) ~= {inputs}",
        f"  error('Expected a numeric matrix with one row per case and {inputs} columns.');",
        "end",
        "v = double(v);",
        "fault = false(size(v, 1), 1);",
    ]
    for i, column in enumerate(schema.inputs, 1):
        code.append(f"v({' | '.join(f.missing_tests(MATLAB, column, f'v(:, {i})'))}, {i}) = NaN;")
        code += [f"fault = fault | {test};" for test in f.fault_tests(MATLAB, column, f"v(:, {i})")]
    code += ["v(fault, :) = NaN;", f"x = zeros(size(v, 1), {len(schema.features)});", "y = 0;"]
    for i, x in enumerate(schema.features, 1):
        code.append(f"x(:, {i}) = {f.feature_formula(MATLAB, x, f'v(:, {x.input + 1})')};")
    for member, shares in zip(network.members, network.shares, strict=True):
        curves = member.curves
        tables = curves and ", ".join(
            map(_array, (curves.features + 1, curves.knots, curves.values))
        )
        code.append(f"h = with_curves(x, {tables});" if tables else "h = x;")
        for layer in member.layers:
            code.append(f"h = h * {_array(layer.kernel.T)} + {_array(layer.bias[:, None])};")
            if layer.activation != "linear":
                code.append(f"h = {f.activation(MATLAB, layer.activation, 'h')};")
        code.append(f"y = y + h .* [{', '.join(map(repr, shares.tolist()))}];")
    if schema.classes:
        code += ["y = exp(y - max(y, [], 2));", "y = y ./ sum(y, 2);"]
    for o, target in enumerate(() if schema.classes else schema.targets, 1):
        code.append(f"y(:, {o}) = {f.decoded_formula(MATLAB, target, f'y(:, {o})')};")
    usage = [
        f"y = {path.stem}(v): a model exported by tfann. v and y have a row for each case.",
        "",
    ]
    lines = [
        f"function y = {path.stem}(v)",
        *f.comment([*usage, *interface.description()], "% "),
        *(f"  {line}" for line in [*code, "y(fault, :) = NaN;"]),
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
