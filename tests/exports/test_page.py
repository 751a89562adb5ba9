"""The exported page, driven in a real browser."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, mixture, plane, program, smooth

import tfann
from tfann.exports import page as page_format

NAME = "</script><img src=x onerror=alert(1)> the temperature at the second exchanger's inlet"
LEVELS = ["<b>steel</b>", "=1+1", "__proto__"]


@pytest.fixture
def opened(browser):
    """Opens a model's page. It must raise no error, and ask for nothing."""
    events = []

    def call(model, width=1200):
        program("node", "nodejs")
        assert model.export("html", "m.html")["largest_difference"] < 1e-6
        page, address = (
            browser.new_page(viewport={"width": width, "height": 700}),
            Path("m.html").absolute().as_uri(),
        )
        page.on("request", lambda request: request.url == address or events.append(request))
        for kind in ("pageerror", "dialog", "console"):
            page.on(kind, lambda event: events.append(event))
        page.goto(address)
        return page

    yield call
    assert not events


def rows(count=240, seed=0):
    frame = smooth(count, seed).rename(columns={"a": NAME})
    codes = np.arange(count) % 3
    frame.insert(3, "alloy", np.array(LEVELS)[codes])
    days = np.random.default_rng(seed).integers(0, 300, count)
    frame.insert(4, "day", pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    return frame.assign(c=frame.b + frame.c / 10, y=frame.y + codes, z=np.exp(frame.b))


@pytest.fixture(scope="module")
def model():
    return tfann.train(rows(), target=["y", "z"], log="z", folds=3, **QUICK)


def settled(page):
    page.wait_for_selector("[aria-busy=false]")
    return page


def point_of(page, model):
    fields = (page.locator(f"#input-{n}") for n in range(len(model.inputs)))
    texts = (own.evaluate("own => own.selectedOptions?.[0].text ?? own.value") for own in fields)
    return dict(zip(model.inputs, texts, strict=True))


def numbers_in(text):
    return [float(own) for own in re.findall(r"[-+]?\d+\.\d+", text.replace("−", "-"))]


def pasted(page, text):
    page.locator("#paste").fill(text)
    page.wait_for_selector("#found:not([hidden])")
    names = page.locator("#results th").all_inner_texts()[1:]
    lines = page.locator("#copy").input_value().split("\n")
    assert len(lines) == len(text.rstrip().splitlines())  # so each lands beside its own row
    has_names = "no names" not in page.locator("#pasted").inner_text()
    return pd.read_csv(io.StringIO("\n".join(lines)), sep="\t", names=None if has_names else names)


def test_the_keyboard_moves_the_prediction_its_interval_curves_and_bars(opened, model):
    page = settled(opened(model))
    before, curve = point_of(page, model), page.locator(".curve").nth(1).get_attribute("points")
    for key in ["Tab"] * 3 + ["ArrowRight"] * 20 + ["Tab"] * 6 + ["ArrowDown"]:
        page.keyboard.press(key)
    point = point_of(settled(page), model)
    assert float(point[NAME]) > float(before[NAME]) + 0.3 and point["alloy"] != before["alloy"]
    assert page.locator(".curve").nth(1).get_attribute("points") != curve
    expected = model.predict(point, interval=0.9).iloc[0].tolist()
    assert numbers_in(page.locator("#answer").inner_text()) == pytest.approx(expected, abs=1e-3)
    page.locator("#output").select_option("1")
    bars = numbers_in(" ".join(settled(page).locator("#bars td").all_inner_texts()))
    assert sorted(own for own in bars if abs(own) > 0.01) == pytest.approx(
        sorted(own for own in model.explain(point)["z"].iloc[0] if abs(own) > 0.01), abs=2e-3
    )


def test_a_curve_is_the_models_own(opened):
    page = settled(opened(plane(smooth().eval("y = 2 * a - b"))))
    for index, slope in enumerate([2, -1, 0]):
        points = page.locator(".panel").nth(index).locator(".guess").get_attribute("points")
        x, y = np.reshape(re.split("[ ,]", points), (-1, 2)).astype(float).T
        target, own = np.ptp(smooth().eval("2 * a - b")), np.ptp(smooth().iloc[:, index])
        assert -np.polyfit(x, y, 1)[0] / 0.92 * target / own == pytest.approx(slope, abs=0.01)


def test_leaving_the_data_and_a_mistyped_value_are_signed(opened, model):
    page = opened(model)
    for text, words in (
        ("1", "Within the data"),
        ("0.1", "no row had such a combination"),
        ("7", "Outside the data, so this is a guess: b was only"),
        ("", "b is missing"),
        ("1,250", "may be 1250 or 1.25"),
    ):
        page.locator("#input-1").fill(text)
        assert words in page.locator("#sign").inner_text()
    assert not numbers_in(page.locator("#answer").inner_text())


def test_pasted_rows_give_what_predict_gives(opened, model):
    page, given = opened(model), rows(30, seed=1)
    given.loc[3, "b"] = np.nan
    expected, shuffled = model.predict(given, interval=0.9), given[given.columns[::-1]]
    for text in (
        shuffled.to_csv(sep="\t", index=False, lineterminator="\r\n"),
        given[model.inputs].to_csv(sep="\t", index=False, header=False),
        "Run 7\n\n" + given.rename(columns=str.upper).to_csv(index=False, quoting=1),
    ):
        found = pasted(page, text)
        np.testing.assert_allclose(found.iloc[:, :6], expected, atol=1e-4)
    assert "missing" in found.note[3]
    found = pasted(page, given.to_csv(sep="\t", index=False, decimal=","))
    assert float(found.y[0].replace(",", ".")) == pytest.approx(expected.predict_y[0], abs=1e-4)
    page.get_by_label("Show row 2 above").click()
    assert float(point_of(page, model)["b"]) == given.b[1]
    wrong = "1\t1\t1\t=1+1\t2024-02-01\n1\t1\t1\tbrass\t2024-02-01\n"
    wrong += "1\t1\t1\t=1+1\t01/02/2024\n\n1\t1 mm\t1\t=1+1\t2024-02-01"
    found = pasted(page, wrong)
    assert found.y.isna().tolist() == [False, *[True] * 4] and "brass" in found.note[1]
    page.locator("#paste").fill("b\tc\n1\t2")
    assert "has no column" in page.locator("#pasted").inner_text()
    page.locator("#paste").fill(
        shuffled.iloc[:, 2:].add_suffix(" (mm)").to_csv(sep="\t", index=False)
    )
    assert "neither the inputs' names" in page.locator("#pasted").inner_text()


def test_users_text_stays_text_and_no_row_is_in_the_page(opened, model):
    page = settled(opened(model))
    assert (
        page.locator("img, b").count() == 0
        and page.locator(".panel label").first.inner_text() == NAME
    )
    assert sorted(page.locator("#input-3 option").all_inner_texts()) == LEVELS
    cells = rows().b.sort_values()[1:-1].to_numpy()
    assert not np.isin(page.evaluate("model.background.flatMap(own => [...own])"), cells).any()


def test_forty_inputs_fit_a_phone(opened):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 41))).add_prefix(
        NAME.replace(" ", "_")
    )
    page = settled(opened(plane(frame), width=340))
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert (
        page.locator(".guess").count() == 40
        and "28 other inputs" in page.locator("#bars").inner_text()
    )
    page.locator("#input-39").focus()
    assert page.locator("#answer").bounding_box()["y"] >= 0  # it stays in view


