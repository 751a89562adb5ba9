"""One offline HTML page on which to try the model."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
from markupsafe import Markup

from tfann.errors import TfannError
from tfann.explain.contributions import Shapley
from tfann.explain.pages import render
from tfann.explain.verdict import in_brief, verdicts
from tfann.exports import formulas as f
from tfann.exports.interface import Format, Interface
from tfann.exports.page_data import packed, page_data
from tfann.exports.programs import NotRun, run_program, works
from tfann.exports.self_check import compare
from tfann.model.validation import LEVEL
from tfann.schema.operations import PRIMITIVES

JAVASCRIPT = f.Dialect(
    {name: f"Math.{name}({{}})" for name in PRIMITIVES if name != "tanh"}
    | {"power": "Math.pow({}, {})", "less_equal": "({} <= {})"}
    | {"maximum": "Math.max({}, {})", "minimum": "Math.min({}, {})"}
    | {"isnan": "Number.isNaN({})", "isinf": "(Math.abs({}) === Infinity)"}
    | {"equal": "({} === {})", "where": "({} ? {} : {})"}
)
_EXPLAINED_INPUTS = 500  # the contributions of more would take the check too long


def _functions(name: str, argument: str, formulas: list[object]) -> list[str]:
    return [f"const {name} = [", *(f"  ({argument}) => {own}," for own in formulas), "];"]


def _law(interface: Interface) -> list[str]:
    """Its readings, each of one input; and its value from those u, for the parameters p."""
    o, law = JAVASCRIPT, interface.fitted.network.law
    if law is None:
        return ["const READINGS = [], LAW = null;"]
    read: list[object] = [f.feature_formula(o, feature, "v") for feature in law.terms.features]
    u, p = (
        [o(f"{name}[{i}]") for i in range(n)]
        for name, n in (("u", len(read)), ("p", len(law.parameters)))
    )
    return [
        *_functions("READINGS", "v", read),
        f"const LAW = (u, p) => {law.value(o, u, p)};",
        f"const CORRECTED = (value, y) => {law.corrected(o('value'), o('y'))};",
    ]


def _formulas(interface: Interface) -> Markup:
    """What is particular to this model and cannot be data. None of it is users' text."""
    o, schema = JAVASCRIPT, interface.schema
    missing: list[object] = [" || ".join(f.missing_tests(o, c, "v")) for c in schema.inputs]
    faults: list[object] = [" || ".join(f.fault_tests(o, c, "v")) or "false" for c in schema.inputs]
    layers = (layer for member in interface.fitted.network.members for layer in member.layers)
    loop = "for (let i = 0; i < h.length; i++) h[i] = {};"
    activations = [
        f"  {name}(h) {{ {loop.format(f.activation(o, name, 'h[i]'))} }},"
        for name in dict.fromkeys(layer.activation for layer in layers)
    ]
    lines = [
        *_functions("MEANS_MISSING", "v", missing),
        *_functions("IS_FAULT", "v", faults),
        *_functions("FEATURES", "v", [f.feature_formula(o, own, "v") for own in schema.features]),
        *_functions("DECODERS", "y", [f.decoded_formula(o, own, "y") for own in schema.targets]),
        *_law(interface),
        "const ACTIVATIONS = {",
        *activations,
        "};",
    ]
    return Markup("\n".join(lines))


def write(interface: Interface, path: Path) -> None:
    fitted, schema = interface.fitted, interface.schema
    if path.suffix.lower() not in (".html", ".htm"):
        raise TfannError(f"A page's name must end in .html; rename {path.name}.")
    names = [target.name for target in schema.targets]
    page = render(
        "page.html",
        targets=names,
        verdicts=in_brief(verdicts(fitted, interface.config.shown_precision)),
        ties=[tie.text(schema.inputs) for tie in fitted.ties],
        has_intervals=fitted.has_intervals(LEVEL),
        rows=fitted.outcome.rows,
        model=page_data(interface),
        formulas=_formulas(interface),
    )
    path.write_text(page, "utf-8")


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    """It checks the intervals and the contributions on the way."""
    node, fitted = shutil.which("node") or shutil.which("nodejs"), interface.fitted
    if not node or not works([node, "--eval", "atob('')"]):
        raise NotRun("it needs Node.js 16 or later")
    [engine] = re.findall('<script id="engine">(.*?)</script>', path.read_text("utf-8"), re.S)
    explains = values.shape[1] <= _EXPLAINED_INPUTS
    check = render("page_check.js", rows=list(map(packed, values)), explains=explains)
    found = json.loads(run_program([node], (engine + check).encode()))
    predicted = np.array(found["predicted"], float)
    is_plain = np.isfinite(predicted).all(axis=1)
    seen = np.array(found["values"], float)[is_plain]
    if fitted.has_intervals(LEVEL):
        ends = np.array(found["intervals"], float)[is_plain].transpose(2, 0, 1)
        compare(interface, ends, fitted.predict(seen, LEVEL)[1:], "intervals")
    if explains and is_plain[0]:
        shapley = Shapley(fitted)  # rounding must not make it stop a round sooner or later
        shapley.orders, shapley.tolerance = shapley.orders[: found["rounds"]], 0.0
        expected = shapley.contributions(seen[:1], fitted.predict(seen[:1]))[0] + shapley.baseline
        compare(interface, np.array(found["sizes"], float) + found["baseline"], expected, "bars")
    return predicted


def describe(interface: Interface) -> list[str]:
    return ["Open it in any browser. It needs no network, and holds no training rows."]


FORMAT = Format(write, run, has_strings=True, describe=describe)
