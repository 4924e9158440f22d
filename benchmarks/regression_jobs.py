"""Regressions. covary's time includes standard errors; most peers return bare coefficients."""

from functools import partial

import numpy as np
from scipy import stats

import covary as cv
from jobs import Job, least_squares_work, on_pair, optional, with_ones
from r_session import RSession
from samples import binary, grouped, linear


def covary_fit(fit, **options):
    def run(*data):
        result = fit(*data, **options)
        return (result.coef, result.std_error)[0]

    return run


def estimator(module, name, **options):
    def prepare(data):
        model = getattr(optional(module), name)(**options)
        return lambda: np.append(model.fit(*data).intercept_, model.coef_)

    return prepare


def with_constant(solve):
    return lambda data: partial(solve, with_ones(data[0]), data[1])


def formula_fits(formula, robust=False):
    """Standard errors are compared, sorted, since each library orders and names its terms differently."""
    vcov = "hetero" if robust else "iid"

    def ours(frame):
        return lambda: np.sort(cv.ols(formula, frame, se="HC1" if robust else "classical").std_error)

    def in_python(frame):
        feols = optional("pyfixest").feols
        frame = frame.astype({"g": "category"})
        feols(formula, frame.head(1000), vcov=vcov)  # compiles it
        return lambda: np.sort(feols(formula, frame, vcov=vcov, lean=True).se())

    def in_r(frame):
        return partial(RSession("fixest", frame).ask, f"sort(se(feols({formula}, data, vcov = '{vcov}')))")

    return {"covary": ours, "pyfixest": in_python, "R fixest": in_r}


def covary_influence(data):
    return lambda: cv.ols(*data).influence().iloc[:100, 1:].to_numpy().ravel()


def statsmodels_influence(data):
    """Its own studentised residuals and DFBETAS refit once per row, which would take days, so those are formed
    from its leverages and pseudo-inverse. Both libraries' times include the fit, in which that inverse is made."""
    sm = optional("statsmodels.api")
    X = with_ones(data[0])

    def run():
        fit = sm.OLS(data[1], X).fit()
        influence = fit.get_influence()
        h = influence.hat_matrix_diag
        standard = influence.resid_studentized_internal
        ratio = np.sqrt((fit.df_resid - 1) / (fit.df_resid - standard**2))
        dfbetas = fit.model.pinv_wexog / fit.bse[:, None] * (fit.resid / (1 - h) * ratio)
        columns = [h, standard, standard * ratio, influence.cooks_distance[0], influence.dffits_internal[0] * ratio]
        return np.array([column[:100] for column in [*columns, *dfbetas]]).T.ravel()

    return run


def covary_checks(data):
    fit = cv.ols(*data)

    def run():
        checks = fit.check()
        return [*checks.tidy().statistic, *checks.vif.values()]

    return run


def statsmodels_checks(data):
    sm = optional("statsmodels.api")
    X = with_ones(data[0])
    fit = sm.OLS(data[1], X).fit()
    vif = optional("statsmodels.stats.outliers_influence").variance_inflation_factor
    return lambda: [
        sm.stats.het_breuschpagan(fit.resid, X)[0],
        sm.stats.durbin_watson(fit.resid),
        stats.shapiro(fit.resid).statistic,
        sm.stats.linear_reset(fit, power=3, use_f=True).statistic,
        *(vif(X, j) for j in range(1, X.shape[1])),
    ]


INFLUENCE = {"covary": covary_influence, "statsmodels": statsmodels_influence}
CHECKS = {"covary": covary_checks, "statsmodels": statsmodels_checks}
LSTSQ = {
    "covary": on_pair(covary_fit(cv.ols)),
    "numpy lstsq": with_constant(lambda X, y: np.linalg.lstsq(X, y, rcond=1e-12)[0]),
}


OLS = LSTSQ | {
    "numpy normal equations": with_constant(lambda X, y: np.linalg.solve(X.T @ X, X.T @ y)),
    "scikit-learn-intelex": estimator("sklearnex.linear_model", "LinearRegression"),
}


LOGIT = {
    "covary": on_pair(covary_fit(cv.logit)),
    "scikit-learn": estimator("sklearn.linear_model", "LogisticRegression", C=1e12, tol=1e-6),
    "scikit-learn-intelex": estimator("sklearnex.linear_model", "LogisticRegression", C=1e12, tol=1e-6),
}


def ols_job(size, goal, rows, columns, collinear=0.0, **options):
    """lstsq is never near the fastest here, so it runs only where it is the one peer that is right."""
    contestants = {name: prepare for name, prepare in OLS.items() if collinear or name != "numpy lstsq"}
    data = partial(linear, rows, columns, collinear)
    work = least_squares_work(rows, columns)
    return Job(f"OLS, {size}", goal, data, contestants, work=work, **options)


FORMULA = "y ~ a * g + b"

JOBS = [
    ols_job("5e6 x 10", 4, 5 * 10**6, 10, quick=True),
    ols_job("1e6 x 50", 3, 10**6, 50),
    ols_job("2e5 x 300", 1.3, 2 * 10**5, 300),
    ols_job("5e6 x 10, condition 1e5", 2, 5 * 10**6, 10, 1e-5, tolerance=1e-6, judge="numpy lstsq"),
    ols_job("5e6 x 10, condition 1e7", 2, 5 * 10**6, 10, 1e-7, tolerance=1e-6, judge="numpy lstsq"),
    Job(f"OLS, {FORMULA}, 2e6", 15, partial(grouped, 2 * 10**6), formula_fits(FORMULA)),
    Job(f"OLS, {FORMULA}, HC1", 15, partial(grouped, 2 * 10**6), formula_fits(FORMULA, robust=True)),
    Job("logit, 2e6 x 10", 3, partial(binary, 2 * 10**6, 10), LOGIT, 1e-3, quick=True),
    Job("logit, 5e5 x 50", 2, partial(binary, 5 * 10**5, 50), LOGIT, 1e-3),
    Job("OLS, 100 x 3", 2, partial(linear, 100, 3), LSTSQ, quick=True),
    Job("OLS with influence(), 1e6 x 10", 10, partial(linear, 10**6, 10), INFLUENCE),
    Job("check(), 1e6 x 10", 10, partial(linear, 10**6, 10), CHECKS),
]
