"""One C99 function that needs only math.h and allocates nothing."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tfann.exports import formulas as f
from tfann.exports.interface import Interface, NotRun, identifiers, run_program, works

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


def _members(interface: Interface, name: str) -> tuple[list[str], list[str]]:
    """The constant tables, and the statements that add up the members' outputs."""
    tables: list[str] = []
    code = []
    features, network = len(interface.schema.features), interface.network

    def table(array: np.ndarray) -> str:
        rows = ",\n    ".join(f.number_lines(array, ", "))
        tables.append(f"static const double {name}_w{len(tables)}[] = {{\n    {rows}\n}};")
        return f"{name}_w{len(tables) - 1}"

    for member, shares in zip(network.members, network.shares, strict=True):
        if curves := member.curves:
            count, knots, depth = curves.values.shape
            code += [
                f"for (i = 0; i < {count}; i++)",
                f"    {name}_curve({table(curves.knots)} + i * {knots}, {table(curves.values)} + "
                f"i * {knots * depth}, {knots}, {depth},",
                f"        x[(int){table(curves.features)}[i]], x + {features} + i * {depth});",
            ]
        source = "x"
        for depth, layer in enumerate(member.layers):
            (inputs, units), out = layer.kernel.shape, f"h[{depth % 2}]"
            weights = table(np.vstack([layer.kernel, layer.bias]))
            code.append(f"{name}_dense({weights}, {inputs}, {units}, {source}, {out});")
            if layer.activation != "linear":
                formula = f.activation(C, layer.activation, f"{out}[i]")
                code.append(f"for (i = 0; i < {units}; i++) {out}[i] = {formula};")
            source = out
        code += [f"y[{o}] += {C(f'{source}[{o}]') * s};" for o, s in enumerate(shares) if s]
    return tables, code


def write(interface: Interface, path: Path) -> None:
    schema, members, name = interface.schema, interface.network.members, _name(path)
    inputs, outputs = len(schema.inputs), schema.output_count
    widest = max(len(layer.bias) for member in members for layer in member.layers)
    first = max(len(member.layers[0].kernel) for member in members)
    code = [f"double v[{inputs}], x[{first}], h[2][{widest}];", "int i, fault = 0;"]
    for i, column in enumerate(schema.inputs):
        missing = " || ".join(f.missing_tests(C, column, f"inputs[{i}]"))
        code.append(f"v[{i}] = {missing} ? (double)NAN : inputs[{i}];")
        code += [f"fault |= {test};" for test in f.fault_tests(C, column, f"v[{i}]")]
    code += [
        f"for (i = 0; i < {outputs}; i++) y[i] = fault ? (double)NAN : 0.0;",
        "if (fault) return;",
    ]
    code += [
        f"x[{i}] = {f.feature_formula(C, x, f'v[{x.input}]')};"
        for i, x in enumerate(schema.features)
    ]
    tables, sums = _members(interface, name)
    code += sums
    if schema.classes:
        each = f"for (i = 0; i < {outputs}; i++)"
        code += ["double top = y[0], total = 0.0;", f"{each} top = fmax(top, y[i]);"]
        code += [f"{each} total += y[i] = exp(y[i] - top);", f"{each} y[i] /= total;"]
    else:
        code += [
            f"y[{o}] = {f.decoded_formula(C, t, f'y[{o}]')};" for o, t in enumerate(schema.targets)
        ]
    linkage = "static inline " * (path.suffix == ".h")
    signature = f"{linkage}void {name}_predict(const double inputs[{inputs}], double y[{outputs}])"
    has_curves = any(member.curves for member in members)
    lines = [
        "/* A model exported by tfann. Do not compile it with -ffast-math, which drops NaN.",
        *f.comment(["", signature + ";", "", *interface.description()], " *"),
        " */",
        f"#ifndef TFANN_{name}_INCLUDED\n#define TFANN_{name}_INCLUDED\n",
        f"#include <math.h>\n\nenum {{ {name}_INPUTS = {inputs}, {name}_OUTPUTS = {outputs} }};\n",
        *tables,
        (_DENSE + _CURVE * has_curves).replace("NAME", name),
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
