import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, options, r2, smooth, table, with_alloy

import tfann

FRESH = smooth(seed=1)


def test_columns_are_matched_by_name(saved):
    model = tfann.load(saved)
    shuffled = FRESH[["c", "b", "a"]].assign(extra="x").rename(columns={"a": " A "})
    np.testing.assert_array_equal(model.predict(shuffled), model.predict(FRESH))
    with pytest.raises(tfann.TfannError, match="no column 'b'"):
        model.predict(FRESH.drop(columns="b"))


def test_a_name_in_other_case_is_not_taken_from_its_owner():
    model = tfann.train(smooth().rename(columns={"a": "T", "b": "t"}), **QUICK)
    with pytest.raises(tfann.TfannError, match="no column 't'"):
        model.predict({"T": 1, "c": 1})


def test_a_moved_model_needs_no_training_file_and_a_row_no_company(cli):
    smooth().to_csv("t.csv", index=False)
    cli("train", "t.csv", "--model", "m", *options(**QUICK))
    Path("t.csv").unlink()
    shutil.move("m", "elsewhere")
    FRESH.to_csv("all.csv", index=False)
    FRESH[7:8].to_csv("one.csv", index=False)
    whole, alone = (
        table(cli("predict", name, "--model", "elsewhere").out) for name in ("all.csv", "one.csv")
    )
    assert whole.predict[7] == alone.predict[0] and r2(whole.predict.astype(float), FRESH.y) > 0.9


def test_validate_agrees_with_a_hand_calculation(saved, cli):
    FRESH.assign(y=FRESH.y + 3).to_csv("v.csv", index=False)
    scores = cli("validate", "v.csv", "--model", saved, "--json", *options(precision=3)).json
    found = table(cli("predict", "v.csv", "--model", saved, "--interval", 0.9).out).astype(float)
    errors = (found.predict - found.y).abs()
    by_hand = {
        "rmse": (errors**2).mean() ** 0.5,
        "mae": errors.mean(),
        "largest_error": errors.max(),
        "accuracy": (errors < 3).mean(),
        "bias": (found.predict - found.y).mean(),
        "coverage": ((found.iloc[:, -2] <= found.y) & (found.y <= found.iloc[:, -1])).mean(),
    }
    assert scores["rows"] == 240
    assert scores["targets"]["y"] == pytest.approx(by_hand | {"r2": r2(found.predict, found.y)})


def test_blanks_and_infinities_are_reported_by_cell_and_drop_no_row(cli):
    frame = smooth()
    frame.loc[3, "a"], frame.loc[4, "a"], frame.loc[5, "y"], frame.loc[6, "y"] = [
        np.nan,
        np.inf,
    ] * 2
    frame.to_csv("t.csv", index=False)
    err = cli("train", "t.csv", *options(**QUICK)).err
    assert all(
        f"line {line}, column '{name}'" in err
        for line, name in zip((5, 6, 7, 8), "aayy", strict=True)
    )
    ran = cli("predict", "t.csv", "--notes")
    found = table(ran.out)
    assert len(found) == 240 and np.isfinite(found.predict.astype(float)).all()
    assert "line 5" in ran.err and "'inf' is missing" in found.notes[4] and not found.notes[2]


def test_an_unseen_level_is_named_and_leaves_other_rows_alone(caplog):
    model = tfann.train(with_alloy(smooth(), ["steel", "brass", "steel", "Ｓteel. "]), **QUICK)
    assert model.fitted.schema.inputs[3].levels == ("brass", "steel") and "one level" in caplog.text
    rows = with_alloy(FRESH, ["STEEL", "brass"])
    before = model.predict(rows)
    rows.loc[0, "alloy"] = "titanium"
    np.testing.assert_array_equal(model.predict(rows)[1:], before[1:])
    assert "'alloy' is a level not seen" in caplog.text and "titanium" in caplog.text


