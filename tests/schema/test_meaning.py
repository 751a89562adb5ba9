"""Numbers stay numbers, nothing real is thrown away, and training's conventions hold."""

import runpy
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, columns_of, fault, plane, r2_on, smooth, surveyed, with_alloy

import tfann

RNG = np.random.default_rng


def column(cells, separator="\t", **settings):
    lines = (f"{cell}{separator}{n * n % 7}\n" for n, cell in enumerate(cells))
    Path("t.txt").write_text(f"x{separator}y\n{''.join(lines)}", "utf-8")
    return columns_of("t.txt", **settings)["x"]


@pytest.mark.parametrize(
    ("policy", "values"),
    [("half", [0.25, 100, 0, 1]), ("limit", [0.5, 100, 0, 1]), ("missing", [np.nan] * 3 + [1])],
)
def test_cells_beyond_a_detection_limit(policy, values):
    cells = ["<0.5", "> 100", "ND", "1"] + ["<0.5"] * 30
    assert "line 2" in column(cells).problem and "`detection_limit`" in column(cells).problem
    np.testing.assert_array_equal(column(cells, detection_limit=policy).values[:4], values)


def test_the_public_table_below_a_detection_limit():
    with pytest.raises(tfann.TfannError, match="'lead_ppb'.*detection_limit"):
        plane(fault("below-detection-limit.csv"))
    model = tfann.train(fault("below-detection-limit.csv"), detection_limit="half", **QUICK)
    assert r2_on(model, fault("below-detection-limit-new.csv")) > 0.9


def test_numbers_among_many_words_are_never_levels_and_bands_are_never_numbers():
    assert "'failed'" in column([f"{n}.5" for n in range(6)] + ["failed"] * 200).problem
    assert "unit or a sign" in column([f"~{n}.5" for n in range(20)]).problem
    assert column(["<18", "18-65", ">65"] * 5).column.kind == "category"


def test_a_value_with_its_uncertainty():
    cells = ["50.1 ± 0.2", "-3±1", "7.5 +/- 0.5", "1.234(5)", "20 ± 5%", "4"]
    found = column(cells)
    assert found.values.tolist() == [50.1, -3, 7.5, 1.234, 20, 4] and not found.problem


@pytest.mark.parametrize("style", ["%m/%Y", "%b-%y", "%m.%Y", "%Y-%b", "%B %Y", "%YM%m", "%b '%y"])
def test_months(style):
    months = pd.date_range("2001-01-01", periods=200, freq="MS", tz=UTC)
    found = column(months.strftime(style))
    assert not found.problem and found.values.tolist() == [month.timestamp() for month in months]


def test_quarters_weeks_and_days_without_a_year():
    expected = [
        datetime(2015, month, day, tzinfo=UTC).timestamp() for month, day in ((4, 1), (1, 26))
    ]
    assert column(["2015Q2", "2015-W05"]).values.tolist() == expected
    days = pd.date_range("2024-01-01", periods=50)
    assert "a day or a year" in column(days.strftime("%b-%d")).problem
    assert "with its year" in column(days.strftime("%d-%b")).problem


def test_points_in_a_semicolon_file_may_group_thousands():
    assert "`decimal" in column(["4.297", "812", "12.050"], ";").problem
    assert column(["4.297", "812"], ";", decimal=",").values.tolist() == [4297, 812]
    assert column(["4.297", "0.812"], ";").values.tolist() == [4.297, 0.812]
    Path("t.csv").write_text("x;y\n" + "".join(f"{n}.250;{n}\n" for n in range(1, 9)))
    for mark in ".,":  # what settled it in training settles it later
        np.testing.assert_allclose(plane("t.csv", decimal=mark).predict("t.csv"), range(1, 9))


