import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from helpers import QUICK, options, process, program, smooth


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_the_report_in_chromium(cli):
    name = "<script>温度 $x$</script>"
    frame = (
        smooth()
        .rename(columns={"a": name})
        .assign(kind=["<img src=x>", "_b"] * 120, noise=smooth(seed=3).a)
    )
    frame.to_csv("t.csv", index=False)
    cli("train", "t.csv", "--target", "y", *options(**QUICK, folds=3))
    cli("report", "--output", "r.html", "--figures", "figures")
    assert not re.search(r'(src|href)="(?!#)|url\((?!#)', Path("r.html").read_text("utf-8"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run"
    flags += " --disable-background-networking --disable-component-update --disable-sync"
    if Path("r.html").stat().st_uid == 0:
        flags += " --no-sandbox"
    browser = [
        program("chromium", "google-chrome"),
        *flags.split(),
        f"--user-data-dir={Path('profile').absolute()}",
    ]
    page = Elements(process(*browser, "--dump-dom", Path("r.html").absolute().as_uri()).out)
    assert not {"script", "img"} & set(page.tags) and page.tags.count("svg") >= 9
    assert name in page.text and page.text.index("predicts y very well") < page.text.index("RMSE")
    assert all(words in page.text for words in ("held-out", "Worst rows", "SHA-256", "3 folds"))
    for figure in Path("figures").glob("*.svg"):
        assert (
            ElementTree.parse(figure).getroot().tag.endswith("svg")
            and figure.with_suffix(".csv").exists()
        )
    assert set(pd.read_csv("figures/target1-importance.csv").input[-2:]) == {"kind", "noise"}


def report_text(cli, *arguments):
    cli("report", *arguments, "--output", "r.html")
    return " ".join(Elements(Path("r.html").read_text("utf-8")).text.split())


def test_the_verdict_never_rests_on_rows_that_were_trained_on(cli):
    smooth(40).assign(y=smooth(40, seed=1).a).to_csv("t.csv", index=False)
    memorises = {"every_hidden_floor_num": 30, "optimizer": "lm", "validate_data_path": "t.csv"}
    ran = cli("train", "t.csv", *options(**memorises), "--json")
    assert ran.json["validation"]["y"]["r2"] > 0.999
    assert "on new rows is not known" in report_text(cli)
    cli("train", "t.csv", *options(**memorises, folds=5))
    assert "predicts y no better than a guess" in report_text(cli)


def test_the_verdict_describes_the_validation_file_as_it_is_now(cli):
    smooth().to_csv("t.csv", index=False)
    smooth(seed=1).to_csv("v.csv", index=False)
    ran = cli("train", "t.csv", *options(**QUICK, validate_data_path="v.csv"))
    assert "predicts y very well" in ran.out.splitlines()[-1]
    assert "predicts y very well" in report_text(cli)
    smooth(seed=1).eval("y = y + 4").to_csv("v.csv", index=False)
    now = cli("validate", "v.csv", "--json").json["targets"]["y"]
    text = report_text(cli)
    assert f"no better than a guess, so do not rely on it: RMSE {now['rmse']:.3g}" in text


def test_the_plots_show_held_out_predictions_and_residuals_in_time(cli):
    frame = smooth()
    frame.insert(0, "day", pd.date_range("2024-01-01", periods=240))
    frame.to_csv("t.csv", index=False)
    ran = cli("train", "t.csv", "--model", "m", *options(**QUICK, folds=5))
    assert ran.out.splitlines()[-1] in report_text(cli, "--model", "m", "--figures", "f")
    held, drawn = pd.read_csv("m/cross_validation.csv"), pd.read_csv("f/target1-parity.csv")
    assert sorted(drawn.predicted) == pytest.approx(sorted(held.predict))
    assert len(pd.read_csv("f/target1-residuals-in-time.csv")) == 240