def test_a_no_reading_marker_is_remembered_and_a_log_of_zero_is_blank(cli):
    frame = smooth()
    frame.loc[::20, "b"] = -200
    frame.to_csv("t.csv", index=False)
    assert "no reading" in cli("train", "t.csv", *options(**QUICK, log="a")).err
    Path("p.csv").write_text("a,b,c\n1,-200,1\n1,,1\n0,1,1\n1,1,50\n")
    ran = cli("predict", "p.csv")
    found = table(ran.out).predict
    assert found[0] == found[1] != "" and found[2] == ""
    assert "no logarithm" in ran.err and "'c' is outside the training range" in ran.err


def test_one_column_with_decimal_commas_and_a_header_of_numbers():
    frame = smooth()[["a", "y"]]
    Path("p.csv").write_text("a\n1,5\n0,25\n")
    model = tfann.train(frame, **QUICK)
    np.testing.assert_array_equal(model.predict("p.csv"), model.predict({"a": [1.5, 0.25]}))
    model = tfann.train(smooth().set_axis(["900", "902", "904", "y"], axis=1), **QUICK)
    Path("p.csv").write_text("904,902,900\n1,0.5,0.25\n")
    np.testing.assert_array_equal(model.predict("p.csv"), model.predict([[0.25, 0.5, 1]]))


def test_a_last_row_with_a_known_level_is_not_a_summary():
    model = tfann.train(with_alloy(smooth(), ["Good", "Poor", "Average"]), **QUICK)
    Path("p.csv").write_text("alloy,a,b,c\nGood,1,1,1\nPoor,1,1,1\nAverage,1,1,1\n")
    assert len(model.predict("p.csv")) == 3


def test_the_training_tables_decimal_mark_never_makes_a_thousand(saved):
    smooth().to_csv("t.csv", sep=";", decimal=",", index=False)
    model = tfann.train("t.csv", **QUICK)
    Path("commas.csv").write_text("a;b;c\n1,250;1,500;1,750\n")
    Path("points.csv").write_text("a,b,c\n1.250,1.500,1.750\n")
    for name in ("commas.csv", "points.csv"):
        np.testing.assert_array_equal(model.predict(name), model.predict([[1.25, 1.5, 1.75]]))
    with pytest.raises(tfann.TfannError, match="decimal"):
        tfann.load(saved).predict("commas.csv")


@pytest.mark.parametrize(
    ("text", "blank"),
    [
        ("a,b,c\n1,1,1\n,,\n1,1,1\n,,\n\n", [False, True, False]),
        ("a,b,c\n-,-,-\n1,1,1\n\n1,1,1\n", [False] * 3),
        ("case,a,b,c\nbase,1,1,1\nmin,0,0,0\naverage,1,1,1\nmax,2,2,2\n", [False] * 4),
        ("a,b,c\n1,1,1\n1,1,1\n1,1,1\nTotal,3,3\n", [False, False, False, True]),
    ],
)
def test_every_row_comes_back(saved, cli, text, blank):
    Path("p.csv").write_text(text)
    assert (table(cli("predict", "p.csv", "--model", saved).out).predict == "").tolist() == blank


def test_empty_rows_across_blocks(saved, monkeypatch):
    monkeypatch.setattr("tfann.tables.delimited.BLOCK", 300)
    Path("p.csv").write_text("a,b,c\n" + ("1,1,1\n" * 100 + ",,\n" * 400) * 2)
    found = tfann.load(saved).predict("p.csv")
    assert len(found) == 600 and np.isnan(found).sum() == 400


def test_an_empty_column_keeps_its_place_without_a_header(saved):
    model = tfann.load(saved)
    Path("p.csv").write_text("1,,0.5,9\n2,,0.5,8\n")
    np.testing.assert_array_equal(
        model.predict("p.csv"), model.predict([[1, None, 0.5], [2, None, 0.5]])
    )
    Path("p.csv").write_text(",1,0.5,9\n,2,0.5,8\n")  # a is missing, or there is a margin
    with pytest.raises(tfann.TfannError, match="more than one way"):
        model.predict("p.csv")
