import warnings

import nbformat
import numpy as np
import pandas as pd
import polars
import pytest
from helpers import ROOT, plane, smooth
from nbclient import NotebookClient
from test_docs import code_blocks

import tfann

X, Y = smooth()[["a", "b", "c"]], smooth().eval("2 * a - b")


def test_the_documented_notebook_in_a_jupyter_kernel(monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", "no-kernels")  # so that it is this Python's own
    sources = [code for _, code in code_blocks(ROOT / "docs" / "notebooks.md")]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    client, shown = NotebookClient(book, timeout=300, kernel_name="python3"), []
    process = client.process_message
    client.process_message = lambda message, *rest: (
        shown.append(message["content"].get("data", {})),
        process(message, *rest),
    )[1]
    client.execute()
    pages = [own.get("text/html", "") for own in shown]
    assert next(filter(None, pages)).startswith("starting <progress")
    assert any("predicts y very well" in page and "<table>" in page for page in pages)
    assert any("measured y" in own.get("image/svg+xml", "") for own in shown)
    kept = [output for cell in book.cells for output in cell.outputs]
    assert "<progress" not in str(kept) and "stderr" not in str(kept)


@pytest.mark.parametrize(
    ("x", "y", "target"),
    [
        (X, Y.rename("load"), "load"),
        (X, Y.tolist(), "y"),
        (X.to_numpy(), Y.to_numpy()[:, None], "y"),
        (X.to_numpy().tolist(), Y.to_frame("load"), "load"),
        (X.rename(columns={"c": "Y"}), Y, "y_"),
        (polars.from_pandas(X), polars.Series("load", Y), "load"),
        (X[::-1], Y[::-1], "y"),
    ],
)
def test_x_and_y(x, y, target):
    model = tfann.train(x, y, hidden_floors_num=0, optimizer="lm")
    assert model.targets == [target]
    np.testing.assert_allclose(model.predict(x), np.ravel(y), atol=1e-5)


def test_one_input_two_targets_and_a_config_in_either_place():
    settings, x = {"hidden_floors_num": 0, "optimizer": "lm"}, np.arange(9.0) ** 2
    model = tfann.train(x, np.column_stack([x + 1, -x]), settings)
    assert model.predict([[3]]).tolist() == [pytest.approx([4, -3], abs=1e-5)]
    assert tfann.train(smooth(), settings).structure == "3-1 linear"


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (X, Y[:9], "240 rows and y has 9"),
        (X, Y[::-1], "different orders"),
        (smooth(), smooth().y, "Drop the target from X"),
        ("t.csv", Y, "arrays or frames"),
        (X, 3, "arrays or frames"),
    ],
)
def test_mistakes_in_x_and_y(x, y, words):
    with pytest.raises(tfann.TfannError, match=words):
        tfann.train(x, y)


def test_the_summary_keeps_names_as_text():
    page = plane(smooth().rename(columns={"y": "<i>y</i>"}), folds=3)._repr_html_()
    assert "<i>" not in page and "&lt;i&gt;y" in page and "cross-validation" in page


def test_each_kind_of_plot(saved):
    model = tfann.load(saved)
    for kind in (
        "residuals",
        "importance",
        "responses",
        "interactions",
        "learning_curve",
        "network",
    ):
        model.plot(kind).savefig(f"{kind}.png")
    drawn = model.plot("parity").axes[0].lines[1].get_ydata()
    assert sorted(drawn) == pytest.approx(
        sorted(pd.read_csv(saved / "cross_validation.csv").predict)
    )
    with pytest.raises(tfann.TfannError, match="Did you mean 'parity'"):
        model.plot("partiy")


def test_plots_of_inputs_need_no_target_and_say_which_target_they_are_of():
    model = plane(X.assign(y=Y, z=X.c), target=["y", "z"], folds=3)
    assert {axes.get_title() for axes in model.plot("responses", X).axes} == {"y", "z"}
    assert model.importance(X.to_numpy()).z.idxmax() == "c"
    with warnings.catch_warnings(action="ignore"):  # that there is no screen
        (figure := model.plot("parity")).show()
    assert figure.canvas.manager is not None
