import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, smooth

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