def test_a_classifier(opened):
    frame = smooth().assign(y=lambda f: np.array(LEVELS)[pd.qcut(f.y, 3, labels=False)])
    settings = {"optimizer": "adam", "total_step": 200, "every_hidden_floor_num": 5}
    model = tfann.train(frame, task="classification", **settings)
    page = settled(opened(model))
    assert page.locator("#answer strong").inner_text() == model.predict(point_of(page, model))[0]
    found = pasted(page, frame.to_csv(sep="\t", index=False))
    np.testing.assert_allclose(found.iloc[:, 1:4], model.predict_proba(frame), atol=1e-5)
    assert found.y.tolist() == [own.replace("=", "'=") for own in model.predict(frame)]


def test_a_mixture_keeps_its_sum(opened):
    model = plane(mixture())
    page = opened(model)
    page.locator("#input-2").fill("40")
    assert sum(map(float, point_of(page, model).values())) == pytest.approx(100, abs=1e-3)
    for index, text in enumerate(["40", "30", "20", "10"]):
        page.locator(f"#input-{index}").fill(text)
    assert list(point_of(page, model).values()) == ["40", "30", "20", "10"]
    page.locator("#ties").uncheck()
    page.locator("#input-2").fill("50")
    assert "Outside the data" in page.locator("#sign").inner_text()


def test_rounding_and_an_empty_part_do_not_break_a_mixture(opened):
    parts = np.random.default_rng(0).dirichlet([0.4] * 3, 200).round(4)[:, :2] * 100
    frame = pd.DataFrame(parts, columns=["a", "b"]).eval("c = 100 - a - b").query("c > -1e-9")
    frame["c"] = frame.c.clip(0.002)  # which the page prints as 0
    model = plane(frame.eval("y = a + 2 * b"))
    page = opened(model)
    page.locator("#input-0").fill("31.7")
    assert all(len(text) <= 5 for text in point_of(page, model).values())
    for index, text in enumerate(["60", "40"]):
        page.locator(f"#input-{index}").fill(text)
    assert point_of(page, model)["c"] == "0" and "Outside" not in page.locator("#sign").inner_text()
    page.locator("#input-1").fill("")
    assert page.locator("#input-1").get_attribute("placeholder") == "40"
    assert float(page.locator("#answer strong").inner_text()) == pytest.approx(140, abs=0.1)


