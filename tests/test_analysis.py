import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, TFANN, options, process, program, smooth

import tfann


def noisier_with_c(rows, seed):
    frame = smooth(rows, seed, noise=0)
    return frame.assign(
        y=frame.y + np.random.default_rng(seed + 9).normal(size=rows) * (0.03 + 0.15 * frame.c)
    )


def test_intervals_cover_and_follow_the_noise_and_the_distance():
    model, fresh = tfann.train(noisier_with_c(1000, 0), **QUICK, folds=5), noisier_with_c(3000, 1)
    found = model.predict(fresh, interval=0.9)
    inside, width = (
        fresh.y.between(found.predict_low, found.predict_high),
        found.predict_high - found.predict_low,
    )
    assert 0.87 < inside.mean() < 0.94 and inside.groupby(pd.qcut(fresh.c, 3)).mean().min() > 0.8
    assert width[fresh.c > 1.5].mean() > 2 * width[fresh.c < 0.5].mean()
    far = model.predict({"a": 8, "b": 1, "c": 1}, interval=0.9)
    assert (far.predict_high - far.predict_low)[0] > 2 * width.median()


def test_intervals_need_enough_held_out_rows(saved):
    with pytest.raises(tfann.TfannError, match="at least 999 held-out rows"):
        tfann.load(saved).predict(smooth(), interval=0.999)
    smooth().to_csv("same.csv", index=False)
    smooth(seed=1).to_csv("new.csv", index=False)
    for path in (None, "same.csv"):
        with pytest.raises(tfann.TfannError, match="folds: 5"):
            tfann.train(smooth(), **QUICK, validate_data_path=path).predict(smooth(), interval=0.9)
    assert (
        len(tfann.train(smooth(), **QUICK, validate_data_path="new.csv").predict(smooth(), 0.9))
        == 240
    )


def test_solve_on_the_demo(demo, cli):
    tfann.train(
        demo / "train.csv",
        **QUICK | {"every_hidden_floor_num": 8},
        folds=3,
        model_save_path="model/predict_model",
    )
    answers = cli("solve", "--want", "y=20", "--fix", "x2=2", "--bounds", "x3=2:5", "--json").json[
        "answers"
    ]
    assert len({round(answer["inputs"]["x1"], 1) for answer in answers}) == 3
    for answer in answers:
        x1, x2, x3 = answer["inputs"].values()
        assert abs(6 * x1 - 3 * x2 + x3**2 - 20) < 0.3 and x2 == 2 and 2 <= x3 <= 5
        assert answer["intervals"]["y"][0] < 20 < answer["intervals"]["y"][1]
    assert "not reachable" in cli("solve", "--want", "y=500", code=1).out
    assert "Did you mean 'x1'" in cli("solve", "--want", "y=5", "--fix", "x11=1", code=2).err


def test_solve_keeps_inputs_together_unless_the_bounds_are_widened():
    frame = smooth(400).assign(
        b=lambda f: f.a + 0.05 * (f.b - 1), kind=lambda f: np.where(f.c > 1, "hot", "cold")
    )
    model = tfann.train(
        frame.assign(y=3 * frame.a - 2 * frame.b + frame.c),
        target="y",
        hidden_floors_num=0,
        optimizer="lm",
    )
    best = model.solve(maximize="y")["answers"][0]["inputs"]
    assert abs(best["a"] - best["b"]) < 0.15 and best["a"] > 1.7 and best["kind"] == "hot"
    best = model.solve(maximize="y", bounds={"b": (-1, 2)})["answers"][0]["inputs"]
    assert best["b"] == pytest.approx(-1)


def test_solve_with_two_targets_and_a_category():
    frame = smooth(400).assign(kind=["p", "q"] * 200)
    frame = frame.assign(y=frame.a + frame.b, cost=frame.a + 3 * frame.b + (frame.kind == "p"))
    model = tfann.train(frame, target=["y", "cost"], hidden_floors_num=0, optimizer="lm")
    best = model.solve(want={"y": 2}, minimize="cost")["answers"][0]
    assert best["outputs"]["y"] == pytest.approx(2, abs=0.01) and best["inputs"]["kind"] == "q"
    assert best["inputs"]["b"] < 0.5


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
    flags += " --no-sandbox" * (Path("r.html").stat().st_uid == 0)
    browser = [
        program("chromium", "google-chrome"),
        *flags.split(),
        f"--user-data-dir={Path('profile').absolute()}",
    ]
    page = Elements(process(*browser, "--dump-dom", Path("r.html").absolute().as_uri()).out)
    assert not {"script", "img"} & set(page.tags) and page.tags.count("svg") >= 9
    assert name in page.text and page.text.index("predicts y very well") < page.text.index("RMSE")
    assert all(
        words in page.text for words in ("training rows", "Worst rows", "SHA-256", "3 folds")
    )
    for figure in Path("figures").glob("*.svg"):
        assert (
            ElementTree.parse(figure).getroot().tag.endswith("svg")
            and figure.with_suffix(".csv").exists()
        )
    assert set(pd.read_csv("figures/target1-importance.csv").input[-2:]) == {"kind", "noise"}


def test_tune_keeps_given_keys_resumes_and_writes_a_config(cli):
    smooth(120).to_csv("t.csv", index=False)
    command = [
        "tune",
        "t.csv",
        *options(optimizer="lm", activation="tanh", hidden_floors_num=1, total_step=20, folds=3),
    ]
    first = cli(*command, "--trials", 3, "--json").json
    more = cli(*command, "--trials", 6, "--json").json
    assert len(more["trials"]) == 6 and all(trial in more["trials"] for trial in first["trials"])
    assert not any("activation" in trial["settings"] for trial in more["trials"])
    assert "*" in cli(*command, "--trials", 6).out
    trained = cli("train", "--config", "tuned.yaml", "--json").json
    assert trained["cross_validation"]["y"]["rmse"] == pytest.approx(more["trials"][0]["error"])


def test_two_processes_share_one_search(cli):
    smooth(120).to_csv("t.csv", index=False)
    command = [
        "tune",
        "t.csv",
        "--storage",
        "sqlite:///s.db",
        "--trials",
        "8",
        *options(optimizer="lm", total_step=15, folds=2),
    ]
    runs = [
        subprocess.Popen([*TFANN, *command], stderr=subprocess.PIPE, text=True) for _ in range(2)
    ]
    numbers = [re.findall(r"Trial (\d+)", running.communicate()[1]) for running in runs]
    assert [running.returncode for running in runs] == [0, 0] and not set(numbers[0]) & set(
        numbers[1]
    )
    assert 8 <= len(cli(*command, "--json").json["trials"]) == len(numbers[0] + numbers[1]) <= 9


def test_tune_mends_a_torn_record_and_needs_no_symbolic_links(cli, monkeypatch):
    monkeypatch.delattr("os.symlink")
    smooth(60).to_csv("t.csv", index=False)
    command = ["tune", "t.csv", "--json", *options(optimizer="lm", total_step=3, folds=2)]
    cli(*command, "--trials", 2)
    with open("tuned.trials", "a") as record:
        record.write('{"op_code":4,"wor')
    assert len(cli(*command, "--trials", 3).json["trials"]) == 3
    assert len(cli(*command, "--trials", 4).json["trials"]) == 4


def test_tune_keeps_lm_within_its_limit_on_a_wide_table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 401))).add_prefix("x")
    trials = tfann.tune(frame, optimizer="lm", total_step=2, folds=2, trials=6)["trials"]
    assert len(trials) == 6 and max(trial["weights"] for trial in trials) <= 3000
