"""One C99 function that needs only math.h and allocates nothing."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfann.exports import formulas as f
from tfann.exports.interface import Format, Interface, identifiers
from tfann.exports.programs import NotRun, run_program, works
from tfann.exports.steps import Add, Begin, Correct, Decode, Dense, Encode, Screen, Softmax, Step
from tfann.schema.encoding import Column
from tfann.schema.operations import PRIMITIVES

_TESTS = {"where": "({} ? {} : {})", "equal": "({} == {})", "isnan": "(isnan({}) != 0)"}
_TESTS |= {"less_equal": "({} <= {})"}
_DOUBLE = f.Dialect(
    {
        "maximum": "fmax({}, {})",
        "minimum": "fmin({}, {})",
        "abs": "fabs({})",
        "power": "pow({}, {})",
    }
    | _TESTS
)
# Nothing may be promoted to double, which a small processor has to emulate.
_FLOAT = f.Dialect(
    {name: f"{name}f({{}})" for name in ("erf", *PRIMITIVES)}
    | {"maximum": "fmaxf({}, {})", "minimum": "fminf({}, {})", "abs": "fabsf({})"}
    | {"mod": "fmodf({}, {})", "power": "powf({}, {})"}
    | _TESTS,
    lambda number: f"{np.float32(number)!s}f",
)
# The bits of the result, from the lowest.
_FLAGS = {
    "MISSING": "an input is NaN, infinite or a known no-reading marker, and was filled in",
    "INVALID": "an unknown code or a number that cannot be used; the outputs are NaN",
    "OUTSIDE": "a number is outside its training range",
}
_DENSE = """
static void NAME_dense(const REAL *w, int inputs, int units, const REAL *in, REAL *out)
{
    int i, j;
    for (j = 0; j < units; j++) out[j] = w[(long)inputs * units + j];
    for (i = 0; i < inputs; i++)
        for (j = 0; j < units; j++) out[j] += in[i] * w[(long)i * units + j];
}
"""
_CURVE = """
static void NAME_curve(const REAL *knots, const REAL *values, int count, int depth,
                       REAL x, REAL *out)
{
    int k = 0, d;
    REAL t;
    while (k < count - 2 && x >= knots[k + 1]) k++;
    t = (x - knots[k]) / (knots[k + 1] - knots[k]);
    t = t < 0 ? 0 : t > 1 ? 1 : t;
    for (d = 0; d < depth; d++)
        out[d] = (1 - t) * values[k * depth + d] + t * values[(k + 1) * depth + d];
}
"""
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++")  # any other file is included, perhaps in several
_PROBE = "#include <math.h>\n#include <stdio.h>\nint main(void) { return 0; }\n"
_DRIVER = """
#include <stdio.h>
int main(void) {
    REAL in[NAME_INPUTS], out[NAME_OUTPUTS];
    FILE *rows = fopen("tfann-check.bin", "rb");
    while (fread(in, sizeof in, 1, rows)) {
        NAME_predict(in, out);
        for (int i = 0; i < NAME_OUTPUTS; i++) printf("%.17g ", (double)out[i]);
    }
}
"""


class _Body:
    """Renders steps as statements, and gathers the constant tables that they need."""

    def __init__(self, interface: Interface, name: str) -> None:
        schema, members = interface.schema, interface.fitted.network.members
        self.name, self.features, self.outputs = name, len(schema.features), schema.output_count
        self.is_float32, self.real = interface.is_float32, _real(interface)
        self.o = _FLOAT if interface.is_float32 else _DOUBLE
        self.tables: list[str] = []
        self.constants = 0  # in the tables
        self.units = "x"  # the array that the next step reads
        self.inputs = len(schema.inputs)
        widest = max((len(layer.bias) for member in members for layer in member.layers), default=0)
        first = max((len(member.layers[0].kernel) for member in members), default=0)
        self.working = self.inputs + first + 2 * widest
        for_networks = f", x[{first}], h[2][{widest}]" if members else ""
        self.code = [f"{self.real} v[{self.inputs}]{for_networks};"]
        self.code += ["int i, status = 0;"]
        self.code += [line for step in interface.steps for line in self._rendered(step)]
        self.code += ["return status;"]

    def _table(self, array: np.ndarray) -> str:
        lines = f.number_lines(array, ", ", self.o.number if self.is_float32 else None)
        name, rows = f"{self.name}_w{len(self.tables)}", ",\n    ".join(lines)
        self.tables.append(f"static const {self.real} {name}[] = {{\n    {rows}\n}};")
        self.constants += array.size
        return name

    def _screened(self, index: int, column: Column) -> Iterator[str]:
        o, value = self.o, f"v[{index}]"
        missing = " || ".join(f.missing_tests(o, column, f"inputs[{index}]"))
        yield f"{value} = {missing} ? ({self.real})NAN : inputs[{index}];"
        yield f"if (isnan({value})) status |= {self.name}_MISSING;"
        if tests := f.fault_tests(o, column, value):
            yield f"if ({' || '.join(test[1:-1] for test in tests)}) status |= {self.name}_INVALID;"
        if not column.levels:
            outside = f"{value} < {o(column.low)} || {value} > {o(column.high)}"
            yield f"if ({outside}) status |= {self.name}_OUTSIDE;"

    def _rendered(self, step: Step) -> Iterator[str]:
        o, each_output = self.o, f"for (i = 0; i < {self.outputs}; i++)"
        match step:
            case Screen(inputs):
                for i, column in enumerate(inputs):
                    yield from self._screened(i, column)
                is_invalid = f"status & {self.name}_INVALID"
                yield f"{each_output} y[i] = {is_invalid} ? ({self.real})NAN : 0;"
                yield f"if ({is_invalid}) return status;"
            case Encode(schema):
                for i, feature in enumerate(schema.features):
                    yield f"x[{i}] = {f.feature_formula(o, feature, f'v[{feature.input}]')};"
            case Begin(_, curves):
                self.units = "x"
                if curves:
                    count, length, depth = curves.values.shape
                    knots = f"{self._table(curves.knots)} + i * {length}"
                    values = f"{self._table(curves.values)} + i * {length * depth}"
                    curved = f"x[(int){self._table(curves.features)}[i]]"
                    yield f"for (i = 0; i < {count}; i++)"
                    yield f"    {self.name}_curve({knots}, {values}, {length}, {depth},"
                    yield f"        {curved}, x + {self.features} + i * {depth});"
            case Dense(layer):
                (count, units), out = layer.kernel.shape, "h[1]" if self.units == "h[0]" else "h[0]"
                weights = self._table(np.vstack([layer.kernel, layer.bias]))
                yield f"{self.name}_dense({weights}, {count}, {units}, {self.units}, {out});"
                if layer.activation != "linear":
                    formula = f.activation(o, layer.activation, f"{out}[i]")
                    yield f"for (i = 0; i < {units}; i++) {out}[i] = {formula};"
                self.units = out
            case Add(shares):
                for n in np.flatnonzero(shares).tolist():
                    yield f"y[{n}] += {o(f'{self.units}[{n}]') * shares[n]};"
            case Correct():
                names = [f"v[{i}]" for i in range(self.inputs)]
                yield f"y[0] = {f.law_formula(o, step, names, 'y[0]')};"
                yield f"if (!isfinite(y[0])) y[0] = ({self.real})NAN;"
                yield f"if (isnan(y[0])) return status | {self.name}_INVALID;"
            case Softmax():
                yield f"{self.real} top = y[0], total = 0;"
                yield f"{each_output} top = {o.maximum('top', 'y[i]')};"
                yield f"{each_output} total += y[i] = {o.exp('y[i] - top')};"
                yield f"{each_output} y[i] /= total;"
            case Decode(targets):
                for n, target in enumerate(targets):
                    yield f"y[{n}] = {f.decoded_formula(o, target, f'y[{n}]')};"


def _real(interface: Interface) -> str:
    return "float" if interface.is_float32 else "double"


def _filled(template: str, interface: Interface, name: str) -> str:
    return template.replace("REAL", _real(interface)).replace("NAME", name)


def _description(interface: Interface, body: _Body) -> list[str]:
    size = 4 if interface.is_float32 else 8
    return [
        *interface.description(),
        "The result is 0 if all is well, and else a sum of:",
        *(f"  {1 << bit} ({flag}): {text}" for bit, (flag, text) in enumerate(_FLAGS.items())),
        f"Memory: {size * body.constants:,} bytes of constant weights, and {size * body.working:,} "
        "bytes of arrays on the stack.",
    ]


def write(interface: Interface, path: Path) -> None:
    name, real, body = _name(path), _real(interface), _Body(interface, _name(path))
    inputs, outputs = len(interface.schema.inputs), interface.schema.output_count
    linkage = "" if path.suffix.lower() in _SOURCES else "static inline "
    signature = f"{linkage}int {name}_predict(const {real} inputs[{inputs}], {real} y[{outputs}])"
    members = interface.fitted.network.members
    helpers = (_DENSE if members else "") + (_CURVE if any(m.curves for m in members) else "")
    flags = ", ".join(f"{name}_{flag} = {1 << bit}" for bit, flag in enumerate(_FLAGS))
    lines = [
        "/* A model exported by tfann. Do not compile it with -ffast-math, which drops NaN.",
        *f.comment(["", signature + ";", "", *_description(interface, body)], " *"),
        " */",
        f"#ifndef TFANN_{name}_INCLUDED\n#define TFANN_{name}_INCLUDED\n",
        f"#include <math.h>\n\nenum {{ {name}_INPUTS = {inputs}, {name}_OUTPUTS = {outputs} }};",
        f"enum {{ {flags} }};\n",
        *body.tables,
        _filled(helpers, interface, name),
        signature + "\n{",
        *(f"    {line}" for line in body.code),
        "}\n\n#endif\n",
    ]
    path.write_text("\n".join(lines), "utf-8")


def _name(path: Path) -> str:
    return identifiers([path.stem], "model")[0]


def _compile_command(source: Path, program: Path) -> list[Any]:
    """That of the first compiler that makes a program which runs here."""
    source.write_text(_PROBE, "ascii")
    for compiler in filter(None, map(shutil.which, ("cc", "gcc", "clang"))):
        command = [compiler, "-std=c99", source, "-o", program, "-lm"]
        if works(command) and works([program]):
            return command
    raise NotRun("there is no C compiler that works")


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    source, program = path.with_name("tfann-check.c"), path.with_name("tfann-check.exe")
    command = _compile_command(source, program.absolute())
    source.write_bytes(path.read_bytes() + _filled(_DRIVER, interface, _name(path)).encode())
    run_program(command)
    values = values.astype(np.float32 if interface.is_float32 else np.float64)
    values.tofile(path.with_name("tfann-check.bin"))  # on Windows, standard input is text
    return np.array(run_program([program.absolute()], folder=path.parent).split(), float)


FORMAT = Format(
    write, run, offers_float32=True, describe=lambda own: _description(own, _Body(own, "model"))
)
