import doctest
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import covary as cv
import covary.sklearn
from covary.sklearn import LinearRegression, LogisticRegression, SeparationWarning
from oracles import close


@pytest.mark.filterwarnings("ignore::covary.sklearn.SeparationWarning")
@parametrize_with_checks([LinearRegression(), LogisticRegression()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [True, False])
def test_fits_match_scikit_learns(frame, intercept):
    X, weights = frame[["x", "z"]], frame["w"]
    ours = LinearRegression(fit_intercept=intercept).fit(X, frame["y"], weights)
    theirs = linear_model.LinearRegression(fit_intercept=intercept).fit(X, frame["y"], weights)
    assert [ours.intercept_, *ours.coef_] == close([theirs.intercept_, *theirs.coef_])

    ours = LogisticRegression(fit_intercept=intercept).fit(X, frame["h"], weights)
    theirs = linear_model.LogisticRegression(C=1e30, solver="newton-cholesky", tol=1e-12, fit_intercept=intercept)
    theirs.fit(X, frame["h"], weights)
    assert ours.coef_ == close(theirs.coef_, 1e-7)
    assert ours.predict_proba(X) == close(theirs.predict_proba(X), 1e-7)
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()


def test_the_result_is_whole_and_has_the_columns_names(frame):
    model = LinearRegression(se="HC3", level=0.9).fit(frame[["x", "z"]], frame["y"])
    fit = cv.ols("y ~ x + z", frame, se="HC3", level=0.9)
    assert model.result_.to_dict() == fit.to_dict()
    assert model.result_.residuals == close(fit.residuals)
    assert pickle.loads(pickle.dumps(model)).result_.to_dict() == fit.to_dict()


def test_a_pipeline_with_redundant_indicators_cross_validates(frame):
    X, y = frame[["x", "z", "g"]], frame["y"]
    coder = make_column_transformer((OneHotEncoder(sparse_output=False), ["g"]), remainder="passthrough")
    ours = cross_val_score(make_pipeline(coder, LinearRegression()), X, y)
    assert ours == close(cross_val_score(make_pipeline(coder, linear_model.LinearRegression()), X, y), 1e-9)
    search = GridSearchCV(make_pipeline(coder, LogisticRegression()), {"logisticregression__firth": [False, True]})
    assert search.fit(X, frame["ill"]).best_score_ > 0.6
    assert set(OneVsRestClassifier(LogisticRegression()).fit(frame[["x", "y"]], frame["g"]).classes_) == set("abc")


def test_a_column_that_was_constant_in_training_does_not_spoil_predictions():
    model = LinearRegression().fit([[1, 0], [2, 0], [3, 0]], [2, 4, 6])
    assert model.predict([[4, 1]]) == close([8])
    assert np.isnan(model.result_.coef[2])


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_batches_give_the_fit_of_all_rows(frame, start):
    X, y, weights = frame[["x", "z"]], frame["y"], frame["w"]
    model = getattr(LinearRegression(), start)(X[:1], y[:1], weights[:1]).partial_fit(X[1:40], y[1:40], weights[1:40])
    model = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X.where(X > 0), y)
    model.partial_fit(X[40:], y[40:], weights[40:])
    whole = LinearRegression().fit(X, y, weights)
    assert model.predict(X) == close(whole.predict(X))
    assert model.result_["z"].p_value == close(whole.result_["z"].p_value)
    assert model.fit(X[:9], y[:9]).partial_fit(X[:5], y[:5]).result_.n == 14


def test_partial_fit_refuses_what_it_cannot_add_to(rng):
    X, y = rng.normal(size=(5000, 2)), rng.normal(size=5000)
    model = LinearRegression().fit(X, y)
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes / 10
    with pytest.raises(cv.DataError, match="stored without the rows"):
        pickle.loads(stored).partial_fit(X, y)
    X[0] = 0
    with pytest.raises(cv.DataError, match="has changed"):
        model.partial_fit(X, y)
    with pytest.raises(cv.DataError, match="second pass"):
        LinearRegression(se="HC3").partial_fit(X, y)


def test_separation():
    X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    with pytest.warns(SeparationWarning):
        model = LogisticRegression().fit(X, y)
    assert model.coef_[0] == close(cv.logit(X, y, firth=True).coef[1:])
    with pytest.raises(cv.DataError, match="separat"):
        LogisticRegression(firth=False).fit(X, y)


def test_docstring_example():
    assert doctest.testmod(covary.sklearn) == (0, 2)


def test_scikit_learn_is_optional():
    code = "import sys; sys.modules['sklearn'] = sys.modules['threadpoolctl'] = None; import covary as cv"
    code += "; print(cv.ols([1, 2, 3], [1, 3, 2]).n); import covary.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "3\n"
    assert "`sklearn` extra" in run.stderr


@pytest.mark.parametrize("change", [{"level": 95}, {"fit_intercept": False}])
def test_a_refused_batch_adds_no_rows(rng, change):
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    model = LinearRegression().partial_fit(X[:30], y[:30])
    with pytest.raises(cv.DataError, match=next(iter(change))):
        model.set_params(**change).partial_fit(X[30:], y[30:])
    model.set_params(level=0.95, fit_intercept=True).partial_fit(X[30:], y[30:])
    assert model.result_.n == 60
    assert model.coef_ == close(cv.ols(X, y).coef[1:])