@pytest.mark.parametrize("absurd", [[9.9e37] * 6, [65535] * 3, [-1e30, 4e9, 7e11]])
def test_a_few_absurd_cells_do_not_cost_an_input(absurd):
    frame, fresh = smooth(), smooth(seed=1)
    frame.loc[: len(absurd) - 1, "a"] = absurd
    model = tfann.train(frame, **QUICK)
    assert r2_on(model, fresh) > 0.98 and r2_on(model, frame) > 0.95
    assert columns_of(frame, no_reading=[])["a"].missing == 0


def test_the_public_overload_readings():
    assert (
        r2_on(tfann.train(fault("overload-readings.csv"), **QUICK), fault("process-new.csv")) > 0.99
    )


def test_wide_ranges_sparse_inputs_and_peaks_are_not_absurd():
    rng = RNG(0)
    frame = pd.DataFrame(
        {"decades": 10 ** rng.uniform(-9, 3, 100), "tail": rng.lognormal(0, 3, 100)}
    )
    frame["steps"], frame["rare"] = (
        np.repeat(10.0 ** np.arange(0, 30, 3), 10),
        [0] * 97 + [5, 8, 900],
    )
    frame["y"] = [*rng.random(99), 500]
    assert not any(profile.missing for profile in surveyed(frame).profiles)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["AABB", "AaBb", "AaBb", "aabb"] * 9, 3),
        (["RRYY", "rryy", "wild"] * 9, 3),
        (["mPa", "MPa", "bar"] * 9, 3),
        (["CoO", "COO", "NiO"] * 9, 3),
        (["steel", "Steel", "STEEL", "tin"] * 9, 2),
        (["NaCl"] * 20 + ["nacl", "nacl", "NaCL", "KCl"], 2),
        (["TRUE", "FALSE", "1", "0"] * 9, 2),
        (["c1ccccc1", "C1CCCCC1", "Cc1ccccc1", "CC1CCCCC1"] * 9, 4),
        (["Batch 1", "batch 1", "Line2", "line2"] * 9, 2),
    ],
)
def test_spellings_are_one_level_only_if_they_look_like_slips(cells, levels):
    assert len(column(cells).column.levels) == levels


def test_genotypes_stay_apart_in_predict_and_exports():
    frame = pd.DataFrame({"genotype": ["AABB", "AaBb", "aabb"] * 9, "y": [5.0, 3, 0] * 9})
    model = plane(frame)
    model.export("python", "m.py")
    np.testing.assert_allclose(model.predict(frame), frame.y, atol=1e-6)
    exported = runpy.run_path("m.py")["predict"]({"genotype": ["AaBb", "AaBB"]})
    np.testing.assert_allclose(exported, [3, np.nan], atol=1e-6)


def test_a_counter_stays_if_it_predicts():
    frame, cycles = smooth(200), np.arange(1, 201)
    worn = frame.assign(Cycle_Index=cycles, y=frame.y - (cycles / 100) ** 2)
    assert "Cycle_Index" in plane(worn, target="y").inputs
    for order in ("y", "a", ["b", "a"]):
        numbered = frame.round({"b": 0}).sort_values(order).assign(Cycle_Index=cycles)
        assert "Cycle_Index" not in plane(numbered, target="y").inputs


def test_a_new_code_is_not_taken_for_one_in_another_case():
    model = plane({"solvent": ["c1ccccc1", "CCO"] * 9, "y": [8.0, 0] * 9})
    np.testing.assert_allclose(model.predict({"solvent": ["C1CCCCC1"]}), 4, atol=1e-6)


@pytest.mark.parametrize(("name", "rows"), [("Carbon No", 10), ("Cycle_Index", 200)])
def test_a_counter_stays_if_the_target_follows_it_cleanly(name, rows):
    counts = np.arange(1, rows + 1)
    frame = pd.DataFrame({name: counts, "room": RNG(0).normal(21, 1, rows), "y": counts**0.5})
    assert name in plane(frame).inputs
    assert "id" not in plane(frame.rename(columns={name: "id"})).inputs


