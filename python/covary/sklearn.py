"""scikit-learn estimators. Each keeps covary's whole result, with its tests and intervals, as `result_`."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from covary.data.kinds import Floats
from covary.errors import DataError, SeparationError
from covary.models.least_squares_accumulator import LeastSquares
from covary.models.logit import LogisticFit, logit
from covary.models.ols import LinearFit, ols
from covary.options import check_level

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import assert_all_finite, check_array
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("covary.sklearn needs scikit-learn 1.6 or later, which is covary's `sklearn` extra.") from error

__all__ = ["LinearRegression", "LogisticRegression", "SeparationWarning"]


class SeparationWarning(UserWarning):
    """The likelihood had no maximum, so Firth's penalised one was used."""


class _LinearModel(BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool

    def _validate(self, X: Any, y: Any, weights: Any, **options: Any) -> tuple[Any, NDArray[Any], Any]:
        """The fit itself finds values that are not finite, which saves a pass over X."""
        X, y = validate_data(self, X, y, ensure_all_finite=False, **options)
        if weights is not None:
            weights = np.full(len(y), weights) if np.isscalar(weights) else weights
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
            if weights.shape != y.shape:
                raise DataError(
                    f"`sample_weight` has shape {weights.shape}, but there are {len(y)} rows.", option="sample_weight"
                )
        return X, y, weights

    def _named(self, X: NDArray[Any]) -> Any:
        return dict(zip(self.feature_names_in_, X.T, strict=True)) if hasattr(self, "feature_names_in_") else X

    def _split(self, result: LinearFit | LogisticFit) -> tuple[Floats, float]:
        """An aliased column has a coefficient of 0 here, so that every row gets a prediction."""
        coef = np.where(np.isnan(result.coef), 0.0, result.coef)
        return (coef[1:], float(coef[0])) if self.fit_intercept else (coef, 0.0)

    def _link(self, X: Any) -> Floats:
        check_is_fitted(self, "coef_")
        return np.asarray(validate_data(self, X, reset=False) @ np.ravel(self.coef_) + self.intercept_)


def _kind_of(weights: NDArray[Any] | None) -> Literal["frequency"] | None:
    """A `sample_weight` repeats its row. A fraction cannot, so such weights are taken as if no kind were given."""
    return "frequency" if weights is not None and np.array_equal(weights, np.trunc(weights)) else None


@contextmanager
def _usual_errors(X: NDArray[Any], weights: NDArray[Any] | None) -> Iterator[None]:
    """Gives scikit-learn's own message for the faults that it has one for."""
    try:
        yield
    except DataError:
        assert_all_finite(X, input_name="X")
        if weights is not None and not weights.any():
            raise DataError("Every sample weight is zero. At least one must be positive.") from None
        raise


class LinearRegression(RegressorMixin, _LinearModel):  # type: ignore[misc]
    """Least squares. `se` and `level` are those of `covary.ols`, and bear only on `result_`.

    >>> model = LinearRegression().fit([[1], [2], [3], [4]], [3, 5, 6, 10])
    >>> model.coef_.round(2), round(model.result_["x0"].p_value, 3)
    (array([2.2]), 0.035)
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        se: Literal["classical", "HC0", "HC1", "HC2", "HC3"] = "classical",
        level: float = 0.95,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.se = se
        self.level = level

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LinearRegression":
        X, y, weights = self._validate(X, y, sample_weight, y_numeric=True)
        options: dict[str, Any] = {"intercept": self.fit_intercept, "se": self.se, "level": self.level}
        with _usual_errors(X, weights):
            self.result_ = ols(
                self._named(X), y, weights=weights, weight_kind=_kind_of(weights), missing="raise", by=None, **options
            )
        self.coef_, self.intercept_ = self._split(self.result_)
        self._total: LeastSquares | None = None
        self._batch: tuple[Any, Any, Any] | None = self._named(X), y, weights
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LinearRegression":
        """Adds rows to those seen so far. The answer is that of one fit to them all, whatever the batches."""
        if self.se != "classical":
            raise DataError(f"{self.se} errors need a second pass over the rows, so they cannot go with `partial_fit`.")
        level = check_level(self.level)
        is_first = not hasattr(self, "result_")
        if not is_first and self.fit_intercept != self.result_._specification.intercept:
            raise DataError(
                "`fit_intercept` has changed since the earlier rows. Set it back, or start again with `fit`."
            )
        X, y, weights = self._validate(X, y, sample_weight, y_numeric=True, reset=is_first)
        total = None if is_first else self._total
        if total is None:
            total = LeastSquares(intercept=self.fit_intercept, missing="raise")
            if not is_first:
                total.update(*self._fitted_batch())
        were_counts = is_first or self.result_._specification.weights < 0 or self.result_.weight_kind == "frequency"
        are_counts = were_counts and (weights is None or _kind_of(weights) is not None)
        with _usual_errors(X, weights):
            self.result_ = total.update(self._named(X), y, weights)._result(level, "frequency" if are_counts else None)
        self._total = total
        self._batch = None
        self.coef_, self.intercept_ = self._split(self.result_)
        return self

    def _fitted_batch(self) -> tuple[Any, Any, Any]:
        """`fit` leaves its rows to be read again here, so that it does not pay for an accumulator."""
        if self._batch is None:
            raise DataError(
                "This model was stored without the rows given to `fit`, so none can be added to them. "
                "Use `partial_fit` from the first batch on."
            )
        self.result_._unchanged_rows()
        return self._batch

    def __getstate__(self) -> dict[str, Any]:
        return {name: None if name == "_batch" else value for name, value in super().__getstate__().items()}

    def predict(self, X: Any) -> Floats:
        return self._link(X)


class LogisticRegression(ClassifierMixin, _LinearModel):  # type: ignore[misc]
    """Logistic regression of two classes, with no penalty. `se` and `level` are those of `covary.logit`.

    Separated classes have no maximum likelihood. `firth="auto"` then warns and uses Firth's method, so that one
    small fold does not stop a cross-validation; `False` raises, and `True` always uses it. Firth's method has no
    robust errors, so with those `"auto"` raises too.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        firth: bool | Literal["auto"] = "auto",
        se: Literal["classical", "HC0", "HC1"] = "classical",
        level: float = 0.95,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.firth = firth
        self.se = se
        self.level = level

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LogisticRegression":
        X, y, weights = self._validate(X, y, sample_weight)
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) == 1:
            raise DataError(f"`y` has only one class, {classes[0]}, and logistic regression needs two.")
        if len(classes) > 2:
            raise DataError(
                f"Only binary classification is supported. `y` has {len(classes)} classes: "
                "wrap this estimator in OneVsRestClassifier."
            )
        with _usual_errors(X, weights):
            self.result_ = self._fit(self._named(X), y == classes[1], weights)
        coef, intercept = self._split(self.result_)
        self.classes_ = classes
        self.coef_ = coef[None]
        self.intercept_ = np.array([intercept])
        return self

    def _fit(self, X: Any, y: NDArray[np.bool_], weights: Any) -> LogisticFit:
        options = {"weights": weights, "intercept": self.fit_intercept, "se": self.se, "level": self.level}
        fit: Callable[..., LogisticFit] = partial(
            logit, X, y, weight_kind=_kind_of(weights), missing="raise", **options
        )
        if self.firth != "auto":
            return fit(firth=self.firth)
        try:
            return fit()
        except SeparationError as error:
            if self.se != "classical":
                raise
            warnings.warn(f"Firth's method was used. {error}", SeparationWarning, stacklevel=3)
        return fit(firth=True, interval="wald")

    def decision_function(self, X: Any) -> Floats:
        """The log odds of `classes_[1]`."""
        return self._link(X)

    def predict(self, X: Any) -> NDArray[Any]:
        is_event = self._link(X) > 0
        return np.asarray(self.classes_[is_event.astype(int)])

    def predict_proba(self, X: Any) -> Floats:
        from scipy.special import expit

        return np.asarray(expit(np.outer(self._link(X), [-1, 1])))

    def predict_log_proba(self, X: Any) -> Floats:
        from scipy.special import log_expit

        return np.asarray(log_expit(np.outer(self._link(X), [-1, 1])))
