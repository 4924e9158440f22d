"""Every function and result method, with its peers. A method's time includes the fit, for covary and peer alike."""

from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import combinations

import numpy as np
import polars as pl
from matplotlib import pyplot
from scipy import special, stats

import correlation_jobs
import covary as cv
import large_jobs
import line_jobs
import regression_jobs
import resampling_jobs
import rolling_jobs
from jobs import least_squares_work, optional, with_ones


@dataclass(frozen=True)
class Feature:
    contestants: dict  # name -> function(sample) that returns the call to time
    tolerance: float = 1e-7
    peer_rows: float = 1e6  # with more rows the peers take too long, and covary is timed alone
    most_rows: float = 1e7
    work: object = None  # function(rows, columns), as for `Job.work`


def on(arguments, function):
    return lambda sample: partial(function, *arguments(sample))


def of_pair(function):
    return on(lambda sample: sample.pair(), function)


def of_assays(function):
    return on(lambda sample: sample.positive, function)


def of_matrix(function):
    return on(lambda sample: sample.matrix(), function)


def of_design(function, response="y"):
    return on(lambda sample: sample.design(response), function)


def of_fit(method, fit=cv.ols, **options):
    return of_design(lambda *data: method(fit(*data, **options)), "y" if fit is cv.ols else "event")


def of_logit(method, **options):
    return of_fit(method, cv.logit, **options)


def in_numpy(function, first="x", second="y", **layout):
    def prepare(sample):
        read = sample.reader(first, second, **layout)
        return lambda: function(*read())

    return prepare


def first_figures(frame, column="estimate"):
    """A few numbers that stand for a whole frame, when answers are compared."""
    return np.nan_to_num(frame[column].to_numpy()[:100])


def counted_cautions(result):
    return result.n, len(result.check().cautions)


def with_intercept(function, response="y"):
    return in_numpy(function, "X", response, ones=True)


def in_polars(expression):
    def prepare(sample):
        frame = sample.in_polars()
        query = expression(sample)
        return lambda: frame.select(query).item()

    return prepare


def in_statsmodels(method, model="OLS", **options):
    def prepare(sample):
        make = getattr(optional("statsmodels.api"), model)
        response = "y" if model == "OLS" else "event"
        settings = {"disp": 0} if model == "Logit" else {}
        return with_intercept(lambda X, y: method(make(y, X).fit(**settings, **options)), response)(sample)

    return prepare


def in_estimator(module, name, method=None, **options):
    def prepare(sample):
        model = getattr(optional(module), name)(**options)

        def run(X, y):
            model.fit(X, y)
            return method(model, X, y) if method else np.append(model.intercept_, model.coef_)

        return in_numpy(run, "X", "y" if name == "LinearRegression" else "event", order="C")(sample)

    return prepare


def logistic_peers(method=None):
    options = {"name": "LogisticRegression", "method": method, "C": 1e12, "tol": 1e-7}
    return {
        "scikit-learn": in_estimator("sklearn.linear_model", solver="newton-cholesky", **options),
        "scikit-learn-intelex": in_estimator("sklearnex.linear_model", **options),
    }


def borrowed(contestants, arguments, without=()):
    """The contestants of a job in the speed table, on the sweep's data."""
    return {
        name: lambda sample, prepare=prepare: prepare(arguments(sample))
        for name, prepare in contestants.items()
        if name not in without
    }


def pair(sample):
    return sample.pair()


def design(sample):
    return sample.design("y")


def two_columns(rows, _):
    return 16 * rows, 0


# Correlation


def correlation(method):
    return of_pair(lambda *data: cv.correlate(*data, method=method).estimate)


def correlations(method, figure="estimate"):
    return of_matrix(lambda *data: getattr(cv.correlation_matrix(*data, method=method), figure))


def partial_correlation(X, y):
    inverse = np.linalg.inv(np.corrcoef(X, y, rowvar=False))
    return -inverse[0, -1] / np.sqrt(inverse[0, 0] * inverse[-1, -1])


def pearson_test(x, y):
    result = stats.pearsonr(x, y)
    return result.pvalue, *result.confidence_interval()


