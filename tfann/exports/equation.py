"""The model as equations for a paper: a .tex file, or plain text followed by the LaTeX."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from tfann.exports import formulas as f
from tfann.exports.interface import Format, Interface, quoted
from tfann.exports.steps import Add, Begin, Correct, Decode, Dense, Encode, Softmax
from tfann.model.network import NUMPY
from tfann.schema.encoding import Feature
from tfann.schema.operations import ARRAYS

_NAMES_SUM_ONCE = ("linear", "tanh", "relu", "sigmoid")  # the others need a symbol for it
_TEX_SIGNS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_HEADING = "The same in LaTeX:"


def _digits(number: float) -> str:
    return f"{number:.15g}" if abs(number) >= 1e4 else f"{number:.9g}"


TEXT = f.Dialect(
    {"maximum": "max({}, {})", "minimum": "min({}, {})", "log": "ln({})"}
    | {"where": "if({}, {}, {})", "isnan": "missing({})", "equal": "({} == {})"}
    | {"power": "(({})^({}))", "less_equal": "({} <= {})"},
    _digits,
)
LATEX = f.Dialect(
    {name: rf"\{name}({{}})" for name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")}
    | {name: rf"\arc{name[1:]}({{}})" for name in ("asin", "acos", "atan")}
    | {"sqrt": r"\sqrt{{{}}}", "power": "({})^{{{}}}", "floor": r"\lfloor {} \rfloor"}
    | {"less_equal": r"[{} \le {}]"}
    | {"maximum": r"\max({}, {})", "minimum": r"\min({}, {})", "log": r"\ln({})", "abs": "|{}|"}
    | {"erf": r"\mathrm{{erf}}({})", "where": r"\mathrm{{if}}({}, {}, {})", "*": r"{} \cdot {}"}
    | {"isnan": r"\mathrm{{missing}}({})", "equal": "[{} = {}]"},
    lambda number: re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", _digits(number)),
)


def _weighted(o: f.Dialect, constant: float, terms: list[tuple[float, str]]) -> Any:
    terms = [(float(weight), name) for weight, name in terms if weight]
    total: Any = o(constant)
    if terms and not constant:
        weight, name = terms.pop(0)
        total = o(name) * weight
    for weight, name in terms:
        term = abs(weight) * o(name)
        total = total + term if weight > 0 else total - term
    return total


def _equations(interface: Interface, o: f.Dialect, symbol: str) -> list[tuple[str, Any]]:
    """`symbol` joins a letter and a number."""
    equations: list[tuple[str, Any]] = []
    counts: Counter[str] = Counter()

    def define(letter: str, formula: Any) -> str:
        counts[letter] += 1
        equations.append((symbol.format(letter, counts[letter]), formula))
        return equations[-1][0]

    def feature_formula(feature: Feature) -> Any:
        value, column = (
            symbol.format("x", feature.input + 1),
            interface.schema.inputs[feature.input],
        )
        return f.feature_formula(o, feature, value, column.has_missing)

    y: list[list[tuple[float, str]]] = [[] for _ in range(interface.schema.output_count)]
    for step in interface.steps:
        match step:
            case Encode(schema):
                x = [define("u", feature_formula(feature)) for feature in schema.features]
            case Begin():
                h = x
            case Dense(layer):
                units = zip(layer.bias, layer.kernel.T, strict=True)
                sums = [_weighted(o, bias, list(zip(w, h, strict=True))) for bias, w in units]
                if layer.activation not in _NAMES_SUM_ONCE:
                    sums = [define("z", total) for total in sums]
                h = [define("h", f.activation(o, layer.activation, total)) for total in sums]
            case Add(shares):
                for terms, share, unit in zip(y, shares, h, strict=True):
                    terms.append((share, unit))
            case Correct(_, features):
                read = [feature_formula(feature) for feature in features]
                correction = define("c", _weighted(o, 0, y[0])) if step.has_networks else "0"
                y = [[(1.0, step.result(o, read, o(correction)))]]
            case Softmax():
                odds = [define("e", o.exp(_weighted(o, 0, terms))) for terms in y]
                for odd in odds:
                    define("y", o(odd) / _weighted(o, 0, [(1, each) for each in odds]))
            case Decode(targets):
                for target, terms in zip(targets, y, strict=True):
                    define("y", f.decoded_formula(o, target, _weighted(o, 0, terms)))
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
    known: dict[str, Any] = vars(ARRAYS) | vars(NUMPY)
    known |= {
        "max": np.maximum,
        "min": np.minimum,
        "ln": np.log,
        "where": np.where,
        "missing": np.isnan,
    }
    known |= {f"x{n}": column for n, column in enumerate(values.T, 1)}
    with np.errstate(all="ignore"):
        for name, formula in _equations(interface, TEXT, "{}{}"):
            code = str(formula).replace("if(", "where(").replace("^", "**")
            known[name] = np.broadcast_to(eval(code, known), len(values))
    y = np.column_stack([known[f"y{n + 1}"] for n in range(interface.schema.output_count)])
    return np.where(np.isfinite(y), y, np.nan)


# Only inputs that had gaps in training get a rule for them, to keep the equations short.
FORMAT = Format(write, run, guards_inputs=False, most_weights=1000, describe=description)