@pytest.mark.parametrize(
    ("values", "shares", "effect", "is_marker"),
    [
        ([0, -200], [0.9, 0.1], 0, False),
        ([10, 20, 999], [1 / 3] * 3, 0, False),
        ([0, 50, -200], [0.6, 0.25, 0.15], 0.01, False),
        ([0, 1, 999], [0.47, 0.47, 0.06], 0, True),
        ([1, 2, 3, 4, 5, -99], [0.19] * 5 + [0.05], 0, True),
    ],
)
def test_a_setting_is_no_marker(values, shares, effect, is_marker):
    frame = smooth().assign(c=RNG(0).choice(values, 240, p=shares))
    found = columns_of(frame.assign(y=frame.y + effect * frame.c))["c"]
    assert bool(found.missing) == is_marker and str(values[-1]) in found.remarks[0]


def test_a_marker_near_the_values_is_a_number_if_training_never_met_it():
    model = plane({"count": np.arange(0, 4000, 100), "y": np.arange(40.0)})
    np.testing.assert_allclose(model.predict({"count": [-100, -99, -98]}), [-1, -0.99, -0.98])


def test_a_floor_is_real_and_a_failed_reading_is_not():
    frame = smooth(300)
    profit = 3000 * (frame.a + frame.b - 1.4)
    floored = frame.assign(y=profit.where(profit > 300, -200))
    assert (floored.y == -200).sum() > 50 and plane(floored).outcome["rows"] == 300
    failed = frame.assign(y=(profit.abs() + 300).mask(frame.index % 4 == 0, -200))
    assert plane(failed).outcome["rows"] == 225


@pytest.mark.parametrize("name", ["python", "c", "keras"])
def test_a_marker_that_training_never_met_gets_no_prediction(saved, caplog, name):
    model = tfann.load(saved)
    found = model.predict({"a": [-199, -200, 9.9e37], "b": [1] * 3, "c": [1] * 3})
    assert np.isnan(found).tolist() == [False, True, True] and "never met" in caplog.text
    model.export(name, f"m.{name}")  # its self-check has such a row
    if name == "python":
        exported = runpy.run_path("m.python")["predict"](
            [[-199, 1, 1], [-200, 1, 1], [9.9e37, 1, 1]]
        )
        np.testing.assert_allclose(exported, found)


def daily_load(zone):
    times = pd.date_range("2026-03-01", periods=300, freq="197min", tz=zone)
    return pd.DataFrame({"at": times, "y": np.sin((times.hour + times.minute / 60) * np.pi / 12)})


@pytest.mark.parametrize("zone", ["-07:00", "Asia/Kolkata"])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_times_without_a_zone_are_in_trainings(zone, form):
    frame = daily_load(zone)
    getattr(frame, f"to_{form}")(f"t.{form}", index=False)
    model, local = plane(f"t.{form}"), frame["at"].dt.tz_localize(None)
    model.export("python", "m.py")
    for times in (
        local,
        local.astype(str),
        local.dt.strftime("%d %b %Y %H:%M"),
        frame["at"].dt.tz_convert(UTC),
    ):
        np.testing.assert_allclose(model.predict({"at": times}), frame.y, atol=1e-4)
    for times in (local, local.astype(str), frame["at"]):
        np.testing.assert_allclose(
            runpy.run_path("m.py")["predict"]({"at": times}), frame.y, atol=1e-4
        )
    answer = model.solve(maximize="y")["answers"][0]
    assert model.predict(answer["inputs"]) == pytest.approx(1, abs=0.01)


def test_a_zone_in_doubt_is_refused_until_it_is_named():
    frame = daily_load("Europe/Berlin")  # summer time begins within it
    local = frame.assign(at=frame["at"].dt.tz_localize(None))
    frame.to_csv("zoned.csv", index=False)
    for trained, given in (("zoned.csv", local), (local, "zoned.csv")):
        model = plane(trained)
        with pytest.raises(tfann.TfannError, match="time_zone"):
            model.predict(given)
        np.testing.assert_allclose(
            model.predict(given, time_zone="Europe/Berlin"), model.predict(trained)
        )