def kendall_matrix(X, _):
    tau = np.eye(X.shape[1])
    for i, j in combinations(range(len(tau)), 2):
        tau[i, j] = tau[j, i] = stats.kendalltau(X[:, i], X[:, j]).statistic
    return tau


def matrix_p_values(X, _):
    r = np.corrcoef(X, rowvar=False)[np.triu_indices(X.shape[1], 1)]
    return np.append(special.betainc(len(X) / 2 - 1, 0.5, 1 - r * r), 1)


def covary_p_values(X):
    return np.append(cv.correlation_matrix(X).p_value[np.triu_indices(X.shape[1], 1)], 1)


def moments(x, y):
    total = cv.Moments()
    total.update(x, y)
    return total.correlation().estimate


PEARSON = {"numpy": in_numpy(lambda x, y: np.corrcoef(x, y)[0, 1]), "polars": in_polars(lambda _: pl.corr("x", "y"))}
FEATURES = {
    "Pearson": Feature({"covary": correlation("pearson")} | PEARSON, peer_rows=1e7, work=two_columns),
    "Pearson, test and interval": Feature(
        {
            "covary": of_pair(lambda x, y: ((r := cv.correlate(x, y)).p_value, r.conf_low, r.conf_high)),
            "scipy": in_numpy(pearson_test),
        }
    ),
    "Spearman": Feature(
        {"covary": correlation("spearman"), "polars": in_polars(lambda _: pl.corr("x", "y", method="spearman"))}
    ),
    "Kendall": Feature(borrowed(correlation_jobs.KENDALL, pair)),
    "partial correlation": Feature(
        {
            "covary": on(
                lambda sample: (sample.table, sample.names[1:]),
                lambda table, given: cv.correlate("x0", "y", table, given=given).estimate,
            ),
            "numpy": in_numpy(partial_correlation, "X"),
        }
    ),
    "correlation check()": Feature({"covary": of_pair(lambda x, y: counted_cautions(cv.correlate(x, y)))}),
    "Moments": Feature({"covary": of_pair(moments)} | PEARSON, work=two_columns),
    "matrix": Feature(
        {"covary": correlations("pearson"), "numpy": in_numpy(lambda X, _: np.corrcoef(X, rowvar=False), "X")},
        peer_rows=1e7,
        work=lambda rows, columns: least_squares_work(rows, columns - 1),
    ),
    "matrix, p-values": Feature({"covary": of_matrix(covary_p_values), "scipy": in_numpy(matrix_p_values, "X")}),
    "matrix, tidy()": Feature({"covary": of_matrix(lambda X: first_figures(cv.correlation_matrix(X).tidy()))}),
    "matrix, Spearman": Feature(
        {"covary": correlations("spearman"), "scipy": in_numpy(lambda X, _: stats.spearmanr(X).statistic, "X")}
    ),
    "matrix, Kendall": Feature(
        {"covary": correlations("kendall"), "scipy": in_numpy(kendall_matrix, "X")}, most_rows=1e6
    ),
}


# Least squares


def normal_equations(X, y):
    return np.linalg.solve(X.T @ X, X.T @ y)


def coefficients(fit):
    return (fit.coef, fit.std_error)[0]


def weighted(X, y, w):
    return np.linalg.solve((scaled := X.T * w) @ X, scaled @ y)


def with_weights(function, arrange=np.asarray):
    return on(lambda sample: (arrange(sample.arrays["X"]), sample.arrays["y"], 1.0 + sample.labels(7)), function)


def robust(fit=cv.ols, **options):
    """`options` are covary's, then statsmodels', each a function of the sample."""
    model = "OLS" if fit is cv.ols else "Logit"
    return Feature(
        {
            "covary": lambda sample: of_fit(lambda result: result.std_error, fit, **options["ours"](sample))(sample),
            "statsmodels": lambda sample: in_statsmodels(lambda result: result.bse, model, **options["theirs"](sample))(
                sample
            ),
        },
        1e-6 if fit is cv.ols else 0.03,  # the libraries correct a logit for few rows in different ways
    )


