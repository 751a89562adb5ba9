"""A formula in every export. Each export's self-check compares it with `predict`."""

import runpy

import numpy as np
import pytest
from helpers import program, smooth, with_alloy

import tfann

FILES = {
    "savedmodel": "m",
    "keras": "m.keras",
    "onnx": "m.onnx",
    "litert": "m.tflite",
    "c": "m.c",
    "python": "m.py",
    "matlab": "m.m",
    "excel": "m.xlsx",
    "equation": "m.txt",
    "html": "m.html",
}
PROGRAMS = {"c": "gcc", "matlab": "octave-cli", "excel": "soffice", "html": "node"}
# It has no value where b passes a + 1, as it does in some of the self-check's rows.
COMMON = (
    "k * sqrt(a + 1 - b)^n - 2 / (1 + c) + exp(-a^2) * (alloy != 'q') + min(b, c, 1) * (a > 1.01)"
    " + log10(1 + abs(b - c)) * cos(a) + round(c * 0.93) / ceil(b + 0.37) - tanh(a) * sin(b)"
)
RARE = "k * asin(a / 3) + acos(b / 3) * atan(c) + tan(a / 2) - sinh(b) / cosh(n * c)"


@pytest.fixture(scope="module")
def frame():
    return with_alloy(smooth(70), ["p", "q"]).query("b < a + 0.9")


@pytest.fixture(scope="module")
def models(frame):
    grown = frame.assign(y=np.exp(frame.a) * (2 + frame.b) + frame.y / 50)
    corrected = tfann.train(grown, formula="k * exp(n * a)", correction="auto")
    assert corrected.fitted.network.members
    return {
        "common": tfann.train(frame.assign(y=frame.y + 4), formula=COMMON),
        "rare": tfann.train(frame.assign(y=frame.y + 4), formula=RARE, log="y"),
        "corrected": corrected,
    }


@pytest.mark.parametrize("kind", ["common", "rare", "corrected"])
@pytest.mark.parametrize("name", FILES)
def test_every_export_computes_it(models, name, kind):
    if name in PROGRAMS:
        program(PROGRAMS[name])
    if (name, kind) == ("litert", "rare"):
        with pytest.raises(tfann.TfannError, match="no function asin"):
            models[kind].export(name, FILES[name])
        return
    assert models[kind].export(name, FILES[name])["largest_difference"] < 1e-3


def test_float32_exports_give_a_formula_its_input_without_the_offset(frame):
    model = tfann.train(frame.assign(a=frame.a + 5000), formula="k * b * log(a)")
    assert "MINUS 5001" in str(model.export("c", "m.c", float32=True)["description"])


def test_an_export_computes_the_formula_as_python_would_and_prints_its_numbers(frame):
    model = tfann.train(frame.assign(y=2.5 * frame.a**1.5 / frame.b), formula="k * a^n / b")
    model.export("python", "m.py")
    found = runpy.run_path("m.py")["predict"]({"a": [4, -1, 4], "b": [2, 1, 0]})
    np.testing.assert_allclose(found, [10, np.nan, np.nan])
    model.export("equation", "m.txt")
    with open("m.txt", encoding="utf-8") as text:
        assert "y1 = 2.5 * ((x1)^(1.5)) / x2" in text.read()
