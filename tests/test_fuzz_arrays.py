"""Any array in gives an answer or a DataError, and usable numbers give the right answer however they are held."""

import json
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import covary as cv
from array_answers import CHECKS, Pair
from fuzzing import answer_or_refusal, assert_enough, cases
from oracles import exact_correlation


def alternating(like):
    return np.arange(len(like) if isinstance(like, list) else like.size) % 2


LINES = ["ols", "sma", "ma", "ranged_ma", "deming", "weighted_deming", "passing_bablok", "theil_sen"]
ANY_CALL = {
    **{
        method: lambda x, y, method=method: cv.correlate(x, y, method=method)
        for method in ("pearson", "spearman", "kendall")
    },
    **{f"{method} line": lambda x, y, method=method: cv.line(x, y, method=method) for method in LINES},
    "robust line": lambda x, y: cv.line(x, y, robust=True),
    "ols": cv.ols,
    "HC3": lambda x, y: cv.ols(x, y, se="HC3"),
    "weights": lambda x, y: cv.ols(x, x, weights=y),
    "factor": lambda x, y: cv.ols("y ~ C(x)", {"x": x, "y": y}),
    "logit": lambda x, y: cv.logit(x, alternating(x)),
    "firth": lambda x, y: cv.logit(x, y, firth=True),
    "matrix": lambda x, y: cv.correlation_matrix({"x": x, "y": y}),
    "accumulator": lambda x, y: cv.LeastSquares().update(x, y).update(x, y).result(),
    "moments": lambda x, y: cv.Moments().update(x, y).update(x, y).correlation(),
    "keys": lambda x, y: cv.ols("y ~ 1", {"x": x, "y": y}, by="x"),
    "grouped": lambda x, y: cv.line("x", "y", {"x": x, "y": y, "g": alternating(x)}, method="ma", by="g"),
    "rolling": lambda x, y: cv.rolling_ols(x, y, window=3),
    "power law": cv.power_law,
    "methods": cv.compare_methods,
}
DTYPES = [
    *[
        "?",
        "i1",
        "u1",
        "i2",
        "i4",
        "i8",
        "u8",
        "f2",
        "f4",
        "f8",
        "g",
        "c16",
        "M8[D]",
        "M8[ns]",
        "M8[Y]",
        "m8[s]",
        "m8[3h]",
        "m8[ps]",
        "S2",
        "V3",
    ],
    "i4,f4",
]
EDGES = [0.0, -0.0, 1, 1, 2, -1, 1 + 2**-52, 5e-324, 1e-308, 1e-160, 1e160, 2.0**53, 1.7e308, -1.7e308, np.nan]
OBJECTS = [None, True, 1, 2.5, 10**400, 2**63, np.inf, "a", "", "\ud800", b"\xff", 1j, [1], {}, Fraction(1, 3)]
OBJECTS += [Decimal("1.5"), Decimal("NaN"), Decimal("sNaN"), date.min, date.max, timedelta.max, np.datetime64("NaT")]


def any_column(rng, rows):
    kind = rng.randrange(6)
    if kind == 0:
        return rng.choices(rng.sample(OBJECTS, rng.randint(1, 3)), k=rows)
    if kind == 1:
        shape = rng.choice([(rows,)] * 6 + [(), (rows, 1), (rows, 2), (rows, 0), (rows, 1, 1), (rows + 1,)])
        dtype = np.dtype(rng.choice(DTYPES)).newbyteorder(rng.choice("<<>"))
        values = np.frombuffer(rng.randbytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
        return values.view("u1") > 127 if dtype.kind == "b" else values
    if kind == 2:
        return np.array(rng.choices(rng.sample(EDGES, rng.randint(1, 5)), k=rows), float)
    scale = rng.choice([1, 1, 1e-310, 1e-150, 1e150, 1e307])
    values = np.array([rng.choice([rng.random(), rng.randrange(3)]) * scale for _ in range(rows)])
    return np.ma.array(values[::-1], mask=[rng.random() < 0.2 for _ in values]) if kind == 3 else values


def as_doubles(column):
    """With NaN for a masked value. None unless it is a vector of numbers that doubles hold exactly."""
    if isinstance(column, list) or column.ndim != 1:
        return None
    largest_size = {"b": 1, "i": 4, "u": 4, "f": 8}.get(column.dtype.kind, 0)
    return np.ma.filled(column.astype(float), np.nan) if column.itemsize <= largest_size else None


CORRELATIONS = {
    "pearson": exact_correlation,
    "moments": exact_correlation,
    "spearman": lambda x, y: exact_correlation(stats.rankdata(x), stats.rankdata(y)),
    "kendall": lambda x, y: stats.kendalltau(x, y).statistic,
}


def check_correlation(name, result, x, y):
    """A correlation has no scale, so it must be right even at the ends of the doubles."""
    x = as_doubles(x)
    y = as_doubles(y)
    if x is not None and y is not None:
        complete = ~np.isnan(x) & ~np.isnan(y)
        assert result.estimate == pytest.approx(CORRELATIONS[name](x[complete], y[complete]), abs=1e-12)


def test_any_two_columns():
    answered = 0
    for rng in cases(200):
        rows = rng.choice([0, 1, 2, 3, 3, 4, 5, 9, 20, 130])
        x = any_column(rng, rows)
        y = any_column(rng, rows)
        for name, call in ANY_CALL.items():
            # Near the largest double an interval's end may overflow, and is then rightly infinite.
            with answer_or_refusal((name, x, y)), np.errstate(over="ignore", invalid="ignore"):
                result = call(x, y)
                assert repr(result).encode()
                assert json.dumps(result.to_dict(), allow_nan=False)
                if isinstance(result, cv.Correlation):
                    assert abs(result.estimate) <= 1
                    check_correlation(name, result, x, y)
                if isinstance(result, cv.Line):
                    assert not np.isnan(result.slope)
                answered += 1
    assert_enough(answered, 200 * len(ANY_CALL), 0.25)


NUMBER_TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "f8", "f8", "f8", "g"]
LAYOUTS = [
    lambda values: values,
    lambda values: values.astype(values.dtype.newbyteorder()),
    lambda values: np.repeat(values, 3)[::3],
    lambda values: values[::-1].copy()[::-1],
    lambda values: np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1),
]