CLUSTERS = {
    "ours": lambda sample: {"cluster": sample.labels(sample.rows // 10)},
    "theirs": lambda sample: {"cov_type": "cluster", "cov_kwds": {"groups": sample.labels(sample.rows // 10)}},
}


def accumulated(X, y):
    total = cv.LeastSquares()
    other = cv.LeastSquares()
    total.update(X[: len(y) // 2], y[: len(y) // 2])
    other.update(X[len(y) // 2 :], y[len(y) // 2 :])
    total.merge(cv.LeastSquares.from_bytes(other.to_bytes()))
    return total.result().coef


def nested_in_statsmodels(sample):
    ols = optional("statsmodels.api").OLS
    return with_intercept(lambda X, y: ols(y, X).fit().compare_f_test(ols(y, X[:, :2]).fit())[0])(sample)


def saved_plot(result):
    """Returns the size of the picture, in bytes."""
    picture = BytesIO()
    result.plot().savefig(picture)
    pyplot.close()
    return picture.tell()


LEAST_SQUARES = {
    "numpy normal equations": with_intercept(normal_equations),
    "scikit-learn-intelex": in_estimator("sklearnex.linear_model", "LinearRegression"),
}
FEATURES |= {
    "OLS": Feature({"covary": of_fit(coefficients)} | LEAST_SQUARES, peer_rows=1e7, work=least_squares_work),
    "OLS, weights": Feature(
        {
            "covary": with_weights(lambda X, y, w: coefficients(cv.ols(X, y, weights=w))),
            "numpy": with_weights(weighted, with_ones),
        }
    ),
    "OLS, HC3": robust(ours=lambda _: {"se": "HC3"}, theirs=lambda _: {"cov_type": "HC3"}),
    "OLS, clusters": robust(**CLUSTERS),
    "OLS, HAC": robust(
        ours=lambda _: {"lags": 4},
        theirs=lambda _: {"cov_type": "HAC", "cov_kwds": {"maxlags": 4, "use_correction": True}},
    ),
    "OLS, residuals": Feature(
        {
            "covary": of_fit(lambda fit: fit.residuals),
            "numpy": with_intercept(lambda X, y: y - X @ normal_equations(X, y)),
        }
    ),
    "OLS, predict()": Feature(
        {
            "covary": of_design(lambda X, y: cv.ols(X, y).predict(X)),
            "numpy": with_intercept(lambda X, y: X @ normal_equations(X, y)),
        }
    ),
    "OLS, predict_interval()": Feature(
        {
            "covary": of_design(lambda X, y: cv.ols(X, y).predict_interval(X)["conf_low"].to_numpy()),
            "statsmodels": in_statsmodels(lambda fit: fit.get_prediction().conf_int()[:, 0]),
        }
    ),
    "OLS, anova()": Feature(
        {
            "covary": of_fit(lambda fit: fit.anova()["statistic"].to_numpy()[: len(fit.terms) - 1]),
            "statsmodels": in_statsmodels(lambda fit: fit.wald_test_terms(scalar=True).table["statistic"][1:]),
        }
    ),
    "anova() of two fits": Feature(
        {
            "covary": of_design(lambda X, y: cv.anova(cv.ols(X[:, :1], y), cv.ols(X, y))["statistic"].iloc[-1]),
            "statsmodels": nested_in_statsmodels,
        }
    ),
    "OLS, influence()": Feature(borrowed(regression_jobs.INFLUENCE, design)),
    "OLS, check()": Feature(borrowed(regression_jobs.CHECKS, design), peer_rows=1e4),
    "OLS, without()": Feature(
        {
            "covary": of_fit(lambda fit: fit.without([9]).coef),
            "numpy": with_intercept(
                lambda X, y: (normal_equations(X, y), normal_equations(np.delete(X, 9, 0), np.delete(y, 9)))[1]
            ),
        }
    ),
    "OLS, tidy()": Feature(
        {
            "covary": of_fit(lambda fit: fit.tidy()["conf_low"].to_numpy()),
            "statsmodels": in_statsmodels(lambda fit: (fit.pvalues, fit.conf_int()[:, 0])[1]),
        }
    ),
    "OLS, print": Feature(
        {
            "covary": of_fit(lambda fit: (str(fit), fit.coef)[1]),
            "statsmodels": in_statsmodels(lambda fit: (str(fit.summary()), fit.params)[1]),
        }
    ),
    "OLS, glance(), to_dict(), report()": Feature(
        {"covary": of_fit(lambda fit: (len(fit.glance()), fit.to_dict()["r_squared"], len(fit.report())))}
    ),
    "LeastSquares, merged from bytes": Feature({"covary": of_design(accumulated)}),
    "plot() of a correlation": Feature({"covary": of_pair(lambda x, y: saved_plot(cv.correlate(x, y)))}),
    "plot() of OLS": Feature({"covary": of_pair(lambda x, y: saved_plot(cv.ols(x, y)))}),
    "plot() of check()": Feature({"covary": of_pair(lambda x, y: saved_plot(cv.ols(x, y).check()))}, most_rows=1e6),
}


# Logistic regression


def area_under_curve(model, X, y):
    return optional("sklearn.metrics").roc_auc_score(y, model.decision_function(X))


FEATURES |= {
    "logit": Feature({"covary": of_logit(coefficients)} | logistic_peers(), 1e-3),
    "logit, clusters": robust(cv.logit, **CLUSTERS),
    "logit, auc": Feature({"covary": of_logit(lambda fit: fit.auc)} | logistic_peers(area_under_curve), 1e-5),
    "logit, fitted": Feature(
        {"covary": of_logit(lambda fit: fit.fitted)} | logistic_peers(lambda model, X, _: model.predict_proba(X)[:, 1]),
        1e-3,
    ),
    "logit, odds_ratios()": Feature(
        {
            "covary": of_logit(lambda fit: fit.odds_ratios()["conf_low"].iloc[-1]),
            "statsmodels": in_statsmodels(lambda fit: np.exp(fit.conf_int()[-1, 0]), "Logit"),
        }
    ),
    "logit, profile intervals": Feature(
        {"covary": of_logit(lambda fit: first_figures(fit.tidy(), "conf_low"), interval="profile")}, most_rows=1e6
    ),
    "logit, Firth": Feature({"covary": of_logit(coefficients, firth=True)}, most_rows=1e6),
    "logit, anova()": Feature({"covary": of_logit(lambda fit: first_figures(fit.anova(), "statistic"))}),
    "logit, influence()": Feature({"covary": of_logit(lambda fit: first_figures(fit.influence(), "leverage"))}),
    "logit, check()": Feature({"covary": of_logit(counted_cautions)}),
}


# Lines


def slope(method, **options):
    return of_assays(lambda x, y: cv.line(x, y, method=method, **options)["slope"].estimate)


def major_axis(x, y):
    (xx, xy), (_, yy) = np.cov(x, y)
    return (yy - xx + np.hypot(yy - xx, 2 * xy)) / (2 * xy)


def deming_comparison(x, y):
    result = cv.compare_methods(x, y, method="deming")
    return result.line.slope, result["bias"].estimate, result.sd


def compared_lines(x, y, group):
    result = cv.compare_lines(x, y, group)
    tests = [result.slope_test, result.elevation_test, result.shift_test]
    return [*(test.statistic for test in tests), *first_figures(result.pairwise(), "statistic")]


def tested_line(x, y):
    line = cv.line(x, y)
    return line.test(slope=1).statistic, line.residuals[0]


FEATURES |= {
    "SMA": Feature(borrowed(line_jobs.SMA, pair), peer_rows=1e7, work=two_columns),
    "SMA, test() and residuals": Feature({"covary": of_pair(tested_line)}),
    "SMA, robust": Feature({"covary": slope("sma", robust=True)}),
    "major axis": Feature(
        {"covary": of_assays(lambda x, y: cv.line(x, y, method="ma").slope), "numpy": of_assays(major_axis)}
    ),
    "ranged major axis": Feature({"covary": slope("ranged_ma")}),
    "Deming, with its jackknife": Feature({"covary": slope("deming")}),
    "weighted Deming": Feature({"covary": slope("weighted_deming")}, most_rows=1e6),
    "Theil-Sen": Feature(borrowed(line_jobs.THEIL_SEN, pair), 1e-3, peer_rows=1e4, most_rows=1e6),
    "Passing-Bablok": Feature(
        borrowed(line_jobs.PASSING_BABLOK, lambda sample: sample.positive), 1e-2, peer_rows=1e4, most_rows=1e6
    ),
    "compare_lines()": Feature({"covary": on(lambda sample: (*pair(sample), sample.labels(5)), compared_lines)}),
    "compare_methods(), Deming": Feature({"covary": of_assays(deming_comparison)}),
    "power_law()": Feature(
        {
            "covary": of_assays(lambda x, y: cv.power_law(x, y)["b"].estimate),
            "scipy": of_assays(lambda x, y: stats.linregress(np.log(x), np.log(y)).slope),
        }
    ),
    "exponential()": Feature(
        {
            "covary": of_assays(lambda x, y: cv.exponential(x, y)["b"].estimate),
            "scipy": of_assays(lambda x, y: stats.linregress(x, np.log(y)).slope),
        }
    ),
}


# Resampling, groups and windows


def resampled(contestants, arguments):
    return Feature(borrowed(contestants, arguments), 8 / DRAWS**0.5, peer_rows=1e4, most_rows=1e6)


def grouped(sample):
    return {name: sample.table[name] for name in [*sample.names, "y"]} | {"store": sample.labels(sample.rows // 50)}


def by_store(function):
    return on(lambda sample: [pl.DataFrame(grouped(sample) | {"event": sample.table["event"]})], function)


def correlations_by(method):
    def in_polars(frame):
        return frame.group_by("store").agg(r=pl.corr("x0", "y", method=method)).sort("store")["r"].to_numpy()

    def ours(frame):
        return cv.correlate("x0", "y", frame, method=method, by="store").tidy()["estimate"].to_numpy()

    return Feature({"covary": by_store(ours), "polars": by_store(in_polars)})


DRAWS = 200
FEATURES |= {
    "bootstrap of r": resampled(resampling_jobs.correlation_bootstraps("pearson", DRAWS), pair),
    "bootstrap of Spearman": resampled(resampling_jobs.correlation_bootstraps("spearman", DRAWS), pair),
    "bootstrap of OLS": resampled(resampling_jobs.regression_bootstraps(DRAWS), design),
    "permutation of r": resampled(resampling_jobs.permutations(DRAWS), pair),
    "BCa bootstrap of SMA": Feature(
        {"covary": of_pair(lambda x, y: first_figures(cv.line(x, y).bootstrap(DRAWS, seed=1, method="bca").tidy()))},
        most_rows=1e4,
    ),
    "bootstrap of logit": Feature(
        {"covary": of_logit(lambda fit: first_figures(fit.bootstrap(DRAWS, seed=1).tidy()))}, most_rows=1e4
    ),
    "permutation of an OLS term": Feature(
        {"covary": of_fit(lambda fit: fit.permutation_test(DRAWS, seed=1, term="x1").p_value)}, most_rows=1e6
    ),
    "by=, Pearson": correlations_by("pearson"),
    "by=, Spearman": correlations_by("spearman"),
    "by=, OLS": Feature(borrowed(large_jobs.BY, grouped)),
    "by=, SMA": Feature(
        {"covary": by_store(lambda frame: first_figures(cv.line("x0", "y", frame, by="store").tidy()))}
    ),
    "by=, logit": Feature(
        {"covary": by_store(lambda frame: first_figures(cv.logit("event ~ x0", frame, by="store").tidy()))},
        most_rows=1e6,
    ),
    "rolling correlation": Feature(borrowed(rolling_jobs.correlations(20), pair, ["pandas"]), 1e-6, peer_rows=1e7),
    "rolling OLS": Feature(borrowed(rolling_jobs.fits(20), design), 1e-5),
}
