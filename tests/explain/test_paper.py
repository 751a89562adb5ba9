"""The report as a colleague reads it, in a real browser at the width of A4."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, plane, smooth

import tfann
from tfann.explain.pages import for_readers
from tfann.text import told_apart

ZONES = [f"Extruder barrel temperature as measured in degrees Celsius, zone {n}" for n in (1, 2, 3)]
A4 = 680  # pixels between its margins
FAULTY_LABELS = """figures => figures.flatMap(figure => {
    const frame = figure.getBoundingClientRect(), texts = [...figure.querySelectorAll("text")];
    const boxes = texts.map(text => text.getBoundingClientRect());
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    return texts.filter((_, i) => boxes[i].left < frame.left - 1 || boxes[i].right > frame.right + 1
        || boxes[i].top < frame.top - 2 || boxes[i].bottom > frame.bottom + 2
        || boxes.some((other, k) => k !== i && overlap(boxes[i], other)))
        .map(text => text.textContent);
})"""


@pytest.fixture
def printed(browser):
    """The report's text. Nothing in it may pass the paper's edge, or be cut or overprinted."""

    def call(model, data=None):
        model.report("r.html", data)
        page = browser.new_page(viewport={"width": A4, "height": 900})
        page.emulate_media(media="print")
        page.goto(Path("r.html").absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= A4
        assert page.locator("svg").evaluate_all(FAULTY_LABELS) == []
        return page.inner_text("body")

    return call


def test_long_names_and_large_numbers(printed):
    frame = smooth().set_axis([*ZONES, "y"], axis=1)
    frame.insert(
        0,
        "supplier_" * 6,
        np.resize([f"Polymer works of the north, line {n}" for n in range(9)], 240),
    )
    frame.insert(0, "day", pd.date_range("2024-01-01", periods=240, freq="10min"))
    frame["y"] = 1013250 + 3 * frame.y + np.resize(np.arange(9), 240)
    frame[ZONES[0]] *= 1e-7
    frame = frame.rename(
        columns={"y": "Melt pressure at the die of the second extruder, in pascals"}
    )
    frame.iloc[5, 3] = np.nan
    text = printed(tfann.train(frame, **QUICK, folds=3, precision=1), frame)
    assert all(text.count(zone) >= 2 for zone in ZONES) and "`" not in text


def test_a_classifier_of_twelve_long_classes(printed):
    frame = smooth(400)
    frame["y"] = [
        f"Surface defect of the kind number {n}" for n in pd.qcut(frame.a, 12, labels=False)
    ]
    text = printed(tfann.train(frame, task="classification", hidden_floors_num=0, folds=2), frame)
    assert "8 of the 12 classes" in text and "12: Surface defect of the kind number 9" in text


def test_worst_rows_name_their_files_and_a_wild_cell_leaves_the_plots(printed):
    model = tfann.train(smooth(), **QUICK, folds=3)
    smooth(60, 1).to_csv("first.csv", index=False)
    smooth(60, 2).assign(y=lambda f: f.y.mask(f.index == 7, 500)).to_csv("second.csv", index=False)
    text = printed(model, ["first.csv", "second.csv"])
    assert "second.csv: 9" in text and "off the scale: 500 predicted" in text
    assert model.plot("parity", "second.csv").axes[0].get_xlim()[1] < 10


def designed(low=-1, high=1):
    coded = pd.DataFrame(list(product((-1, 1), repeat=3)) * 2, columns=["A", "B", "C"])
    y = coded.eval("50 + 5 * A - 2 * B + 1.5 * A * C") + np.repeat([0.1, -0.1], 8)
    return coded.replace({-1: low, 1: high}).assign(y=y)


def with_rows(*rows):
    return pd.concat([designed(), pd.DataFrame(rows, columns=["A", "B", "C", "y"])])


@pytest.mark.parametrize(
    ("frame", "keys"),
    [
        (designed("-", "+"), {}),
        (designed("low", "high"), {}),
        (designed("5 min", "10 min"), {}),
        (designed().assign(order=np.random.default_rng(0).permutation(16)), {"target": "y"}),
        (with_rows(*[(0, 0, 0, 50)] * 3), {}),
        (with_rows(*[(0, 0, 0, 50)] * 3, (0.7, -0.6, 0.9, 56), (0.8, -0.9, 0.4, 56)), {}),
        (designed(), {"validate_data_path": "v.csv"}),
    ],
)
def test_the_effects_of_a_design_as_it_is_kept(frame, keys):
    frame.to_csv("t.csv", index=False)
    with_rows((0.7, -0.6, 0.9, 56))[-3:].to_csv("v.csv", index=False)
    tfann.train("t.csv", every_hidden_floor_num=3, optimizer="lm", **keys).report("r.html")
    page = Path("r.html").read_text("utf-8")
    table = page.partition("of the designed experiment")[2]
    effects = re.findall(r"<tr><td[^>]*>([^<]*)</td><td>([^<]*)</td>", table)[:3]
    assert [float(size) for _, size in effects] == [10, -4, 3] and "cannot tell" not in page


def test_a_design_whose_table_is_gone_says_so():
    plane(designed()).report("r.html")
    assert "needs the training table" in Path("r.html").read_text("utf-8")


def test_labels_stay_distinct():
    names = [*ZONES, *(f"{'x' * 40}{n}{'y' * 40}" for n in "ab"), "x" * 50, "x" * 51, "short"]
    labels = told_apart(names, 16)
    assert len(set(labels)) == len(names) and labels[0].endswith("zone 1") and labels[-1] == "short"


def test_advice_on_keys_is_not_for_readers():
    text = "'a' is clipped (see `ignore`); set `time` to 'b'. Check it. --target names another."
    assert for_readers(text) == "'a' is clipped. Check it."
