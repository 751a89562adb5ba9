import numpy as np
import pandas as pd
import pytest
from helpers import mixture, smooth

from tfann.model.tie_search import find_ties
from tfann.schema.encoding import Column, Kind

PARTS, SUM = mixture().drop(columns="y"), ["resin + filler + fibre + oil = 100"]
ABC = smooth().drop(columns="y") + 1
RATIO = ABC.eval("r = a / (b + c)")


def texts(frame):
    columns = [Column(name, Kind.NUMBER, own.min(), own.max()) for name, own in frame.items()]
    return [tie.text(columns) for tie in find_ties(columns, frame.to_numpy(float))]


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (PARTS, SUM),
        (PARTS[:4], SUM),
        (PARTS.round(), SUM),
        (PARTS.assign(oil=PARTS.oil + 10 * (PARTS.index == 7)), SUM),
        (PARTS.round().assign(t=ABC.a)[["resin", "t", "filler", "fibre", "oil"]], SUM),
        (PARTS * 24, ["resin + filler + fibre + oil = 2400"]),
        (ABC.eval("f = 1.8 * a + 32"), ["f = 1.8*a + 32"]),
        (ABC.eval("r = a / b ** 2").round(4), ["r = a * b^-2"]),
        (RATIO.round(4), ["r = (a) / (b + c)"]),
        (RATIO.round(2)[:40], ["r = (a) / (b + c)"]),
        (RATIO.assign(r=RATIO.r.round(2).where(RATIO.a > 2, RATIO.r)), ["r = (a) / (b + c)"]),
        (ABC.eval("near = a + b / 10")[["a", "near", "c"]], []),
        ((PARTS * 10).round(-1), ["resin + filler + fibre + oil = 1000"]),
        (PARTS.assign(oil=PARTS.oil.mask(PARTS.index % 6 == 0))[:20], SUM),
        (ABC.eval("f = 180 * a + 32").assign(a=100 * ABC.a).round(2), ["f = 1.8*a + 32"]),
        (ABC.eval("t_out = 100 * a + b / 4").assign(a=100 * ABC.a).drop(columns="b"), []),
        (ABC.assign(a=(100 * ABC.a).round()).eval("t_out = a + b / 4").drop(columns="b"), []),
        (ABC.where(ABC > 2.95, 0), []),
    ],
)
def test_relations_as_they_were_made(frame, expected):
    assert texts(frame) == expected


def test_small_tables_of_noise_have_none():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        cells = rng.random((rng.integers(3, 25), rng.integers(2, 8))).round(2)
        assert not texts(pd.DataFrame(cells).add_prefix("x"))
