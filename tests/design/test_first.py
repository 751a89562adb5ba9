from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import tfann


def design(bounds, **wish):
    return pd.DataFrame(
        [r["inputs"] for r in tfann.suggest(target="y", bounds=bounds, **wish)["runs"]]
    )


def test_a_first_sheet_is_even_balanced_and_the_next_calls_table(cli):
    bounds = ["--target", "y", "--bounds", "heat=20:80", "--bounds", "resin=a,b"]
    cli("suggest", *bounds, "--runs", 12, "--output", "first.csv")
    sheet = pd.read_csv("first.csv")
    assert list(sheet) == ["heat", "resin", "y"] and sheet.y.isna().all()
    assert sorted((sheet.heat - 20) // 5) == list(range(12)) and (sheet.resin == "a").sum() == 6
    assert abs(np.corrcoef(sheet.heat, range(12))[0, 1]) < 0.7
    sheet.assign(y=-((sheet.heat - 61) ** 2) / 50 + 9 * (sheet.resin == "b")).to_csv(
        "first.csv", index=False
    )
    best = cli("suggest", "first.csv", *bounds, "--maximize", "y", "--json").json["runs"][0]
    assert best["inputs"] == {"heat": pytest.approx(61, abs=5), "resin": "b"}


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", None])
def test_a_header_gives_the_sheet_its_columns(name):
    header = pd.DataFrame(columns=["who", "b", "a", "y"])
    if name:
        (header.to_csv if name == "t.csv" else header.to_excel)(name, index=False)
    tfann.suggest(
        name or header, bounds={"a": (0, 1), "b": {1, 2}}, maximize="y", output="first.csv"
    )
    sheet = pd.read_csv("first.csv")
    assert list(sheet) == list(header) and sheet.b.value_counts().to_dict() == {1: 4, 2: 4}


def test_a_mixture_adds_up_and_meets_its_requirements():
    bounds = {"a": (0, 100), "b": (0, 60), "c": (10, 50), "mill": ["p", "q", "r"]}
    runs = design(bounds, require=["a + b + c == 100", "a >= b", "y >= 3"], runs=12)
    assert runs.eval("a + b + c").tolist() == pytest.approx([100] * 12, abs=1e-9)
    assert (runs.a >= runs.b).all() and runs.c.between(10, 50).all()
    assert set(runs.mill.value_counts()) == {4} and pdist(runs[["a", "b", "c"]]).min() > 5


@pytest.mark.parametrize("rule", ["a * b == 6", "a + b >= 19.9", "a == 2 * b"])
def test_a_thin_part_of_the_ranges_is_found(rule):
    runs = design({"a": (1, 10), "b": (1, 10)}, require=rule, runs=6)
    left, sign, right = rule.partition("==" if "==" in rule else ">=")
    gaps = runs.eval(f"{left} - ({right})")
    assert (gaps > -1e-3).all() and (sign == ">=" or (gaps < 1e-3).all())
    assert not runs.duplicated().any()


def test_levels_alone_are_crossed_and_decades_are_spread():
    assert set(design({"p": "a,b", "q": "x,y,z"}, runs=12).value_counts()) == {2}
    assert sorted(np.floor(np.log10(design({"dose": (0.001, 100)}, runs=5).dose))) == [
        -3,
        -2,
        -1,
        0,
        1,
    ]


def points(runs):
    return sorted(runs.itertuples(False, None))


def test_the_classical_designs():
    bounds, corners, centres = (
        {"a": (0, 2), "b": (0, 2)},
        list(product((0, 2), repeat=2)),
        [(1, 1)] * 3,
    )
    assert points(design(bounds, design="factorial")) == sorted(corners + centres)
    assert points(design(bounds, design="factorial", runs=11)) == sorted(2 * corners + centres)
    faces = [(0, 1), (2, 1), (1, 0), (1, 2)]
    assert points(design(bounds, design="composite")) == sorted(corners + faces + centres)


def test_fewer_runs_give_a_fraction_whose_main_effects_are_clear_of_pairs():
    x = design(dict.fromkeys("abcdef", (-1, 1)), design="factorial", runs=19).to_numpy()
    assert (x.T @ x == 16 * np.eye(6)).all() and not np.einsum("ni,nj,nk->ijk", x, x, x).any()


@pytest.mark.parametrize(
    ("wish", "words"),
    [
        ({"target": None}, "--target"),
        ({"bounds": {"a": "1:"}}, "both ends"),
        ({"bounds": {"a": "1:x"}}, "cannot be 'x'"),
        ({"bounds": {"y": "1:2"}}, "is a result"),
        ({"require": "a + b >= 3"}, "a . b >= 3"),
        ({"design": "factorial", "require": "a + b <= 1.5"}, "break the requirements"),
        ({"design": "composite", "runs": 5}, "needs 8 at least"),
        ({"design": "taguchi"}, "factorial or composite"),
    ],
)
def test_mistakes(wish, words):
    with pytest.raises(tfann.TfannError, match=words):
        tfann.suggest(
            **{"target": "y", "bounds": {"a": (0, 1), "b": (0, 1)}} | wish, output="t.csv"
        )
    assert not Path("t.csv").exists()
