import math
import pickle
from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import covary as cv
from oracles import close, exact_correlation

METHODS = ["pearson", "spearman", "kendall"]


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_pearson_matches_scipy(frame, alternative):
    r = cv.correlate("z", "y", frame, alternative=alternative, level=0.9)
    want = stats.pearsonr(frame.z, frame.y, alternative=alternative)
    assert (r.estimate, r.p_value) == close(tuple(want))
    assert (r.conf_low, r.conf_high) == close(tuple(want.confidence_interval(0.9)))
    assert (r.n, r.df, r.statistic) == close((90, 88, r.estimate * math.sqrt(88 / (1 - r.estimate**2))))


def test_spearman_has_the_bonett_wright_interval(frame):
    r, want = cv.correlate("w", "y", frame, method="spearman"), stats.spearmanr(frame.w, frame.y)
    margin = stats.norm.ppf(0.975) * math.sqrt((1 + want.statistic**2 / 2) / 87)
    assert (r.estimate, r.p_value, r.statistic) == close((*want, (90**3 - 90) * (1 - want.statistic) / 6))
    assert [r.conf_low, r.conf_high] == close(np.tanh(np.arctanh(want.statistic) + np.array([-margin, margin])))


@pytest.mark.parametrize("y", [(0, 2, 1, 5, 3, 4), (5, 4, 3, 2, 1, 0), (2, 5, 0, 3, 1, 4)])
def test_small_spearman_counts_orderings(y):
    sums = np.array([sum((i - v) ** 2 for i, v in enumerate(order)) for order in permutations(range(6))])
    seen = sum((i - v) ** 2 for i, v in enumerate(y))
    greater, less = np.mean(sums <= seen), np.mean(sums >= seen)
    for alternative, want in [("greater", greater), ("less", less), ("two-sided", min(1, 2 * min(less, greater)))]:
        assert cv.correlate(range(6), y, method="spearman", alternative=alternative).p_value == close(want)


RANK_METHODS = {"spearman": stats.spearmanr, "kendall": stats.kendalltau}
each_rank_method = pytest.mark.parametrize("method", RANK_METHODS)


def every_rank_correlation(x, y, method):
    """Under each ordering of y."""
    x, orderings = stats.rankdata(x), np.array(list(permutations(stats.rankdata(y))))
    if method == "kendall":
        first, second = np.triu_indices(len(x), 1)
        x, orderings = np.sign(x[first] - x[second]), np.sign(orderings[:, first] - orderings[:, second])
    else:
        x, orderings = x - x.mean(), orderings - orderings.mean()
    return orderings @ x / math.sqrt((x @ x) * (orderings[0] @ orderings[0]))


@each_rank_method
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=4, max_size=7))
def test_a_tied_p_value_is_at_least_the_share_of_extreme_orderings(method, points):
    x, y = np.array(points).T
    assume(np.ptp(x) and np.ptp(y))
    every = every_rank_correlation(x, y, method)
    is_high, is_low = every > every.max() - 1e-9, every < every.min() + 1e-9
    shares = {
        "greater": is_high.mean(),
        "less": is_low.mean(),
        "two-sided": np.mean((is_high | is_low) & (abs(every) > abs(every[0]) - 1e-9)),
    }
    options = {"method": "asymptotic"} if method == "kendall" else {}
    for alternative, share in shares.items():
        want = max(share, RANK_METHODS[method](x, y, alternative=alternative, **options).pvalue)
        assert cv.correlate(x, y, method=method, alternative=alternative).p_value == close(want, 1e-9)
        fits = cv.correlate(x, y, method=method, alternative=alternative, by=0 * x)
        assert fits.tidy()["p_value"][0] == close(want, 1e-9)
    for data in ({"x": x, "y": y}, {"x": [*x, 1], "y": [*y, None]}):
        assert cv.correlation_matrix(data, method=method).p_value[0, 1] == close(want, 1e-9)


@each_rank_method
@pytest.mark.parametrize(("n", "events"), [(12, 6), (200, 90), (5000, 2), (300_000, 1)])
def test_two_flags_that_agree_have_fishers_p_value(rng, method, n, events):
    flag = rng.permutation(n) < events
    exact = (2 if 2 * events == n else 1) / math.comb(n, events)
    want = max(exact, stats.kendalltau(flag, flag).pvalue) if method == "kendall" else exact
    assert cv.correlate(flag, ~flag, method=method).p_value == close(want)
    matrix = cv.correlation_matrix(np.column_stack([flag, rng.normal(size=n), flag]), method=method)
    assert matrix.p_value[0, 2] == close(want)
    if method == "spearman":
        data = {"x": flag, "y": flag.copy(), "z": rng.normal(size=n), "k": np.zeros(n)}
        assert cv.correlate("x", "y", data, given="z", method=method).p_value == close(want)
        assert cv.correlate("x", "y", data, given="z", method=method, by="k").tidy()["p_value"][0] == close(want)


