"""One C99 function that needs only math.h and allocates nothing."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfann.exports import formulas as f
from tfann.exports.interface import Format, Interface, identifiers
from tfann.exports.programs import NotRun, run_program, works
from tfann.exports.steps import Add, Begin, Decode, Dense, Encode, Screen, Softmax, Step

C = f.Dialect(
    {"maximum": "fmax({}, {})", "minimum": "fmin({}, {})", "abs": "fabs({})"}
    | {"where": "({} ? {} : {})", "equal": "({} == {})", "isnan": "(isnan({}) != 0)"}
)
_DENSE = """
static void NAME_dense(const double *w, int inputs, int units, const double *in, double *out)
{
    int i, j;
    for (j = 0; j < units; j++) out[j] = w[(long)inputs * units + j];
    for (i = 0; i < inputs; i++)
        for (j = 0; j < units; j++) out[j] += in[i] * w[(long)i * units + j];
}
"""
_CURVE = """
static void NAME_curve(const double *knots, const double *values, int count, int depth,
                       double x, double *out)
{
    int k = 0, d;
    double t;
    while (k < count - 2 && x >= knots[k + 1]) k++;
    t = fmin(fmax((x - knots[k]) / (knots[k + 1] - knots[k]), 0.0), 1.0);
    for (d = 0; d < depth; d++)
        out[d] = (1 - t) * values[k * depth + d] + t * values[(k + 1) * depth + d];
}
"""
_PROBE = "#include <math.h>\n#include <stdio.h>\nint main(void) { return 0; }\n"
_DRIVER = """
#include <stdio.h>
int main(void) {
    double in[NAME_INPUTS], out[NAME_OUTPUTS];
    while (fread(in, sizeof in, 1, stdin)) {
        NAME_predict(in, out);
        for (int i = 0; i < NAME_OUTPUTS; i++) printf("%.17g ", out[i]);
    }
}
"""


class _Body:
    """Renders steps as statements, and gathers the constant tables that they need."""

    def __init__(self, name: str, features: int, outputs: int) -> None:
        self.name, self.features, self.outputs = name, features, outputs
        self.tables: list[str] = []
        self.units = "x"  # the array that the next step reads

    def _table(self, array: np.ndarray) -> str:
        name, rows = f"{self.name}_w{len(self.tables)}", ",\n    ".join(f.number_lines(array, ", "))
        self.tables.append(f"static const double {name}[] = {{\n    {rows}\n}};")
        return name

    def rendered(self, step: Step) -> Iterator[str]:
        each_output = f"for (i = 0; i < {self.outputs}; i++)"
        match step:
            case Screen(inputs):
                for i, column in enumerate(inputs):
                    missing = " || ".join(f.missing_tests(C, column, f"inputs[{i}]"))
                    yield f"v[{i}] = {missing} ? (double)NAN : inputs[{i}];"
                    if tests := f.fault_tests(C, column, f"v[{i}]"):
                        yield f"fault |= {' || '.join(tests)};"
                yield f"{each_output} y[i] = fault ? (double)NAN : 0.0;"
                yield "if (fault) return;"
            case Encode(schema):
                for i, feature in enumerate(schema.features):
                    yield f"x[{i}] = {f.feature_formula(C, feature, f'v[{feature.input}]')};"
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
                    formula = f.activation(C, layer.activation, f"{out}[i]")
                    yield f"for (i = 0; i < {units}; i++) {out}[i] = {formula};"
                self.units = out
            case Add(shares):
                for o in np.flatnonzero(shares).tolist():
                    yield f"y[{o}] += {C(f'{self.units}[{o}]') * shares[o]};"
            case Softmax():
                yield "double top = y[0], total = 0.0;"
                yield f"{each_output} top = fmax(top, y[i]);"
                yield f"{each_output} total += y[i] = exp(y[i] - top);"
                yield f"{each_output} y[i] /= total;"
            case Decode(targets):
                for o, target in enumerate(targets):
                    yield f"y[{o}] = {f.decoded_formula(C, target, f'y[{o}]')};"


def write(interface: Interface, path: Path) -> None:
    schema, members, name = interface.schema, interface.fitted.network.members, _name(path)
    inputs, outputs = len(schema.inputs), schema.output_count
    widest = max(len(layer.bias) for member in members for layer in member.layers)
    first = max(len(member.layers[0].kernel) for member in members)
    body = _Body(name, len(schema.features), outputs)
    code = [f"double v[{inputs}], x[{first}], h[2][{widest}];", "int i, fault = 0;"]
    code += [line for step in interface.steps for line in body.rendered(step)]
    linkage = "static inline " if path.suffix == ".h" else ""
    signature = f"{linkage}void {name}_predict(const double inputs[{inputs}], double y[{outputs}])"
    helpers = _DENSE + _CURVE if any(member.curves for member in members) else _DENSE
    lines = [
        "/* A model exported by tfann. Do not compile it with -ffast-math, which drops NaN.",
        *f.comment(["", signature + ";", "", *interface.description()], " *"),
        " */",
        f"#ifndef TFANN_{name}_INCLUDED\n#define TFANN_{name}_INCLUDED\n",
        f"#include <math.h>\n\nenum {{ {name}_INPUTS = {inputs}, {name}_OUTPUTS = {outputs} }};\n",
        *body.tables,
        helpers.replace("NAME", name),
        signature + "\n{",
        *(f"    {line}" for line in code),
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
    source.write_bytes(path.read_bytes() + _DRIVER.replace("NAME", _name(path)).encode())
    run_program(command)
    return np.array(run_program([program.absolute()], values.tobytes("C")).split(), float)


FORMAT = Format(write, run)
