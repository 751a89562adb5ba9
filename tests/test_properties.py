"""Seeded property tests. TFANN_FUZZ=100 runs a hundred times as many examples, unseeded."""

import csv
import os
from contextlib import suppress
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, smooth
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


@examples(40)
@given(tables(), st.sampled_from(",;\t"), st.sampled_from([None, 2]))
def test_any_table_is_refused_or_gives_a_model_that_predicts_it(rows, separator, folds):
    write(rows, separator)
    try:
        model = tfann.train("t.csv", **QUICK | {"total_step": 8}, folds=folds)
    except tfann.TfannError:
        return
    predicted = model.predict("t.csv")
    assert model.outcome["rows"] <= np.isfinite(predicted).sum() <= len(predicted) <= len(rows)


@examples(40)
@given(
    st.integers(0, 10**6),
    st.integers(12, 40),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")]),
    st.sampled_from(["%.4f", "%.6e"]),
    st.integers(-2, 6),
    st.lists(
        st.sampled_from(["low", "NA", "a, b", 'x"y', "钢"]), min_size=2, max_size=3, unique=True
    ),
)
def test_a_sound_table_trains_and_recovers_its_plane(seed, rows, dialect, style, power, levels):
    rng, codes = np.random.default_rng(seed), np.arange(rows) % len(levels)
    a, days = rng.uniform(1, 9, rows).round(2), rng.permutation(rows) % 12
    frame = pd.DataFrame({"a": a * 10.0**power, "kind": np.array(levels)[codes]})
    frame["day"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(days, "D")
    frame["y"] = 2 * a + codes - 0.25 * days
    frame.to_csv("t.csv", index=False, sep=dialect[0], decimal=dialect[1], float_format=style)
    model = tfann.train("t.csv", hidden_floors_num=0, optimizer="lm")
    for data in ("t.csv", frame):
        np.testing.assert_allclose(model.predict(data), frame.y, atol=1e-4)


@examples(200)
@given(tables(), st.binary(max_size=6), st.integers(0, 200))
def test_any_bytes_are_inspected_or_exit_2(rows, junk, place):
    write(rows)
    content = Path("t.csv").read_bytes()
    Path("t.csv").write_bytes(content[:place] + junk + content[place:])
    assert run(["inspect", "t.csv", "--json"]) in (0, 2)


@examples(300)
@given(st.floats(-1e200, 1e200), st.sampled_from(["", ".3e", ",.2f"]))
def test_a_number_that_python_writes_is_read(value, style):
    cell = format(value, style)
    expected = float(cell.replace(",", ""))
    assert readings(cell)["."] == expected
    assert readings(cell.translate({44: 46, 46: 44}))[","] == expected


@examples(200)
@given(st.datetimes(), st.sampled_from(["%d/%m/{:04}", "{:04}-%m-%d", "%d %b {:04}"]))
def test_a_date_that_python_writes_is_read(moment, style):
    moment = moment.replace(microsecond=0, tzinfo=UTC)
    cell = moment.strftime(style.format(moment.year) + " %H:%M:%S")
    assert date_readings(cell)["day_first"] == moment.timestamp()


@examples(300)
@given(ODD)
def test_an_odd_cell_is_never_read_as_another_number_than_python_reads(cell):
    found, _ = readings(cell), date_readings(cell)
    with suppress(ValueError):
        expected = float(cell)
        assert abs(found.get(".", expected)) == np.inf or found.get(".", expected) == expected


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
