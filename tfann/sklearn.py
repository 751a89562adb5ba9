"""scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tfann.api import train
from tfann.errors import import_extra
from tfann.tables.table import tidy
from tfann.tables.typed import is_arrow_frame

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = validation.check_array(
        given, ensure_2d=False, dtype=float, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}; expected ({rows},).")
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must hold no weight below zero, and one above zero.")
    return weights


class _Estimator(BaseEstimator):
    """Parameters are config keys, and None leaves one out. `config` is a dict or file of others."""

    def __init__(
        self,
        *,
        every_hidden_floor_num: Any = None,
        activation: Any = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        regularization: str | None = None,
        regularization_rate: float | None = None,
        dropout: Any = None,
        batch_size: int | None = None,
        total_step: int | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        folds: int | None = None,
        time_limit: float | None = None,
        seed: int | None = None,
        increasing: Any = None,
        decreasing: Any = None,
        target_range: Any = None,
        max_weights: int | None = None,
        formula: str | None = None,
        parameters: Any = None,
        correction: str | None = None,
        config: Any = None,
    ) -> None:
        self.every_hidden_floor_num = every_hidden_floor_num
        self.activation = activation
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.regularization = regularization
        self.regularization_rate = regularization_rate
        self.dropout = dropout
        self.batch_size = batch_size
        self.total_step = total_step
        self.epochs = epochs
        self.patience = patience
        self.folds = folds
        self.time_limit = time_limit
        self.seed = seed
        self.increasing = increasing
        self.decreasing = decreasing
        self.target_range = target_range
        self.max_weights = max_weights
        self.formula = formula
        self.parameters = parameters
        self.correction = correction
        self.config = config

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _names(self) -> list[str]:
        """As in scikit-learn, only text names a column. Any other label gives way to its place."""
        return list(map(str, getattr(self, "feature_names_in_", range(self.n_features_in_))))

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        if is_arrow_frame(X):
            X = pa.table(X).to_pandas()
        if isinstance(X, pd.DataFrame):
            validation.validate_data(self, X, reset=reset, skip_check_array=True)
            columns = [column.reset_index(drop=True) for _, column in X.items()]
        else:
            X = np.ma.filled(X.astype(float), np.nan) if np.ma.isMA(X) else X
            columns = validation.validate_data(
                self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"
            ).T
        if len(set(self._names())) < len(columns):
            raise ValueError("Two columns of X have the same name. Rename one.")
        return dict(zip(self._names(), columns, strict=True))

    def _fit(self, X: Any, targets: np.ndarray, task: str, sample_weight: Any) -> Self:
        columns = self._columns(X, reset=True)
        validation.check_consistent_length(next(iter(columns.values())), targets)
        if len(targets) < 2:
            raise ValueError(f"Training needs more than n_samples={len(targets)}.")
        prefix = "target"
        while any(name.startswith(prefix) for name in columns):
            prefix += "_"
        names = [f"{prefix}_{n}" for n in range(targets.shape[1])]
        columns |= dict(zip(names, targets.T, strict=True))
        settings = {
            key: value for key, value in self.get_params(False).items() if value is not None
        }
        if sample_weight is not None:
            settings["weight"] = f"{prefix}_weight"
            columns[settings["weight"]] = _weights(sample_weight, len(targets))
        self.model_ = train(
            columns, **settings, target=names, task=task, keep_totals=True, progress=False
        )
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far predictions move when one is shuffled; they sum to 1."""
        validation.check_is_fitted(self, "model_")
        moves = self.model_.importance()
        shares = (moves / moves.sum()).fillna(0).mean(axis=1)
        found = np.array([shares.get(tidy(name), 0.0) for name in self._names()])
        return found / (found.sum() or 1.0)

    def _checked(self, X: Any) -> dict[str, Any]:
        validation.check_is_fitted(self)
        return self._columns(X, reset=False)

    def _require(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )


class Regressor(RegressorMixin, _Estimator):
    """Parameters are config keys; with none it is `auto`. The fitted `tfann.Model` is `model_`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array or DataFrame X and y (rows,) or (rows, targets). Gives the estimator."""
        self._require(y)
        y = validation.check_array(y, ensure_2d=False, dtype=float, input_name="y")
        self.target_shape_ = y.shape[1:]
        return self._fit(X, y.reshape(len(y), -1), "regression", sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """Predictions for the rows of X, shaped as y was."""
        columns = self._checked(X)
        return self.model_.predict(columns).reshape(-1, *self.target_shape_)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """The low and high ends for the rows of X: shaped as y was, with a last axis of two."""
        columns = self._checked(X)
        found = self.model_.predict(columns, interval=level or 0).to_numpy()
        return found.reshape(-1, *self.target_shape_, 3)[..., 1:]


class Classifier(ClassifierMixin, _Estimator):
    """As `Regressor`, for labels."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array or DataFrame X and its labels y (rows,). Gives the estimator."""
        self._require(y)
        y = validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(y, input_name="y")
        multiclass.check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        counts = sample_weight is None or _weights(sample_weight, len(y)) > 0
        if len(np.unique(codes[counts])) == 1:
            raise ValueError("A classifier needs more than one class.")
        return self._fit(X, codes[:, None], "classification", sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """For the rows of X, (rows, classes) in the order of `classes_`."""
        columns = self._checked(X)
        found = self.model_.predict_proba(columns)
        # A class whose rows all had a weight of 0 is unknown to the model.
        return found @ np.eye(len(self.classes_))[list(map(int, self.model_.classes))]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each row of X."""
        probabilities = self.predict_proba(X)
        if np.isnan(probabilities).any():
            raise ValueError("A row has no prediction: an input taken in logarithm is not above 0.")
        return self.classes_[probabilities.argmax(axis=1)]