def test_the_ends_of_ranges_as_printed_are_inside(opened):
    frame = smooth().assign(b=pd.date_range("2024-03-01 09:30", periods=240, freq="7h"))
    page = opened(plane(frame.eval("a = a * 1.2345678 + 0.00004")))
    for index in (0, 1):
        for end in page.locator(".ends").nth(index).locator("small").all_inner_texts():
            page.locator(f"#input-{index}").fill(end)
            assert "was only" not in page.locator("#sign").inner_text()


def test_a_category_that_is_usually_blank_starts_so(opened):
    pool = np.resize([None] * 10 + ["good", "fair"], 240)
    model = plane(smooth().assign(c=pool, y=lambda f: f.a + 50 * f.c.notna()))
    page = opened(model)
    assert (
        point_of(page, model)["c"] == "(blank)" and "Within" in page.locator("#sign").inner_text()
    )
    assert float(page.locator("#answer strong").inner_text()) == pytest.approx(1, abs=0.2)
    page.locator("#input-2").select_option(label="good")
    assert float(page.locator("#answer strong").inner_text()) == pytest.approx(51, abs=0.2)
    for at in ({"a": 1}, {"a": 1, "c": ""}):
        assert model.what_if(at).predict[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y", "%d-%b-%y"])
def test_dates_and_percentages_are_as_they_were_trained(opened, form):
    days, share = pd.date_range("2024-03-20", periods=40), smooth(40).a / 2
    frame = pd.DataFrame({"day": days.strftime(form), "share": share.map("{:.1%}".format)})
    model = plane(frame.assign(y=np.arange(40) + 100 * share))
    page = opened(model)
    page.locator("input[type=range]").first.press("ArrowRight")
    point = point_of(page, model)
    assert len(point["day"]) == 10 and point["share"].endswith("%")
    found = pasted(page, frame.to_csv(sep="\t", index=False))
    assert found.y.tolist() == pytest.approx(model.predict(frame), abs=0.01)
    page.locator("#input-0").fill(frame.day[14])
    page.locator("#input-1").fill("50")
    assert float(page.locator("#answer strong").inner_text()) == pytest.approx(64, abs=0.1)


def test_a_tiny_prediction_a_missing_interval_and_the_copy_button(opened):
    page = opened(tfann.train(smooth().eval("y = 2 * a"), formula="k * a"))
    page.locator("#input-0").fill("2.3e-10")
    assert page.locator("#answer strong").inner_text() == "4.6e-10"
    page = opened(plane(smooth()))
    assert "No interval: the model was not tested" in page.locator("#answer").inner_text()
    assert "band" not in page.inner_text("body") and "`" not in page.inner_text("body")
    pasted(page, "1\t1\t1\n0.5\t1\t1")
    page.get_by_role("button", name="Copy").click()
    copied = page.locator("#copy").input_value()
    page.locator("#paste").fill("")
    page.locator("#paste").press("Control+v")
    assert page.locator("#paste").input_value() == copied


def test_many_long_targets_and_a_long_warning_are_whole_on_a_phone(opened):
    names = [f"Tensile strength after ageing, direction {n}" for n in range(6)]
    frame = (
        smooth().drop(columns="y").assign(**{name: smooth().y + n for n, name in enumerate(names)})
    )
    page = opened(plane(frame, target=names, folds=3), width=340)
    for index in range(3):
        page.locator(f"#input-{index}").fill("9")
    hidden = (
        "own => own.scrollHeight > own.clientHeight + 1 || own.scrollWidth > own.clientWidth + 1"
    )
    assert not page.locator("#top div, #top p, #top span").evaluate_all(
        f"all => all.some({hidden})"
    )
    assert page.locator("#top").evaluate("own => getComputedStyle(own).position") == "static"


def test_times_in_a_zone(opened):
    frame = smooth().assign(
        a=pd.date_range("2024-03-01", periods=240, freq="7h", tz="Europe/Berlin")
    )
    model = plane(frame.assign(y=np.arange(240.0)))
    text = frame.assign(a=frame.a.dt.tz_localize(None)).to_csv(sep="\t", index=False)
    assert pasted(opened(model), text).y.tolist() == pytest.approx(range(240), abs=0.01)


def test_wrong_intervals_fail_the_self_check(model, monkeypatch):
    program("node", "nodejs")
    wider = tuple(replace(own, ratios=2 * own.ratios) for own in model.fitted.calibrations)
    wrong, data = replace(model.fitted, calibrations=wider), page_format.page_data
    monkeypatch.setattr(page_format, "page_data", lambda own: data(type(own)(wrong, own.config)))
    with pytest.raises(ValueError, match="intervals differ"):
        model.export("html", "m.html")
    assert not Path("m.html").exists()
