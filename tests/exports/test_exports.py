"""Each export in its real consumer, called as its documentation says."""

import ctypes
import json
import re
import runpy
import shlex
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import QUICK, options, plane, process, program, smooth

import tfann
from tfann.exports import equation
from tfann.exports.formats import FORMATS
from tfann.model.activations import ACTIVATIONS
from tfann.model.network import Layer, Member, single

LEVELS = sorted(['="x" */ %d', "钢", "a*\\", "it's"], key=str.casefold)
NAMES = ["m/s", "m s", '温度 */ "T" %', "=day", "clock"]
SAFE = ["m_s", "m_s_2", "T", "day", "clock"]
FILES = {"savedmodel": "sm", "keras": "m.keras", "onnx": "m.onnx", "litert": "m.tflite", "c": "m.c"}
FILES |= {"python": "m.py", "matlab": "m.m", "excel": "m.xlsx", "equation": "m.txt"}
FILES |= {"html": "m.html"}
NO_TFANN = "import sys; sys.modules['tfann'] = None\nimport json, numpy as np\n"


def awkward(rows, seed):
    base, rng = smooth(rows, seed), np.random.default_rng(seed)
    codes, days = rng.integers(0, 4, rows), rng.integers(0, 900, rows)
    columns = [base.a.where(base.index % 7 > 0), 10**base.b, np.array(LEVELS)[codes]]
    columns += [pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D"), 1.7e9 + 50 * base.c]
    frame = pd.DataFrame(dict(zip(NAMES, columns, strict=True)))
    return frame.assign(y=base.y + codes + np.sin(days / 58), z=np.exp(base.b - base.c))


ROWS = awkward(15, 1)[NAMES]
CODES = ROWS.assign(
    **{
        NAMES[2]: ROWS[NAMES[2]].map(LEVELS.index),
        "=day": (ROWS["=day"] - pd.Timestamp(0)).dt.total_seconds(),
    }
).to_numpy(float)
UNKNOWN = np.vstack([CODES, [1, 2, 4, 1.66e9, 1.7e9]])  # the last row's code means nothing


@pytest.fixture(scope="module", params=["named", "blend", "classifier"])
def model(request):
    frame = awkward(150, 0)
    if request.param == "classifier":
        frame = frame.drop(columns="z").assign(
            y=np.array(["=lo", "m'd", "高"])[pd.qcut(frame.y, 3, labels=False)]
        )
        settings = {"optimizer": "adam", "total_step": 200, "every_hidden_floor_num": 5}
        return tfann.train(frame, task="classification", log="m s", **settings)
    settings = {"target": ["y", "z"], "log": ["m s", "z"], "target_range": {"y": [1.5, 5.5]}}
    with pytest.MonkeyPatch.context() as patch:  # so small a table alone gets no binned members
        patch.setattr("tfann.auto.adam_families._keras_pays", lambda _: True)
        found = tfann.train(frame, **settings, **QUICK if request.param == "named" else {})
    assert np.isin([1.5, 5.5], found.predict(ROWS)[:, 0]).any()
    assert request.param == "named" or any(member.curves for member in found.fitted.network.members)
    return found


def assert_agrees(model, found, has_unknown=True):
    expected = model.predict_proba(ROWS) if model.classes else model.predict(ROWS)
    found = np.reshape(np.array(found, float), (-1, expected.shape[1]))
    np.testing.assert_allclose(found[: len(ROWS)], expected, atol=1e-4, rtol=1e-5)
    assert len(found) == len(ROWS) + has_unknown and np.isnan(found[len(ROWS) :]).all()


def exported(model, name):
    result = model.export(name, FILES[name])
    assert result["largest_difference"] < 1e-3 and list(result["inputs"].values()) == SAFE
    return list(result["outputs"].values())


def text_inputs():
    inputs = dict(zip(SAFE, UNKNOWN.T.copy(), strict=True))
    return inputs | {"T": np.array([*ROWS[NAMES[2]], "titanium"], object)}


def offsets(description):
    return [
        float(m[1]) if (m := re.search(r"MINUS (\d+)", line)) else 0 for line in description[1:6]
    ]


def shifted(name):
    """Subtracts the offsets that the file's own README names."""
    found = offsets(zipfile.ZipFile(name).read("README.txt").decode().splitlines())
    assert found[3] and found[4]
    return (UNKNOWN - found).astype(np.float32)


def test_savedmodel_and_keras_in_a_process_without_tfann(model):
    outputs = exported(model, "savedmodel")
    exported(model, "keras")
    inputs = {name: cells.tolist() for name, cells in text_inputs().items()}
    script = """
import keras, tensorflow as tf
inputs, outputs, matrix = json.load(sys.stdin)
loaded = tf.saved_model.load("sm")
named = {k: tf.constant(v, tf.string if k == "T" else tf.float64) for k, v in inputs.items()}
served = loaded.signatures["serving_default"](**named)
model, x = keras.models.load_model("m.keras"), np.array(matrix, "f")
before = model.predict(x, verbose=0)
model.compile("adam", "mse")
losses = model.fit(x[:-1], before[:-1] * 0.9, epochs=2, verbose=0).history["loss"]
print(json.dumps([np.column_stack([served[o] for o in outputs]).tolist(), before.tolist(), losses]))
"""
    given = json.dumps([inputs, outputs, shifted("m.keras").tolist()])
    served, from_keras, losses = process(sys.executable, "-c", NO_TFANN + script, input=given).json
    assert_agrees(model, served)
    assert_agrees(model, from_keras)
    assert np.isfinite(losses).all() and losses[0] != losses[1]


def test_html_checks_itself_and_the_report_draws_no_blend(model):
    program("node", "nodejs")
    assert exported(model, "html")
    model.report("r.html")
    is_blend = "families" in model.outcome
    assert ("Learning curve" in Path("r.html").read_text("utf-8")) != is_blend
    assert ("<h2>Network" in Path("r.html").read_text("utf-8")) != is_blend


def test_onnx(model):
    import onnxruntime

    outputs = exported(model, "onnx")
    assert_agrees(
        model, np.column_stack(onnxruntime.InferenceSession("m.onnx").run(outputs, text_inputs()))
    )


def test_litert(model):
    from ai_edge_litert.interpreter import Interpreter

    outputs = exported(model, "litert")
    found = Interpreter("m.tflite").get_signature_runner()(
        **dict(zip(SAFE, shifted("m.tflite").T.copy(), strict=True))
    )
    assert_agrees(model, np.column_stack([found[name] for name in outputs]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_c(model, dtype):
    gcc, result = program("gcc"), model.export("c", "m.c", float32=dtype is np.float32)
    flags = "-std=c99 -Wall -Wextra -Wdouble-promotion -Wfloat-conversion -pedantic -Werror -O1"
    process(gcc, *flags.split(), "-fstack-usage", "-shared", "-fPIC", "m.c", "-o", "m.so", "-lm")
    library, text = ctypes.CDLL(str(Path("m.so").absolute())), Path("m.c").read_text("utf-8")

    def call(row):
        row, out = (
            (row - offsets(result["description"])).astype(dtype),
            np.zeros(len(result["outputs"]), dtype),
        )
        return library.m_predict(row.ctypes, out.ctypes), out

    assert_agrees(model, [call(row)[1] for row in UNKNOWN])
    usual, statuses = np.array([1, 10, 2, 1.66e9, 1.7e9 + 50]), []
    for place, value in [(0, 1), (0, np.nan), (4, -np.inf), (2, 4), (2, 0.5), (0, 9), (1, -1)]:
        statuses.append(call(np.where(np.arange(5) == place, value, usual))[0])
    assert statuses == [0, 1, 1, 2, 2, 4, 2 + 4]
    assert re.findall("#include.*", text) == ["#include <math.h>"]
    weights, stack = (
        int(n.replace(",", "")) for n in re.findall(r"([\d,]+) bytes", result["description"][-1])
    )
    symbols = (line.split() for line in process(program("nm"), "-S", "m.so").out.splitlines())
    assert 0 <= weights - sum(int(s[1], 16) for s in symbols if s[-1].startswith("m_w")) < 200
    frames = re.search(r"m_predict\t(\d+)", next(Path().glob("*.su")).read_text())
    assert abs(int(frames[1]) - stack) < 250


def test_python(model):
    exported(model, "python")
    rows = {name: cells.tolist() for name, cells in ROWS.astype({"=day": str}).items()}
    script = "import m; print(json.dumps(m.predict(json.load(sys.stdin)).tolist()))"
    assert_agrees(
        model, process(sys.executable, "-c", NO_TFANN + script, input=json.dumps(rows)).json, False
    )


def test_matlab(model):
    octave = program("octave-cli", "octave")
    exported(model, "matlab")
    np.savetxt("x.txt", UNKNOWN)
    assert_agrees(
        model, process(octave, "--eval", "printf('%.15g ', m(load('x.txt'))')").out.split()
    )


def refuses_for_size(model, name):
    if not any(member.curves for member in model.fitted.network.members):
        return False
    with pytest.raises(tfann.TfannError, match="at most .* max_weights=1"):
        model.export(name, FILES[name])
    return True


def test_excel_filled_down(model):
    from openpyxl.formula.translate import Translator

    office = program("soffice")
    if refuses_for_size(model, "excel"):
        return
    outputs, book = exported(model, "excel"), openpyxl.load_workbook("m.xlsx")
    sheet = book["Predict"]
    assert [(cell.value, cell.data_type) for cell in sheet[1][:5]] == [
        (name, "s") for name in NAMES
    ]
    rows = [*ROWS.astype(object).to_numpy().tolist(), [1, 2, "a?\\", ROWS["=day"][0], 1.7e9]]
    for line, values in enumerate(rows, 2):
        for source in sheet[2]:
            cell = sheet.cell(line, source.column)
            if source.column > 5:
                cell.value = Translator(source.value, source.coordinate).translate_formula(
                    cell.coordinate
                )
            else:
                cell.value = None if pd.isna(value := values[source.column - 1]) else value
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
    book.save("typed.xlsx")
    profile = f"-env:UserInstallation={Path('office').absolute().as_uri()}"
    process(office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "done", "typed.xlsx")
    assert_agrees(
        model, pd.read_excel("done/typed.xlsx", engine="openpyxl").iloc[:, 5 : 5 + len(outputs)]
    )


def test_equation(model):
    if refuses_for_size(model, "equation"):
        return
    outputs = exported(model, "equation")
    text, latex = Path("m.txt").read_text("utf-8").split("The same in LaTeX:")
    known = {
        "tanh": np.tanh,
        "max": np.maximum,
        "min": np.minimum,
        "ln": np.log,
        "exp": np.exp,
        "sin": np.sin,
        "missing": np.isnan,
        "pick": np.where,
    }
    known |= {f"x{n}": column for n, column in enumerate(CODES.T, 1)}
    exec(text.replace("if(", "pick("), known)
    assert_agrees(model, np.column_stack([known[f"y{n + 1}"] for n in range(len(outputs))]), False)
    assert r"\tanh" in latex and not re.search(r"(?<!\\)%", latex.split("\n", 3)[3])


@pytest.mark.parametrize("name", FORMATS)
def test_every_activation_passes_the_self_check(saved, name):
    for needed in {"c": ["gcc"], "matlab": ["octave"], "excel": ["soffice"]}.get(name, []):
        program(needed)
    model, rng = tfann.load(saved), np.random.default_rng(0)
    layers = [Layer(rng.normal(size=(3, 3)), rng.normal(size=3), a) for a in ACTIVATIONS]
    network = single(Member((*layers, Layer(np.ones((3, 1)), np.zeros(1), "linear"))))
    model.fitted = replace(model.fitted, network=network)
    assert model.export(name, FILES[name])["largest_difference"] < 1e-4


def test_a_mismatch_is_an_error_and_keeps_the_earlier_file(saved, cli, monkeypatch):
    arguments = ["export", "--model", saved, "--format", "python", "--output", "m.py"]
    assert "largest difference" in cli(*arguments).out
    before = Path("m.py").read_bytes()
    monkeypatch.setattr("tfann.exports.formulas.decoded_formula", lambda o, target, output: output)
    assert "predictions differ" in cli(*arguments, code=2).err
    assert Path("m.py").read_bytes() == before


def test_absent_runtimes_and_extras_are_said(saved, cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "not run" in cli("export", "--model", saved, "--format", "c", "--output", "m.c").out
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert (
        'pip install ".[onnx]"'
        in cli("export", "--model", saved, "--format", "onnx", "--output", "m.onnx", code=2).err
    )


def test_a_savedmodel_replaces_only_an_earlier_one(saved):
    model = tfann.load(saved)
    for _ in range(2):
        model.export("savedmodel", "sm")
    Path("sm/thesis.txt").write_text("mine")
    with pytest.raises(tfann.TfannError, match="not an earlier"):
        model.export("savedmodel", "sm")


@pytest.mark.parametrize("scaling", ["minmax", "none"])
def test_the_workbook_under_excels_own_rules(scaling, monkeypatch):
    import formulas

    monkeypatch.setenv("PATH", "")  # LibreOffice counts a logical cell as 1, and Excel as 0
    frame = smooth(90).assign(kind=["p", "q", "r"] * 30, b=lambda f: f.b.where(f.index % 9 > 0))
    model = tfann.train(
        frame.assign(y=frame.y + [0, 9, 4] * 30), target="y", scaling=scaling, **QUICK
    )
    model.export("excel", "m.xlsx")
    rows, book = frame[model.inputs][:3], openpyxl.load_workbook("m.xlsx")
    for cells, values in zip(book["Predict"]["A2:D4"], rows.to_numpy(), strict=True):
        for cell, value in zip(cells, values, strict=True):
            cell.value = None if pd.isna(value) else value
    book.save("typed.xlsx")
    solved = formulas.ExcelModel().loads("typed.xlsx").finish().calculate()
    found = [solved[f"'[typed.xlsx]PREDICT'!E{line}"].value[0, 0] for line in (2, 3, 4)]
    np.testing.assert_allclose(found, model.predict(rows), rtol=1e-9)


def test_a_workbook_wider_than_a_sheet_is_refused():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 5500))).add_prefix("x")
    model = tfann.train(frame, hidden_floors_num=0, optimizer="adam", total_step=0)
    with pytest.raises(tfann.TfannError, match="16,384"):
        model.export("excel", "m.xlsx")


@pytest.mark.parametrize("levels", [["1.0", "2.0", "3.0"], ["1", "2", "3"], ["01", "1.50", "2"]])
def test_levels_that_are_numbers_match_however_they_were_loaded(levels):
    import onnxruntime

    frame = smooth(90).assign(grade=levels * 30)
    frame.assign(y=frame.y + [0, 9, 4] * 30).to_csv("t.csv", index=False)
    model = tfann.train("t.csv", target="y", categorical="grade", **QUICK)
    model.export("python", "m.py")
    model.export("onnx", "m.onnx")
    expected, predict = model.predict("t.csv"), runpy.run_path("m.py")["predict"]
    for dtype in (None, {"grade": str}, {"grade": "float32"}):
        rows = pd.read_csv("t.csv", dtype=dtype)
        np.testing.assert_allclose(predict(rows), expected, atol=1e-9)
        np.testing.assert_allclose(model.predict(rows), expected)
        named = {name: rows[name].to_numpy() for name in "abc"}
        named["grade"] = rows.grade.astype(str).to_numpy(object)
        np.testing.assert_allclose(
            onnxruntime.InferenceSession("m.onnx").run(None, named)[0], expected
        )


def test_a_header_may_be_included_twice(saved):
    tfann.load(saved).export("c", "m.h")
    Path("main.c").write_text('#include "m.h"\n#include "m.h"\nint main(void) { return m_INPUTS; }')
    process(program("gcc"), "main.c", "-o", "main", "-lm")
    assert process("./main", check=False).code == 3


@pytest.mark.parametrize(
    ("name", "broken"), [("c", "cc"), ("matlab", "octave"), ("excel", "soffice")]
)
def test_a_program_that_does_not_work_means_not_checked(saved, monkeypatch, name, broken):
    Path(broken).write_text("#!/bin/sh\nexit 1\n")
    Path(broken).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path().absolute()))
    assert tfann.load(saved).export(name, FILES[name])["largest_difference"] is None
    assert Path(FILES[name]).exists()


