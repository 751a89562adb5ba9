"""Seeded property tests. TFANN_FUZZ=100 runs a hundred times as many examples, unseeded."""

import csv
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, options, smooth
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfann
from tfann.cli.main import run
from tfann.config.checks import check_training
from tfann.config.keys import KEYS
from tfann.config.reading import read_config
from tfann.tables.dates import date_readings
from tfann.tables.numbers import readings

FUZZ = int(os.environ.get("TFANN_FUZZ", 0))


def examples(count):
    return settings(
        max_examples=count * (FUZZ or 1),
        derandomize=not FUZZ,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


NUMBERS = st.floats().map(repr) | st.integers(-999, 9999).map(str)
DATES = st.datetimes().map(str) | st.dates().map(lambda day: day.strftime("%d/%m/%Y"))
ODD = st.text("0123456789.,-+eE%$() :/'\"\t\n;aT−²٣", max_size=9) | st.text(max_size=5)
KINDS = [NUMBERS, st.floats(-5, 5).map(repr), DATES, ODD, st.sampled_from(["a", "B", "b", "", "?"])]


@st.composite
def tables(draw):
    rows = draw(st.integers(0, 14))
    kinds = [*draw(st.lists(st.sampled_from(KINDS), max_size=3)), draw(st.sampled_from(KINDS[:2]))]
    columns = [
        [draw(ODD | st.just(f"c{n}")), *draw(st.lists(kind, min_size=rows, max_size=rows))]
        for n, kind in enumerate(kinds)
    ]
    return list(zip(*columns, strict=True))


def write(rows, separator=","):
    with open("t.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


@examples(60)
@given(tables(), st.sampled_from(",;\t"), st.sampled_from([None, 2]))
def test_a_table_trains_and_predicts_or_exits_2(rows, separator, folds):
    write(rows, separator)
    code = run(["train", "t.csv", *options(**QUICK | {"total_step": 8}, folds=folds)])
    assert code == 2 or run(["predict", "t.csv", "--notes", "--output", "out.csv"]) in (0, 2)


@examples(200)
@given(tables(), st.binary(max_size=6), st.integers(0, 200))
def test_any_bytes_are_inspected_or_exit_2(rows, junk, place):
    write(rows)
    content = Path("t.csv").read_bytes()
    Path("t.csv").write_bytes(content[:place] + junk + content[place:])
    assert run(["inspect", "t.csv", "--json"]) in (0, 2)


@examples(500)
@given(ODD | NUMBERS | DATES)
def test_a_cell_that_python_reads_has_the_same_value(cell):
    found, _ = readings(cell), date_readings(cell)
    with suppress(ValueError):
        assert (
            "." not in found
            or abs(found["."]) == abs(float(cell)) == np.inf
            or found["."] == float(cell)
        )


VALUES = st.recursive(
    ODD | st.floats() | st.integers() | st.booleans() | st.none(), st.lists, max_leaves=4
)


@examples(400)
@given(st.sampled_from(list(KEYS)), VALUES)
def test_a_setting_resolves_or_names_its_key(key, value):
    try:
        check_training(read_config(**{key: value}))
    except tfann.TfannError as error:
        assert key in str(error)


@examples(300)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(list(KEYS)),
            st.text("01e.-[]{},:&*!|>'\"\\ux #\n?%~a", max_size=10) | ODD,
        )
    )
)
def test_a_config_file_resolves_or_names_its_place(lines):
    Path("c.yaml").write_text("".join(f"{key}: {value}\n" for key, value in lines), "utf-8")
    try:
        read_config("c.yaml")
    except tfann.TfannError as error:
        assert "c.yaml" in str(error)


@examples(6)
@given(
    st.integers(0, 99),
    st.integers(-40, 40),
    st.permutations(["a", "b", "c", "kind"]),
    st.sampled_from(["relu", "silu", "tanh"]),
)
def test_saving_column_order_binary_scaling_and_exporting_change_nothing(
    seed, power, order, activation
):
    def table(seed):
        return smooth(40, seed).assign(kind=["p", "q"] * 20, b=lambda f: f.b.where(f.index % 9 > 0))

    train, fresh, own = (
        table(seed),
        table(seed + 1),
        QUICK | {"target": "y", "activation": activation},
    )
    model = tfann.train(train, **own)
    expected = model.predict(fresh)
    model.save("m")
    np.testing.assert_array_equal(tfann.load("m").predict(fresh[order]), expected)
    scaled = tfann.train(train.assign(a=train.a * 2.0**power), **own)
    np.testing.assert_array_equal(scaled.predict(fresh.assign(a=fresh.a * 2.0**power)), expected)
    for name in ("python", "onnx", "equation"):
        assert scaled.export(name, "exported")["largest_difference"] == pytest.approx(0, abs=1e-5)
