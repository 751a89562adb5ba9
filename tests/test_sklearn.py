import pickle

import numpy as np
import pytest
from helpers import QUICK, smooth
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tfann.sklearn import Classifier, Regressor


@parametrize_with_checks(
    [
        Regressor(**QUICK),
        Classifier(every_hidden_floor_num=4, optimizer="adam", learning_rate=0.05, total_step=100),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are relative, not repeats"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_searches_text_columns_and_pickle():
    frame = smooth()
    x, y = frame[["a", "b", "c"]], frame.y
    assert (
        cross_val_score(make_pipeline(StandardScaler(), Regressor(**QUICK)), x, y, cv=3).min() > 0.9
    )
    x, y = x.assign(kind=["p", "q"] * 120), y + [0, 3] * 120
    search = GridSearchCV(
        Regressor(**QUICK), {"every_hidden_floor_num": [1, 8]}, cv=3, n_jobs=2
    ).fit(x, y)
    assert search.best_params_ == {"every_hidden_floor_num": 8} and search.best_score_ > 0.95
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(x), search.predict(x))


def test_a_pipeline_passes_weights_that_act_as_in_weighted_least_squares():
    frame, weights = smooth(), np.random.default_rng(0).exponential(size=240).round(1)
    x, plane = frame[["a", "b", "c"]], Regressor(optimizer="lm", every_hidden_floor_num=[])
    own = make_pipeline(StandardScaler(), plane).fit(x, frame.y, regressor__sample_weight=weights)
    expected = LinearRegression().fit(x, frame.y, weights).predict(x)
    np.testing.assert_allclose(own.predict(x), expected, atol=1e-5)


def test_intervals_and_importances():
    frame, fresh = smooth(400, noise=0.2), smooth(1000, seed=1, noise=0.2)
    x = frame[["a", "b", "c"]].assign(same=1, noise=smooth(400, seed=2).a)
    fitted = Regressor(**QUICK, folds=5).fit(x, frame.y)
    low, high = fitted.predict_interval(fresh.assign(same=1, noise=1.0)[list(x)], 0.8).T
    assert 0.74 < fresh.y.between(low, high).mean() < 0.88
    shares = fitted.feature_importances_
    assert abs(shares.sum() - 1) < 1e-9 and shares[3] == 0 and shares[4] < 0.05 < shares[:3].min()
    assert not hasattr(Regressor(), "feature_importances_")


@pytest.mark.parametrize("labels", [[1, 2, 3], [2, 0, 1], [0.5, 7, 1]])
def test_labels_that_are_not_text_give_way_to_places(labels):
    frame = smooth()[["a", "b", "c"]]
    x, y = frame.set_axis(labels, axis=1), 9 * frame.a + frame.b
    fitted = Regressor(optimizer="lm", every_hidden_floor_num=[]).fit(x, y)
    for given in (x, x.to_numpy(), x.set_axis([0, 1, 2], axis=1)):
        np.testing.assert_allclose(fitted.predict(given), y, atol=1e-4)
    np.testing.assert_allclose(fitted.feature_importances_, [0.9, 0.1, 0], atol=0.03)
