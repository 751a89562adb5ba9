import pickle

import numpy as np
from helpers import QUICK, smooth
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tfann.sklearn import Classifier, Regressor


@parametrize_with_checks(
    [
        Regressor(**QUICK),
        Classifier(every_hidden_floor_num=4, optimizer="adam", learning_rate=0.05, total_step=100),
    ]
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
