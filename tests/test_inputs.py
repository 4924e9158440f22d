"""The same values give the same answer, whatever holds them."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import covary as cv
from oracles import close

X = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7] * 20
Y = np.random.default_rng(1).normal(size=len(X)) + X
HOLES = [None if i % 9 == 4 else x for i, x in enumerate(X)]
LABELS = [None if x is None else ["", "é", "a label of more than sixteen bytes", "b"][x % 4] for x in HOLES]


def in_chunks(array):
    """Uneven chunks, one empty, each at an offset into its buffers."""
    padded = pa.concat_arrays([array[:3], array])
    return pa.chunked_array([padded[3:14], padded[14:14], padded[14:215], padded[215:]])


def masked(dtype, junk):
    return np.ma.array([junk if x is None else x for x in HOLES], dtype, mask=[x is None for x in HOLES])


def assert_same_fit(column, values):
    plain = np.array(values, float)
    assert cv.ols("y ~ x", {"x": column, "y": Y}).coef == close(cv.ols(plain, Y).coef, 1e-12)
    for method in ("pearson", "spearman"):
        assert cv.correlate(column, Y, method=method).estimate == close(cv.correlate(plain, Y, method=method).estimate)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "g"])
def test_numpy_types_and_layouts(dtype, order):
    values = np.array(X) - 5 * (dtype[0] != "u")
    array = values.astype(order + dtype)
    unaligned = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)
    for column in (array, np.repeat(array, 3)[::3], array[::-1].copy()[::-1], unaligned, array[:, None]):
        assert_same_fit(column, values)


WITH_HOLES = {
    "list": lambda: HOLES,
    "tuple of floats": lambda: tuple(np.nan if x is None else float(x) for x in HOLES),
    "decimals": lambda: [x and Decimal(x) for x in HOLES],
    "objects": lambda: np.array([pd.NA if x is None else x for x in HOLES], object),
    "masked": lambda: masked(float, np.inf),
    "masked, strided": lambda: masked("i2", 99).repeat(2)[::2],
    **{
        f"pandas {t}": lambda t=t: pd.Series(HOLES, dtype=t)
        for t in ["f8", "Int8", "Float32", "int64[pyarrow]", object]
    },
    "pandas sparse": lambda: pd.Series(HOLES, dtype="Sparse[float]"),
    **{f"polars {t}": lambda t=t: pl.Series(HOLES).cast(t) for t in [pl.UInt16, pl.Float32, pl.Decimal(9, 2)]},
    **{
        f"arrow {t}": lambda t=t: in_chunks(pa.array(HOLES, "i1").cast(t))
        for t in [pa.int64(), pa.float64(), pa.decimal128(20, 3), pa.decimal256(60, 30), pa.decimal64(9, 1)]
    },
}


@pytest.mark.parametrize("holder", WITH_HOLES)
def test_missing_values(holder):
    assert_same_fit(WITH_HOLES[holder](), HOLES)


@pytest.mark.parametrize("holder", [list, tuple, lambda items: np.array(items, object).repeat(2)[::2]])
@pytest.mark.parametrize(
    ("items", "levels"),
    [
        ([1, 2, 3], ["2", "3"]),
        ([1, 2, None], ["2"]),
        ([1, np.float64(2.5), None], ["2.5"]),
        ([0.5, np.nan, -3], ["0.5"]),
        ([2**53, 2**53 + 1, -(2**60)], [str(2**53), str(2**53 + 1)]),
        ([False, True, None], ["True"]),
    ],
)
def test_python_numbers_keep_their_kind_and_digits(holder, items, levels):
    fit = cv.ols("y ~ C(g)", {"y": np.arange(6.0), "g": holder(items * 2)})
    assert fit.terms[1:] == [f"C(g)[T.{level}]" for level in levels]
    assert fit.n == 2 + 2 * len(levels)


def test_booleans_and_negative_decimals():
    flags = [x and x > 4 for x in HOLES]
    for column in (flags, pd.Series(flags, dtype="boolean"), pl.Series(flags), in_chunks(pa.array(flags))):
        assert_same_fit(column, flags)
    assert_same_fit(pa.array([Decimal(-x) / 8 for x in X]), -np.array(X) / 8)


def test_dates_and_timestamps_count_days():
    dates = [x and dt.date(2020, 1, x) for x in HOLES]
    days, stamps = [x and 18261 + x for x in HOLES], pd.Series(pd.to_datetime(dates))
    zoned = stamps.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for column in (
        *(dates, np.array(dates, "M8[D]"), np.array(dates, "M8[ns]"), np.array(dates, ">M8[h]"), stamps, zoned),
        *(stamps.dt.to_period("D"), pl.Series(dates), pa.array(zoned), pa.array(dates, pa.date64())),
    ):
        assert_same_fit(column, days)
    assert_same_fit(stamps - pd.Timestamp("2019-12-31"), HOLES)
    fit = cv.ols("y ~ t", {"t": stamps, "y": Y})
    assert "t is counted in days since 1970" in str(fit)
    assert fit.predict({"t": dates}) == close(fit.fitted)
    assert cv.ols("y ~ C(t)", {"t": dates, "y": Y}).terms[1] == "C(t)[T.2020-01-02]"
    assert cv.ols("y ~ C(t)", {"t": pl.Series(dates), "y": Y}).terms[1] == "C(t)[T.2020-01-02]"


def test_timestamps_microseconds_apart():
    times = np.datetime64("2024-05-06T13:14:15", "ns") + np.array(X) * 1000
    assert cv.ols(times, Y).coef[1] == close(cv.ols(X, Y).coef[1] * 86400e6, 1e-5)


TEXT = {
    "objects": lambda: np.array([np.nan if label is None else label for label in LABELS], object),
    "masked": lambda: np.ma.array([label or "" for label in LABELS], mask=[label is None for label in LABELS]),
    "pandas python": lambda: pd.Series(LABELS, dtype="string[python]"),
    "pandas arrow": lambda: pd.Series(LABELS, dtype="string[pyarrow]"),
    "pandas category": lambda: pd.Series(LABELS, dtype="category"),
    "polars": lambda: pl.Series(LABELS),
    "polars categorical": lambda: pl.Series(LABELS, dtype=pl.Categorical),
    "arrow": lambda: in_chunks(pa.array(LABELS)),
    "arrow views": lambda: in_chunks(pa.array(LABELS, pa.string_view())),
    "arrow dictionaries": lambda: pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (LABELS[:3], LABELS[3:])]
    ),
    "arrow null in dictionary": lambda: pa.array(LABELS).dictionary_encode(null_encoding="encode"),
}


@pytest.mark.parametrize("holder", TEXT)
def test_text(holder):
    levels = sorted(set(LABELS) - {None})
    fit = cv.ols("y ~ 0 + g", {"g": TEXT[holder](), "y": Y})
    assert fit.terms == [f"g[{level}]" for level in levels]
    assert fit.coef == close([Y[np.array(LABELS) == level].mean() for level in levels])


def test_many_labels_over_many_rows(rng):
    codes = rng.integers(300, size=100_000)
    labels, y = np.array([f"store {k:03}" for k in range(300)])[codes], rng.normal(size=len(codes))
    for column in (labels, labels.astype(object), pl.Series(labels)):
        assert cv.ols("y ~ 0 + g", {"g": column, "y": y}).coef == close(
            np.bincount(codes, y) / np.bincount(codes), 1e-8
        )


def test_a_polars_enum_keeps_its_order():
    data = pl.DataFrame({"g": pl.Series(list("lmhlmh"), dtype=pl.Enum(list("xlmh"))), "y": range(6)})
    assert cv.ols("y ~ g", data).terms == ["Intercept", "g[T.m]", "g[T.h]"]


def test_x_may_be_any_table_or_matrix(frame):
    table, y = frame[["x", "z"]], frame.y.to_numpy()
    want, matrix = cv.ols("y ~ x + z", frame), table.to_numpy()
    for X in (table, dict(table), pl.from_pandas(table), pa.table(table), table.to_records(index=False)):
        assert (cv.ols(X, y).terms, list(cv.ols(X, y).coef)) == (want.terms, close(want.coef))
    wide = np.repeat(matrix, 20, axis=1)
    for X in (
        matrix.tolist(),
        np.ma.array(matrix),
        matrix.astype(object),
        wide[:, 19:21],
        wide[:, ::20],
        pd.DataFrame(matrix),
    ):
        assert cv.ols(X, y).coef == close(want.coef)
        assert cv.ols(X, y).predict(X) == close(want.fitted)
    assert cv.ols(matrix, y).terms == ["Intercept", "x0", "x1"]
    assert cv.ols(frame[["x", "g"]], frame.y).terms == cv.ols("y ~ x + g", frame).terms
    with pytest.raises(cv.DataError, match="2 predictors, but the new rows have 1"):
        cv.ols(matrix, y).predict([1, 2, 3])


@pytest.mark.parametrize("is_one_array", [True, False])
def test_a_wide_pandas_frame(rng, is_one_array):
    X, y = rng.normal(size=(60, 30)).round(1), rng.normal(size=60)
    X[:, 25] = X[:, 25].round()
    data, expected = pd.DataFrame(X, copy=True), cv.ols(X, y)
    fit = cv.ols(data := data if is_one_array else data.astype({25: int}), y)
    assert fit.terms[1:] == list(map(str, range(30)))
    if not pd.__version__.startswith("2."):  # from then on, pandas copies on write
        data.iloc[3, 28] = 99.0
    assert fit.residuals == close(expected.residuals)
    with pytest.raises(cv.DataError, match="different pandas indexes"):
        cv.ols(data, pd.Series(y)[::-1])


def test_new_values_must_be_of_the_fitted_kind(frame):
    dates = pd.Series(pd.date_range("2020-01-01", periods=90))
    fit = cv.ols("y ~ t", frame.assign(t=dates))
    assert fit.predict(dates[3]) == close(fit.fitted[3:4])
    with pytest.raises(cv.DataError, match="counts plain numbers here, but days since"):
        fit.predict({"t": dates.astype("int64")})
    by_day = cv.ols("y ~ t", frame.assign(t=pd.Categorical(np.tile(dates[:3], 30))))
    assert by_day.predict({"t": dates[:3]}) == close(by_day.fitted[:3])
    fit = cv.ols("y ~ x", frame)
    assert fit.predict(frame.iloc[5]) == close(fit.fitted[5:6])


def test_long_identifiers_and_bytes_as_levels():
    ids, y = [10**18 + i % 3 for i in range(9)], range(10)
    assert len(cv.ols("y ~ C(k)", {"k": [*ids, np.nan], "y": y}).terms) == 3
    with pytest.raises(cv.DataError, match="too many digits"):
        cv.ols("y ~ C(k)", {"k": pl.Series([*ids, None], dtype=pl.Int128), "y": y})
    for labels in (["é".encode(), b"a"] * 5, np.array(["é".encode(), b"a"] * 5)):
        assert cv.ols("y ~ g", {"g": labels, "y": y}).terms[1] == "g[T.é]"
    assert cv.ols("y ~ g", {"g": ["\udc80", "A"] * 5, "y": y}).terms[1] == r"g[T.\udc80]"


def test_pandas_indexes_must_agree(frame):
    shuffled = frame.y.sample(frac=1, random_state=1)
    for call in (
        lambda: cv.correlate(frame.x, shuffled),
        lambda: cv.ols(frame[["x", "z"]], shuffled),
        lambda: cv.ols("y ~ x", {"x": frame.x, "y": shuffled}),
        lambda: cv.ols("z ~ x", frame, weights=shuffled.abs()),
    ):
        with pytest.raises(cv.DataError, match="different pandas indexes"):
            call()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, "2.5mm", 3], r"mixes text \('2.5mm' in row 1\)"),
        ([1j, 2, 3], "complex"),
        (np.array([1j, 2, None], object), "neither numbers nor text"),
        ([[1], [2, 3], [4]], "different lengths"),
        (pa.array([[1], [2], [3]]), "not a number"),
        (pl.Series([None] * 3), "0 rows with both"),
        ({1, 2, 3}, "must be a column"),
        (3.0, "must be a column"),
        (pl.col("x"), "must be a column"),
        (pd.NA, "must be a column"),
        ("mass", "`data=`"),
    ],
)
def test_refusals(column, message):
    with pytest.raises(cv.DataError, match=message):
        cv.correlate(column, [1, 3, 2])


@pytest.mark.parametrize("option", ["level", "error_ratio"])
def test_an_option_too_large_for_a_float(option):
    with pytest.raises(cv.DataError, match=f"`{option}` must be"):
        cv.line([1, 2, 3, 4], [1, 3, 2, 5], method="deming", **{option: 10**400})


def test_table_refusals(frame):
    with pytest.raises(cv.DataError, match="more than one column named `x`"):
        cv.ols("y ~ x", frame[["y", "x", "x"]])
    with pytest.raises(cv.DataError, match="`data` must be"):
        cv.ols("y ~ x", [1, 2, 3])


BOOLEAN_ROLES = {
    "number": lambda d: cv.ols("y ~ x * flag", d),
    "response": lambda d: cv.ols("flag ~ x", d),
    "outcome": lambda d: cv.logit("flag ~ x", d),
    "weight": lambda d: cv.ols("y ~ x", d, weights="flag"),
    "factor": lambda d: cv.ols("y ~ C(flag)", d),
    "cluster": lambda d: cv.ols("y ~ x", d, cluster="flag"),
    "key": lambda d: cv.ols("y ~ x", d, by="flag"),
    "two keys": lambda d: cv.correlate("x", "y", d, by=["flag", "k"]),
    "group": lambda d: cv.compare_lines("x", "y", "flag", d),
    "in groups": lambda d: cv.correlate("flag", "y", d, by="k", method="spearman"),
    "ranks": lambda d: cv.correlate("flag", "y", d, method="kendall"),
    "line": lambda d: cv.line("flag", "y", d, method="theil_sen"),
    "matrix": lambda d: cv.correlation_matrix(d),
    "array": lambda d: cv.ols(np.column_stack([d["flag"], np.roll(d["flag"], 1)]), d["y"]),
    "rolling": lambda d: cv.rolling_ols("y ~ flag", d, window=50),
    "batches": lambda d: cv.ols("y ~ flag + C(k)", iter([d, d])),
}


@pytest.mark.parametrize("role", BOOLEAN_ROLES)
@pytest.mark.parametrize("n", [101, 5000])
@pytest.mark.parametrize("holder", [dict, pd.DataFrame])
def test_any_byte_but_zero_is_a_true_boolean(rng, role, n, holder):
    odd_bytes = rng.choice(np.array([0, 0, 1, 2, 255], np.uint8), n)
    data = {"x": rng.normal(size=n), "y": rng.normal(size=n), "k": np.arange(n) % 3}
    odd, usual = (BOOLEAN_ROLES[role](holder(data | {"flag": own})) for own in (odd_bytes.view(bool), odd_bytes > 0))
    assert odd.to_dict() == usual.to_dict()


def test_arrows_one_byte_booleans_are_true_unless_zero():
    if not hasattr(pa, "bool8"):
        pytest.skip("this pyarrow has no such type")
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 5, -1, 0, 1, None], pa.int8()))
    assert cv.ols(flags, [1, 3, 3, 1, 3, 9]).coef == close([1, 2])
