"""Nothing unreal is trained on, and nothing real is taken for it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import plane, smooth, surveyed

import tfann

FRAME = smooth(30).assign(y=lambda f: f.y + 2)
FRAME.insert(0, "sample", [f"S{n}" for n in range(30)])


def summary(rows, label="", how="sum"):
    return pd.DataFrame([rows[[*"abcy"]].agg(how).round(2).to_dict() | {"sample": label}])


FIRST, SECOND = FRAME[:12], FRAME[12:]
FORMS = {
    "unlabelled": [FRAME, summary(FRAME)],
    "with a year": [FRAME, summary(FRAME, "Total 2024")],
    "in another language": [FRAME, summary(FRAME, "Yhteensä")],
    "only the target": [FRAME, summary(FRAME)[["y"]]],
    "in the middle": [FIRST, summary(FIRST), SECOND],
    "subtotals": [FIRST, summary(FIRST), SECOND, summary(SECOND), summary(FRAME)],
    "labelled subtotals": [FIRST, summary(FIRST, "Subtotal"), SECOND, summary(SECOND, "Subtotal")],
    "on top": [summary(FRAME), FRAME],
    "statistics": [FRAME, *(summary(FRAME, how, how) for how in ("mean", "std", "min", "max"))],
    "statistics on top": [summary(FRAME, "Min", "min"), summary(FRAME, "Avg", "mean"), FRAME],
    "group means": [FIRST, summary(FIRST, "Mean", "mean"), SECOND, summary(SECOND, "Mean", "mean")],
    "a mean, then a sum": [FRAME, summary(FRAME, how="mean"), summary(FRAME)],
    "a sum, then a mean": [FRAME, summary(FRAME), summary(FRAME, how="mean")],
    "above their groups": [summary(FIRST), FIRST, summary(SECOND), SECOND],
    "below a person named Max": [FRAME.replace("S29", "Max"), summary(FRAME, "Average", "mean")],
    "partly averaged": [FRAME, summary(FRAME, "Total").assign(a=round(FRAME.a.mean(), 2))],
}


@pytest.mark.parametrize("form", FORMS)
def test_summaries_are_neither_trained_on_nor_scored(form):
    pd.concat(FORMS[form])[FRAME.columns].to_csv("t.csv", index=False)
    model = plane("t.csv")
    np.testing.assert_allclose(model.predict(FRAME), plane(FRAME).predict(FRAME))
    assert model.validate("t.csv")["rows"] == 30 < len(model.predict("t.csv"))
    assert len(surveyed("t.csv", keep_totals=True).kept) > 30


def test_a_label_among_numbers():
    pd.concat([FIRST, summary(FIRST).assign(a="Total 2024"), SECOND])[[*"abcy"]].to_csv(
        "t.csv", index=False
    )
    model = plane("t.csv")
    assert model.outcome["rows"] == 30 and np.flatnonzero(np.isnan(model.predict("t.csv"))) == [12]


@pytest.mark.parametrize(
    "last",
    [summary(FRAME).assign(a=1.3), summary(FRAME, "Total").assign(y=500)],
    ids=["sum", "label"],
)
def test_a_total_in_doubt_is_refused(last):
    with pytest.raises(tfann.TfannError, match="row 31.* looks like a total.*keep_totals"):
        plane(pd.concat([FRAME, last]))


def test_a_total_at_the_end_of_a_streamed_table(monkeypatch):
    monkeypatch.setattr("tfann.tables.delimited.BLOCK", 20_000)
    frame = smooth(3000)
    pd.concat([frame, frame.sum().to_frame().T]).to_csv("t.csv", index=False)
    model = tfann.train("t.csv", cells_in_memory=4000, optimizer="adam", total_step=1)
    assert model.outcome["rows"] == 3000 and model.fitted.schema.targets[0].high == frame.y.max()


@pytest.mark.parametrize("levels", [(0, 1), (-1, 0, 1), (1, 2, 3), (0, 1, 2, 4)])
@pytest.mark.parametrize("factors", [1, 2, 3, 4])
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_factorial_design_loses_no_row(levels, factors, repeats):
    x = np.repeat(list(itertools.product(levels, repeat=factors)), repeats, axis=0)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x @ [2, 3, 5, 7][:factors])
    assert len(surveyed(frame).kept) == len(frame)


def test_dilutions_and_samples_with_such_names_stay():
    assert len(surveyed({"dose": 2.0 ** np.arange(14), "y": 3 * 2.0 ** np.arange(14)}).kept) == 14
    names = ["Max", "Total Care", "N", *FRAME["sample"][3:-3], "min", "average", "max"]
    assert len(surveyed(FRAME.assign(sample=names)).kept) == 30
    assert len(surveyed(FRAME.assign(sample=["Good", "Average", "Poor"] * 10)).kept) == 30


def test_a_last_row_that_sums_only_some_columns_is_a_doubt():
    overall = summary(FRAME, "Overall").assign(y=round(FRAME.y.mean(), 2))
    with pytest.raises(tfann.TfannError, match="looks like a total"):
        plane(pd.concat([FRAME, overall]))
    marked = FRAME.assign(y=FRAME.y.where(FRAME.index != 3))
    with pytest.raises(tfann.TfannError, match="looks like a total"):
        plane(pd.concat([marked.fillna(-999), summary(marked)]))


@pytest.mark.parametrize("standards", [[0, 5, 10, 15, 30], [100, 40, 30, 20, 10, 0]])
def test_a_top_standard_is_no_total(standards):
    frame = pd.DataFrame({"conc": standards, "signal": 0.0512 * np.array(standards)})
    assert len(surveyed(frame).table) == len(standards)


@pytest.mark.parametrize("base", [2, 3, 4, 5, 10])
@pytest.mark.parametrize("order", [1, -1])
def test_standards_in_a_geometric_series_lose_no_row(base, order):
    for repeats, noise in itertools.product(range(1, 6), (0, 0.002)):
        conc = np.repeat(float(base) ** np.arange(6), repeats)[::order]
        signal = 0.051 * conc * np.random.default_rng(0).normal(1, noise, len(conc))
        assert len(surveyed({"conc": conc, "signal": signal}).table) == len(conc)


def test_a_total_of_one_column_of_counts_is_found():
    frame = pd.DataFrame({"line": [*"abcabcab", "all"], "y": [3, 8, 5, 6, 2, 9, 4, 7, 44]})
    assert len(surveyed(frame).table) == 8