def held_somehow(rng, values):
    """Values from 1 to 127 in a random type, layout and scale, perhaps with gaps; and the doubles that this means."""
    stored = values.astype(rng.choice(NUMBER_TYPES))
    if stored.dtype == float:
        stored *= rng.choice([1, 1, 1e-6, 1e6])
    gap_share = rng.choice([0, 0, 0.08])
    gaps = np.array([rng.random() < gap_share for _ in values])
    meant = np.where(gaps, np.nan, stored.astype(float))
    if rng.random() < 0.2:
        convert = rng.choice([float, Decimal, Fraction])
        return [None if np.isnan(value) else convert(value) for value in meant.tolist()], meant
    if stored.dtype.kind == "f" and rng.random() < 0.5:
        stored[gaps] = np.nan
        return rng.choice(LAYOUTS)(stored), meant
    stored = rng.choice(LAYOUTS)(stored)
    return np.ma.array(stored, mask=gaps) if gaps.any() else stored, meant


def usable_pair(rng):
    """Positive and related, rising or falling, so that every method applies."""
    draws = np.random.default_rng(rng.getrandbits(64))
    rows = rng.choice([24, 31, 32, 33, 65, 130, 300])
    x = draws.uniform(10, 120, rows)
    y = 65 + rng.choice([0.7, 0.7, -0.5]) * (x - 65) + draws.uniform(-15, 15, rows)
    held_x, meant_x = held_somehow(rng, x)
    held_y, meant_y = held_somehow(rng, y)
    return Pair(held_x, held_y, meant_x, meant_y)


@pytest.mark.parametrize("name", CHECKS)
def test_usable_columns_give_the_independent_answer(name):
    accepted = 0
    for rng in cases(40):
        pair = usable_pair(rng)
        with answer_or_refusal((name, pair)):
            CHECKS[name](pair)
            accepted += 1
    assert_enough(accepted, 40, 0.95)


@pytest.mark.parametrize("value", [Decimal("sNaN"), timedelta.max])
def test_objects_that_pandas_cannot_convert(value):
    with pytest.raises(cv.DataError, match="cannot be read"):
        cv.correlate([value] * 3, [1, 2, 3])


def test_any_kind_of_null_may_stand_among_dates():
    dates = [date(2020, 1, 1), Decimal("NaN"), date(2020, 1, 2), np.datetime64("NaT"), date(2020, 1, 3)]
    assert cv.line(dates, [1, 0, 3, 0, 5]).slope == pytest.approx(2)


@pytest.mark.parametrize("name", ["ma line", "ranged_ma line", "deming line", "methods"])
def test_sizes_too_far_apart_to_compare(name):
    with pytest.raises(cv.DataError, match="Rescale"):
        ANY_CALL[name](np.array([1, 3, 2, 5]) * 1e200, np.array([1, 2, 3, 4]) * 1e-200)


def test_a_spread_that_overflows():
    with pytest.raises(cv.DataError, match="`x` spreads"):
        cv.line([-1.7e308, 1.7e308, 0, 1], [1e300, 3e300, 2e300, 1e300], method="ma")


def test_batches_with_no_columns():
    with pytest.raises(cv.DataError, match="no columns"):
        cv.ols([{}], [1.0])
