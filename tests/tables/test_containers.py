"""Frames, folders and several files keep their meaning."""

import gzip
from collections import namedtuple
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import TFANN, columns_of, options, plane, process, smooth, surveyed

import tfann
from tfann.sklearn import Regressor

FRAME = smooth(60).assign(site=["north", "a/b", "south"] * 20)
FRAME = FRAME.assign(y=FRAME.a + 10 * FRAME.b + [0, 3, 7] * 20)[["site", "a", "b", "y"]]
BACKWARDS = FRAME[["b", "a", "site"]]
Row = namedtuple("Row", "b a site")


@pytest.mark.parametrize(
    "data",
    [
        pa.table(BACKWARDS),
        pa.record_batch(BACKWARDS),
        pl.from_pandas(BACKWARDS),
        pl.from_pandas(BACKWARDS).cast({"site": pl.Categorical}),
        pl.from_pandas(BACKWARDS).to_dict(),
        BACKWARDS.to_records(index=False),
        [Row(*cells) for cells in BACKWARDS.to_numpy()],
        BACKWARDS.set_index("site"),
    ],
    ids=lambda data: type(data).__name__,
)
def test_any_frame_is_matched_by_name(data):
    np.testing.assert_allclose(plane(FRAME).predict(data), FRAME.y, atol=1e-6)


def test_the_estimators_take_polars():
    x = pl.from_pandas(BACKWARDS)
    regressor = Regressor(optimizer="lm", config={"hidden_floors_num": 0}).fit(x, FRAME.y)
    np.testing.assert_allclose(regressor.predict(x), FRAME.y, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_a_frame_that_cannot_be_read_by_name_is_refused():
    with pytest.raises(tfann.TfannError, match="LazyFrame"):
        plane(FRAME).predict(pl.from_pandas(BACKWARDS).lazy())


def test_masks_and_nulls_mean_missing():
    model, masked = plane(smooth()), np.ma.masked_equal([[1.0, 7.0, 1.0]], 7)
    expected = model.predict([[1, np.nan, 1]])
    for data in (
        masked,
        dict(zip("abc", masked.T, strict=True)),
        pl.DataFrame({"a": 1, "b": None, "c": 1}),
    ):
        np.testing.assert_array_equal(model.predict(data), expected)


def test_a_named_index_is_a_column_in_front():
    FRAME.set_index("a").to_parquet("t.parquet")
    for data in ("t.parquet", pa.table(FRAME.set_index("a"))):
        model = plane(data)
        assert (model.inputs, model.targets) == (["a", "site", "b"], ["y"])


@pytest.mark.parametrize("path", ["data", "data/*/*.parquet", "data/site=*", "data/**/*.parquet"])
def test_a_partitioned_folder_keeps_its_columns(path):
    FRAME.to_parquet("data", partition_cols=["site"])
    model = plane(path)
    np.testing.assert_allclose(model.predict(FRAME), FRAME.y, atol=1e-6)
    np.testing.assert_allclose(model.predict("data/site=south"), FRAME.y[2::3], atol=1e-6)
    with pytest.raises(tfann.TfannError, match="overwrite"):
        model.predict_file(FRAME, next(Path("data").rglob("*.parquet")))


def test_several_tables_each_with_its_own_habits(cli):
    frame = FRAME.assign(a=FRAME.a.round(3) + 1)
    frame[:20].to_csv("jan.csv", index=False)
    frame[20:40][["y", "b", "a", "site"]].to_csv("feb.csv", index=False, sep=";", decimal=",")
    frame[40:].to_excel("mar.xlsx", index=False)
    files = ["jan.csv", "feb.csv", "mar.xlsx"]
    np.testing.assert_allclose(columns_of(files)["a"].values, frame.a)
    assert cli("train", *files, "--json", *options(optimizer="lm", total_step=2)).json["rows"] == 60
    assert cli("train", "--config", "model/predict_model/config.yaml", "--json").json["rows"] == 60
    assert cli("validate", *files, "--json").json["rows"] == 60
    assert "overwrite" in cli("predict", "jan.csv", "--output", "feb.csv", code=2).err
    frame.astype(object).replace({frame.b[45]: "oops"})[40:].to_excel("mar.xlsx", index=False)
    assert "mar.xlsx, sheet 'Sheet1', cell C7" in cli("train", *files, code=2).err


@pytest.mark.parametrize("is_unique", [True, False])
def test_memory_does_not_follow_free_text(is_unique):
    with gzip.open("t.csv.gz", "wt", compresslevel=1) as file:
        file.write("a,log,y\n")
        for n in range(3000):
            file.write(f"{n % 7},entry {n if is_unique else n % 3} {'blah ' * 10_000},{n % 5}\n")
    found = surveyed("t.csv.gz")  # of 150 MB
    assert sum(column.nbytes for column in found.table.columns) < 15e6
    assert found.reasons[1].role == ("ignored" if is_unique else "input")


def test_long_levels_stay_whole():
    frame = FRAME.assign(site=FRAME.site + " side of the old building, second floor, by the window")
    frame.to_csv("t.csv", index=False)
    np.testing.assert_allclose(plane("t.csv").predict(frame), frame.y, atol=1e-6)


def test_a_frames_labels_are_names_where_the_model_has_such_names():
    frame = pd.DataFrame(FRAME[["a", "b"]].to_numpy())
    model = plane(frame[[1, 0]].assign(y=9 * frame[0]))
    np.testing.assert_allclose(model.predict(frame), 9 * frame[0], atol=1e-4)


DAY, NOON, EAST = 86400, datetime(1970, 1, 2, 12), timezone(timedelta(hours=2))
MONTHS = pd.period_range("1970-01", periods=2, freq="M")


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ([date(1970, 1, 1), NOON], [0, 1.5 * DAY]),
        ([NOON.replace(tzinfo=EAST), NOON], [1.5 * DAY - 7200] * 2),
        (pd.Series([NOON, NOON.replace(tzinfo=EAST)], dtype=object), [1.5 * DAY - 7200] * 2),
        ([time(3, tzinfo=EAST), time(4, tzinfo=EAST)], [3600, 7200]),
        (np.array([1, 3], "m8[D]"), [DAY, 3 * DAY]),
        ([np.timedelta64(1, "h"), np.timedelta64(2, "D")], [3600, 2 * DAY]),
        (np.array(["1970", "1971"], "M8[Y]"), [0, 365 * DAY]),
        *((own, [0, 31 * DAY]) for own in (MONTHS, MONTHS.array, list(MONTHS), pd.Series(MONTHS))),
    ],
)
def test_pythons_times_keep_their_meaning(cells, seconds):
    assert columns_of({"t": cells, "y": [1, 2]})["t"].values.tolist() == seconds


def test_periods_in_parquet_are_dates_also_before_pandas_is_imported():
    pd.DataFrame({"t": MONTHS, "y": [1, 2]}).to_parquet("t.parquet")
    assert "1970-01-01 to 1970-02-01" in process(*TFANN, "inspect", "t.parquet").out


def test_an_apostrophe_that_guards_a_cell_is_not_read_and_is_written_back(cli):
    plane(FRAME.replace({"north": "+N"}), model_save_path="m")
    Path("t.csv").write_text("site,a,b\n'+N,1,0\n+N,1,0\n")
    rows = [line.rsplit(",", 1) for line in cli("predict", "t.csv", "--model", "m").out.split()[1:]]
    assert [cells for cells, _ in rows] == ["'+N,1,0", "+N,1,0"]
    assert [float(predicted) for _, predicted in rows] == pytest.approx([1, 1], abs=1e-4)