@each_rank_method
@pytest.mark.parametrize("n", [10, 25, 300])
def test_a_matrix_of_tied_columns_has_each_pairs_own_p_value(rng, method, n):
    values = rng.normal(size=(n, 1)) + rng.normal(size=(n, 12)) * np.geomspace(0.01, 3, 12)
    cuts = np.quantile(values, [0.9, 0.5, 0.2, 0.97] * 3, axis=0).diagonal()
    data = np.column_stack([values > cuts, values[:, :4].round(), values[:, :2]])
    result = cv.correlation_matrix(data, method=method)
    matrix = result.p_value
    assert pickle.loads(pickle.dumps(result)).p_value == close(matrix, 0)
    for i, j in zip(*np.triu_indices(data.shape[1], 1), strict=True):
        assert matrix[i, j] == close(cv.correlate(data[:, i], data[:, j], method=method).p_value, 1e-9)


@pytest.mark.parametrize("n", [10, 40, 150])
def test_untied_ranks_in_order_have_one_ordering_a_side(rng, n):
    x, share = np.arange(n), 1 / math.factorial(n)
    assert cv.correlate(x, x**3, method="spearman", alternative="greater").p_value == close(share)
    assert cv.correlate(x, -x, given=[rng.normal(size=n)], method="spearman").p_value == close(2 * share)
    assert cv.correlation_matrix({"x": x, "y": -x}, method="spearman").p_value[0, 1] == close(2 * share)
    assert "the least that any ordering" in " ".join(str(cv.correlate(x, x, method="spearman")).split())


@pytest.mark.parametrize(
    ("method", "start", "variance"), [("spearman", 34 / 35, 1.5 / 3), ("kendall", 14 / 15, 0.437 / 2)]
)
def test_a_few_rows_in_order_do_not_show_a_perfect_correlation(method, start, variance):
    r = cv.correlate(range(6), [1, 3, 4, 7, 8, 9], method=method)
    low = math.tanh(math.atanh(start) - stats.norm.ppf(0.975) * math.sqrt(variance))
    assert (r.conf_low, r.conf_high) == close((low, 1))


SHAPES = {
    "normal": lambda x: x,
    "few ties": lambda x: x.round(3),
    "five values": np.round,
    "skewed": lambda x: np.exp(20 * x),
    "mostly zero": lambda x: np.where(x > 1, x, 0),
    "one outlier": lambda x: np.append(1e9 + x[1:], 0),
    "two clusters": lambda x: x * 1e-9 + (x > 0),
    "sorted": np.sort,
    "float32": lambda x: x.astype("f4"),
    "adjacent int64": lambda x: 2**62 * np.sign(x).astype(np.int64) + (x * 1000).astype(np.int64),
    "missing": lambda x: np.where(x > 1.5, np.nan, x),
}


@pytest.mark.parametrize("n", [30, 513, 70_001])
@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_of_any_distribution(rng, shape, n):
    base = rng.normal(size=n)
    x, y = SHAPES[shape](base), SHAPES[shape](base + rng.normal(size=n))
    keep = ~np.isnan(x + 0.0 * y)
    ranks = [stats.rankdata(np.unique(values[keep], return_inverse=True)[1]) for values in (x, y)]
    r = cv.correlate(x, y, method="spearman")
    assert (r.estimate, r.n) == close((np.corrcoef(*ranks)[0, 1], keep.sum()), 1e-12)
    tau = cv.correlate(x, y, method="kendall")
    assert (tau.estimate, tau.p_value) == close(
        tuple(stats.kendalltau(*ranks, method="auto" if n < 50 else "asymptotic"))
    )


@pytest.mark.parametrize("n", [5, 49, 65, 1025, 1_100_000])
@pytest.mark.parametrize("alternative", ["less", "two-sided"])
def test_kendall_matches_scipy(rng, n, alternative):
    x, y = rng.normal(size=(2, n))
    tau = cv.correlate(x, y, method="kendall", alternative=alternative)
    want = stats.kendalltau(x, y, alternative=alternative, method="exact" if n < 50 else "asymptotic")
    assert (tau.estimate, tau.p_value) == close(tuple(want))
    z = stats.norm.ppf(0.95 if alternative == "less" else 0.975)
    assert tau.conf_high == close(math.tanh(math.atanh(tau.estimate) + z * math.sqrt(0.437 / (n - 4))))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_partial_correlation_is_that_of_residuals(frame, method):
    frame.loc[4, "w"] = np.nan
    rows = frame.dropna()[["x", "y", "z", "w"]]
    rows = rows.rank() if method == "spearman" else rows
    want = cv.correlate(*(cv.ols(f"{name} ~ z + w", rows).residuals for name in "xy")).estimate
    r = cv.correlate("x", "y", frame, given=["z", "w"], method=method)
    assert (r.estimate, r.n, r.df, r.p_value) == close((want, 89, 85, cv.ols("y ~ x + z + w", rows)["x"].p_value))
    for given_columns in ([frame.z, frame.w], frame[["z", "w"]], frame[["z", "w"]].to_numpy()):
        assert cv.correlate(frame.x, frame.y, given=given_columns, method=method).estimate == close(want)
    for pair in (("x", "twice"), ("twice", "x")):
        with pytest.raises(cv.DataError, match="`twice` is constant or follows exactly from `z`"):
            cv.correlate(*pair, frame.assign(twice=2 * frame.z), given="z", method=method)
    with pytest.raises(cv.DataError, match="needs at least 5"):
        cv.correlate("x", "y", frame[:4], given=["z", "w"], method=method)