def test_the_public_times():
    model = tfann.train(fault("times-with-zone.csv"), **QUICK)
    assert r2_on(model, fault("times-without-zone.csv")) > 0.99


@pytest.mark.parametrize("trained", [[True, False], ["yes", "no"], [1, 0], ["TRUE", "FALSE"]])
def test_truth_values_in_any_spelling(trained):
    model = plane({"on": trained * 5, "y": [4.0, 1] * 5})
    model.export("python", "m.py")
    for given in ([1, 0], [1.0, 0.0], [True, False], ["true", "FALSE"]):
        np.testing.assert_allclose(model.predict({"on": given}), [4, 1], atol=1e-6)
    np.testing.assert_allclose(runpy.run_path("m.py")["predict"]({"on": [1, 0]}), [4, 1], atol=1e-6)


@pytest.mark.parametrize(
    "last",
    [
        {"Remarks": ["ok", "", "leak", ""] * 60},
        {"Date": pd.date_range("2024-01-01", periods=240)},
        {"Sample No": range(240)},
    ],
    ids=lambda last: next(iter(last)),
)
def test_an_unlikely_last_column_leads_to_target(cli, last):
    smooth().assign(**last).to_csv("t.csv", index=False)
    error = cli("train", "t.csv", code=2).err
    assert error.startswith(
        "Error: t.csv: name what to predict with --target. Likely ones: --target y,"
    )


@pytest.mark.parametrize(
    ("x", "law"),
    [
        ([*np.linspace(0.12, 1.1, 24), 401, 237, 429, 318], lambda x: 2 * x),
        ([0, 1, 2, 5, 10, 1500] * 5, np.log1p),
        (range(30), lambda x: np.where(x % 8 == 3, 1e6 * x, 1 + x % 9)),
    ],
)
def test_large_values_that_are_real_are_kept(x, law):
    x = np.array(x, float)
    found = columns_of(pd.DataFrame({"x": x, "y": law(x)}))
    assert found["x"].missing == found["y"].missing == 0


@pytest.mark.parametrize("code", [32767, 65535, 99999.9, 1e12])
def test_a_code_is_no_reading_even_where_the_target_is_highest(code):
    frame = smooth().assign(y=lambda f: f.a + f.y / 100)
    frame.loc[frame.a.nlargest(6).index, "a"] = code
    assert columns_of(frame)["a"].missing == 6


@pytest.mark.parametrize(
    "labels",
    [
        ["50:50", "60:40", "70:30"],
        ["25:75", "50:50", "75:25"],
        ["1:10", "1:50", "1:100"],
        ["1(1)", "1(2)", "2(1)"],
        ["A/A", "A/a", "a/a", "B/b"],
    ],
)
def test_labels_that_resemble_values_or_each_other_are_levels(labels):
    assert set(columns_of(with_alloy(smooth(), labels))["alloy"].column.levels) == set(labels)


def test_lap_times_and_months_without_a_zero():
    months = [f"{month}.{year}" for year in (2015, 2016) for month in range(1, 13)]
    laps = [f"1:{10 + n}.5" for n in range(24)]
    found = columns_of(pd.DataFrame({"month": months, "lap": laps, "y": smooth(24).y}))
    assert found["month"].values[1] == pd.Timestamp("2015-02-01").timestamp()
    np.testing.assert_array_equal(found["lap"].values, 70.5 + np.arange(24))


@pytest.mark.parametrize("cell", ["retested", "9.81"])
def test_a_last_column_with_one_cell_leads_to_the_likely_targets(cell):
    with pytest.raises(tfann.TfannError, match="Likely ones: --target y") as refusal:
        plane(smooth(30).assign(Remarks=[cell] + [None] * 29))
    assert "classification" not in str(refusal.value)