def test_the_command_in_a_refusal_makes_a_model_that_is_small_enough(cli, monkeypatch):
    monkeypatch.setattr("tfann.exports.equation.FORMAT", replace(equation.FORMAT, most_weights=25))
    smooth().to_csv("t.csv", index=False)
    cli("train", "t.csv", *options(**QUICK, time_limit=1))
    command = cli("export", "--format", "equation", "--output", "m.txt", code=2).err
    cli(*shlex.split(command.partition("tfann ")[2]))
    cli("export", "--model", "compact", "--format", "equation", "--output", "m.txt")
    assert tfann.load("compact").fitted.network.size <= 25


def test_litert_tensors_are_in_the_stated_order():
    from ai_edge_litert.interpreter import Interpreter

    frame = smooth().set_axis(["z", "b", "m", "y"], axis=1).eval("a = z + 10 * b + 100 * m")
    plane(frame.assign(y=-frame.z), target=["y", "a"]).export("litert", "m.tflite")
    interpreter = Interpreter("m.tflite")
    interpreter.allocate_tensors()
    for details, value in zip(interpreter.get_input_details(), [1, 2, 0.5], strict=True):
        interpreter.set_tensor(details["index"], np.float32([value]))
    interpreter.invoke()
    found = [interpreter.get_tensor(own["index"])[0] for own in interpreter.get_output_details()]
    assert found == pytest.approx([-1, 71], abs=1e-3)


def test_the_python_export_reads_zones_and_markers_as_predict_does():
    import polars as pl
    import pyarrow as pa

    times = pd.date_range("2024-03-01", periods=240, freq="h", tz="Asia/Tokyo")
    frame = smooth().assign(a=times, y=lambda f: f.y + f.index)
    frame.loc[::9, "b"], frame.loc[::7, "c"] = -999.9, -1
    model = plane(frame, missing="-1")
    model.export("python", "m.py")
    frame = frame.astype({"b": "float32"})
    for data in (frame, pl.from_pandas(frame), pa.table(frame)):
        np.testing.assert_allclose(runpy.run_path("m.py")["predict"](data), model.predict(frame))


def test_a_header_of_any_name_may_be_included_in_two_files(saved):
    tfann.load(saved).export("c", "m.hpp")
    for name, code in (("a.c", "int main(void) { return 0; }"), ("b.c", "")):
        Path(name).write_text(f'#include "m.hpp"\n{code}\n')
    assert process(program("gcc"), "a.c", "b.c", "-lm", check=False).code == 0
