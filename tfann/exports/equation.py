"""The model as equations for a paper: a .tex file, or plain text followed by the LaTeX."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from tfann.exports import formulas as f
from tfann.exports.interface import Interface, quoted
from tfann.network import NUMPY

MOST_WEIGHTS = 1000
FILLS_ALL = False  # only inputs that had gaps in training get a rule for them
_TEX_SIGNS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_HEADING = "The same in LaTeX:"


def _digits(number: float) -> str:
    return f"{number:.15g}" if abs(number) >= 1e4 else f"{number:.9g}"


TEXT = f.Dialect(
    {"maximum": "max({}, {})", "minimum": "min({}, {})", "log": "ln({})"}
    | {"where": "if({}, {}, {})", "isnan": "missing({})", "equal": "({} == {})"},
    _digits,
)
LATEX = f.Dialect(
    {name: rf"\{name}({{}})" for name in ("exp", "sin", "tanh")}
    | {"maximum": r"\max({}, {})", "minimum": r"\min({}, {})", "log": r"\ln({})", "abs": "|{}|"}
    | {"erf": r"\mathrm{{erf}}({})", "where": r"\mathrm{{if}}({}, {}, {})", "*": r"{} \cdot {}"}
    | {"isnan": r"\mathrm{{missing}}({})", "equal": "[{} = {}]"},
    lambda number: re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", _digits(number)),
)


def _equations(interface: Interface, o: f.Dialect, symbol: str) -> list[tuple[str, Any]]:
    schema, network = interface.schema, interface.network
    equations: list[tuple[str, Any]] = []

    def define(letter: str, formula: Any) -> str:
        number = 1 + sum(name[0] == letter for name, _ in equations)
        equations.append((symbol.format(letter, number), formula))
        return equations[-1][0]

    def weighted(constant: float, weights: np.ndarray, names: list[str]) -> Any:
        total: Any = o(constant) if constant or not weights.any() else None
        for weight, name in zip(weights, names, strict=True):
            if weight and total is None:
                total = o(name) * weight
            elif weight:
                term = abs(float(weight)) * o(name)
                total = total + term if weight > 0 else total - term
        return total

    x = [
        define(
            "u",
            f.feature_formula(
                o, x, symbol.format("x", x.input + 1), schema.inputs[x.input].has_missing
            ),
        )
        for x in schema.features
    ]
    lasts = []
    for member in network.members:
        names = x
        for layer in member.layers:
            sums = [
                weighted(bias, w, names) for bias, w in zip(layer.bias, layer.kernel.T, strict=True)
            ]
            if layer.activation not in ("linear", "tanh", "relu", "sigmoid"):  # these name z once
                sums = [define("z", total) for total in sums]
            names = [define("h", f.activation(o, layer.activation, total)) for total in sums]
        lasts.append(names)
    outputs = [
        weighted(0, shares, list(names))
        for shares, names in zip(network.shares.T, zip(*lasts, strict=True), strict=True)
    ]
    if schema.classes:
        odds = [define("e", o.exp(output)) for output in outputs]
        results = [o(odd) / weighted(0, np.ones(len(odds)), odds) for odd in odds]
    else:
        results = [f.decoded_formula(o, t, y) for t, y in zip(schema.targets, outputs, strict=True)]
    for result in results:
        define("y", result)
    return equations


def _legend(interface: Interface) -> list[tuple[str, int, str]]:
    schema = interface.schema
    inputs = [
        ("x", n, interface.input_text(n - 1, False)) for n in range(1, len(schema.inputs) + 1)
    ]
    return inputs + [("y", n, quoted(name)) for n, name in enumerate(schema.output_names(), 1)]


def _latex(interface: Interface) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\~^#$%&_{}]", lambda m: _TEX_SIGNS.get(m[0], "\\" + m[0]), text)

    lines = [
        rf"\noindent ${letter}_{{{n}}}$: {escaped(text)}\par"
        for letter, n, text in _legend(interface)
    ]
    # Inline mathematics, because it breaks long sums across lines by itself.
    lines += [
        rf"\noindent ${name} = {formula}$\par"
        for name, formula in _equations(interface, LATEX, "{}_{{{}}}")
    ]
    return "\n".join(["% Exported by tfann; include it with \\input.", *lines, ""])


def _text(interface: Interface) -> str:
    lines = [f"# {letter}{n}: {text}" for letter, n, text in _legend(interface)]
    lines += [f"{name} = {formula}" for name, formula in _equations(interface, TEXT, "{}{}")]
    return "\n".join(lines) + "\n"


def description(interface: Interface) -> list[str]:
    return [f"{letter}{n}: {text}" for letter, n, text in _legend(interface)]


def write(interface: Interface, path: Path) -> None:
    text = "" if path.suffix.lower() == ".tex" else f"{_text(interface)}\n{_LATEX_HEADING}\n\n"
    path.write_text(text + _latex(interface), "utf-8")


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    """Evaluates the plain text, which has the LaTeX's terms and digits and none of users' text."""
    known: dict[str, Any] = vars(NUMPY) | {
        "max": np.maximum,
        "min": np.minimum,
        "ln": np.log,
        "sin": np.sin,
    }
    known |= {"where": np.where, "missing": np.isnan}
    known |= {f"x{n}": column for n, column in enumerate(values.T, 1)}
    with np.errstate(all="ignore"):
        for name, formula in _equations(interface, TEXT, "{}{}"):
            known[name] = np.broadcast_to(
                eval(str(formula).replace("if(", "where("), known), len(values)
            )
    return np.column_stack([known[f"y{n + 1}"] for n in range(interface.schema.output_count)])