@given(
    st.lists(st.tuples(st.integers(-1000, 1000), st.integers(-1000, 1000)), min_size=3, max_size=70),
    st.sampled_from([0, 1e6, -1e14]),
    st.sampled_from([1, 1e-200, 1e200, 1e-320, 1e290]),
)
def test_pearson_is_exact_at_any_offset_and_scale(points, offset, scale):
    x, y = np.array(points, float).T
    x, y = (x + offset) * scale, y * scale
    assume(x.min() < x.max() and y.min() < y.max())
    r = cv.correlate(x, y).estimate
    assert r == close(exact_correlation(x, y), 1e-12, 1e-14)
    assert abs(r) <= 1


@pytest.mark.parametrize(("usual", "rare"), [(1, 1e200), (0, 1e-200), (1e308, -1e308), (0, 1)])
def test_a_scale_that_only_a_few_rows_show(rng, usual, rare):
    x, y = np.full(3000, float(usual)), rng.normal(size=3000)
    x[[1, 2999]] = rare
    assert cv.correlate(x, y).estimate == close(exact_correlation(x, y), 1e-11)


def test_wide_integers_keep_their_last_digits(rng):
    steps = rng.integers(0, 50, 40)
    y = steps + rng.normal(size=40)
    for x in (2**62 + steps, -(2**62) + steps, np.uint64(2**63) + steps.astype(np.uint64)):
        assert cv.correlate(x, y).estimate == close(exact_correlation(steps, y), 1e-13)


@pytest.mark.parametrize(
    ("r", "word"), [(0.29, "little if any"), (0.3, "low"), (-0.5, "moderate"), (0.7, "high"), (-0.95, "very high")]
)
def test_strength(r, word):
    x, other = np.array([1, -1, 1, -1]), np.array([1, 1, -1, -1])
    assert cv.correlate(x, r * x + math.sqrt(1 - r * r) * other).strength == word


@pytest.mark.parametrize("method", METHODS)
def test_edges(method):
    perfect = cv.correlate(range(20), range(20, 0, -1), method=method)
    assert (perfect.estimate, perfect.conf_low, perfect.conf_high == -1) == (-1, -1, method == "pearson")
    assert perfect.p_value == close(0 if method == "pearson" else 2 / math.factorial(20))
    assert ("< 1e-300" in str(perfect)) == (method == "pearson")
    three = cv.correlate([1, 2, 4], [3, 1, 7], method=method)
    assert math.isnan(three.conf_low)
    assert "interval is undefined" in str(three)
    assert cv.correlate("a", "a", {"a": [1, 5, 2]}, method=method).estimate == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("a", "message"),
    [
        ([0.7] * 4, "`a` is constant: it is 0.7"),
        ([1, None, None, 4], "2 rows with both values"),
        ([1, 2, np.inf, 4], "`a` is infinite in row 2"),
        (list("wxyz"), "`a` is categorical"),
        ([1, 2, 3], "`a` has 3 rows but `b` has 4"),
    ],
)
def test_errors_name_the_column(method, a, message):
    with pytest.raises(cv.DataError, match=message):
        cv.correlate("a", "b", {"a": a, "b": [1, 3, 2, 5]}, method=method)


@pytest.mark.parametrize("option", [{"method": "kendal"}, {"level": 95}, {"alternative": "up"}, {"missing": "keep"}])
def test_bad_options(option):
    with pytest.raises(cv.DataError, match=next(iter(option))):
        cv.correlate([1, 2, 3], [1, 3, 2], **option)


@pytest.mark.parametrize("decimals", [0, 2, 12])
@pytest.mark.parametrize("swapped", [None, 15, 4095, 29_998])
def test_ranks_of_columns_that_are_in_order_or_nearly(rng, decimals, swapped):
    x, y = np.sort(rng.normal(size=(2, 30_000))).round(decimals)
    y[20:60] = np.nan
    if swapped:
        x[swapped] = 9
    for method, peer in [("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]:
        want = peer(x[~np.isnan(y)], y[~np.isnan(y)]).statistic
        assert cv.correlate(x, y, method=method).estimate == close(want, 1e-13)
