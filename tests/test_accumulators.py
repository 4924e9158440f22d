import json
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covary as cv
from covary.storage import container
from oracles import close, exact_least_squares, same_fit

STORED = Path(__file__).parent / "stored"
ROWS = 600
cuts = st.lists(st.integers(0, ROWS), max_size=6).map(lambda inner: [0, *sorted(inner), ROWS])


def sample():
    """Made without a generator, as the stored samples depend on it."""
    k = np.arange(ROWS)
    x, noise = (k * 37 % 101) / 10, (k * k * 17 % 97) / 97
    columns = {"x": x, "g": np.array(list("dcba"))[k // 150], "store": k * 7 % 60, "shop": k // 4, "w": 1 + k % 3}
    y = np.where(k % 50 == 9, np.nan, 3 + x / 2 + k // 150 + noise)
    return pd.DataFrame(columns | {"y": y, "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(k, "h")})


DATA = sample()


@pytest.mark.parametrize(
    "formula", ["y ~ x * g", "y ~ day + C(store) + g", "y ~ 0 + C(store) + x", "y ~ x + C(store) + C(shop)"]
)
@given(cuts, st.randoms())
@settings(max_examples=8)
def test_parts_merge_in_any_order(formula, bounds, random):
    parts = [cv.LeastSquares(formula, weights="w").update(DATA[first:end]) for first, end in pairwise(bounds)]
    while len(parts) > 1:
        random.shuffle(parts)
        parts.append(parts.pop().merge(cv.LeastSquares.from_bytes(parts.pop().to_bytes())))
    same_fit(parts[0].result(), cv.ols(formula, DATA, weights="w"), 1e-7)


@given(cuts, st.sampled_from([1, 1e-200, 1e200]), st.booleans())
def test_arrays(bounds, scale, is_weighted):
    k = np.arange(ROWS)
    X = np.column_stack([1e9 + k + DATA.x, np.where(k > 400, DATA.x, 0)]) * scale
    y, w = DATA.y.to_numpy(), DATA.w.to_numpy() * 10.0 ** (k // 200) if is_weighted else None
    total = cv.LeastSquares()
    for first, end in pairwise(bounds):
        total.update(X[first:end], y[first:end], None if w is None else w[first:end])
    same_fit(total.result(), cv.ols(X, y, weights=w))


def test_a_row_at_a_time_keeps_long_integers_exact(rng):
    t, y = 1_700_000_000 * 10**9 + np.cumsum(rng.integers(1, 9, 200)), rng.normal(size=200)
    total, sums = cv.LeastSquares(), cv.Moments()
    for k in range(200):
        total.update(t[k : k + 1], y[k : k + 1])
        sums.update(t[k : k + 1], y[k : k + 1])
    (_, slope), _ = exact_least_squares([np.ones(200), t], y)
    assert [total.result().coef[1], sums.line("ols").slope] == close([slope, slope], 1e-11)


@given(cuts, st.sampled_from([1, 1e-9]))
@settings(max_examples=20)
def test_moments(bounds, noise):
    x = 1e3 + DATA.x.to_numpy()
    y = 2 * x + noise * DATA.y.to_numpy()  # a close fit, whose 1 - r^2 would cancel
    # Sums lose eps / (1 - r^2), which is 1e-14 for the loose fit; QR loses eps / sqrt(1 - r^2), 3e-7 for the close one.
    rounding, total = 30 * (1e-14 if noise == 1 else 3e-7), cv.Moments()
    for first, end in pairwise(bounds):
        total.merge(pickle.loads(pickle.dumps(cv.Moments().update(x[first:end], y[first:end]))))
    assert total.correlation().estimate == close(cv.correlate(x, y).estimate, 1e-14)
    assert (total.n, total.n_dropped) == (588, 12)
    for method in ("sma", "ma", "ols"):
        for intercept in (True, False):
            got, want = total.line(method, intercept=intercept), cv.line(x, y, method=method, intercept=intercept)
            assert got.slope == close(want.slope, 1e-12)
            assert got["slope"].std_error == close(want["slope"].std_error, rounding)
    assert total.line("ols")["slope"].std_error == close(cv.ols(x, y).std_error[1], rounding)


def test_lines_that_need_the_rows():
    total = cv.Moments().update("x", "y", data=DATA)
    deming = total.line("deming", error_ratio=2)
    assert deming.slope == close(cv.line("x", "y", DATA, method="deming", error_ratio=2).slope)
    assert np.isnan(deming["slope"].std_error)
    assert "needs the rows" in " ".join(str(deming).split())
    with pytest.raises(cv.DataError, match="needs the rows"):
        total.line("theil_sen")


def test_a_result_is_a_snapshot_that_predicts():
    total = cv.LeastSquares("y ~ x + g").update(DATA[:400])
    early = total.result()
    total.update(DATA[400:])
    assert early.predict(DATA[:400]) == close(cv.ols("y ~ x + g", DATA[:400]).predict(DATA[:400]))
    assert (early.terms[-1], total.result().terms[2]) == ("g[T.d]", "g[T.b]")
    assert "Baseline: g = a" in str(total.result())
    with pytest.raises(cv.DataError, match="without its rows"):
        _ = early.residuals


def test_merging_with_itself_doubles_the_rows():
    total, sums = cv.LeastSquares("y ~ x + C(store)").update(DATA), cv.Moments().update(DATA.x, DATA.y)
    same_fit(total.merge(total).result(), cv.ols("y ~ x + C(store)", pd.concat([DATA, DATA])))
    assert sums.merge(sums).n == 2 * 588


def test_named_columns_are_matched_by_name():
    total = (
        cv.LeastSquares()
        .update(DATA[["x", "w"]][:200], DATA.y[:200])
        .update(DATA[["w", "x"]][200:400], DATA.y[200:400])
    )
    total.update(DATA[["x", "w"]][400:].to_numpy(), DATA.y[400:].to_numpy())
    same_fit(total.result(), cv.ols(DATA[["x", "w"]], DATA.y))


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (DATA.assign(g="new", x=DATA.x.where(DATA.index != 599, np.inf)), "`x` is infinite"),
        (DATA.assign(x="text"), "`x` holds categories"),
        (DATA.assign(x=DATA.day), "`x` holds dates"),
        (DATA.drop(columns="g"), "no column `g`"),
        (iter([DATA, DATA.assign(x=np.inf)]), "`x` is infinite"),
    ],
)
def test_a_failed_update_changes_nothing(bad, words):
    total = cv.LeastSquares("y ~ x + g + C(store)").update(DATA)
    before = total.to_bytes()
    with pytest.raises(cv.DataError, match=words):
        total.update(bad)
    assert total.to_bytes() == before


def test_a_failed_update_of_arrays_changes_nothing(rng):
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    total, sums = cv.LeastSquares().update(X, y).update(X, y), cv.Moments().update(X[:, 0], y)
    before = total.to_bytes(), sums.to_bytes()
    for bad_x, bad_y in [(X, np.append(y[1:], np.inf)), (X, y[1:]), (np.ones((50, 3)), y[1:])]:
        with pytest.raises(cv.DataError):
            total.update(bad_x, bad_y)
        with pytest.raises(cv.DataError):
            sums.update(bad_x[:, 0], bad_y)
    assert (total.to_bytes(), sums.to_bytes()) == before


@pytest.mark.parametrize(
    "other",
    [
        cv.LeastSquares("y ~ w"),
        cv.LeastSquares("y ~ x", weights="w"),
        cv.LeastSquares("y ~ 0 + x"),
        cv.LeastSquares(),
        cv.Moments(),
    ],
)
def test_different_models_do_not_merge(other):
    with pytest.raises(cv.DataError, match="merged"):
        cv.LeastSquares("y ~ x").update(DATA).merge(other)


def test_what_merges_is_the_meaning():
    assert cv.LeastSquares("y~x").merge(cv.LeastSquares("y ~ 1 + x").update(DATA)).n == 588
    with pytest.raises(cv.DataError, match="different models"):
        cv.LeastSquares().update(np.eye(3), np.ones(3)).merge(cv.LeastSquares().update(np.eye(2), np.ones(2)))
    with pytest.raises(cv.DataError, match="different columns"):
        cv.Moments().update("x", "y", DATA).merge(cv.Moments().update("w", "y", DATA))


def test_refusals():
    with pytest.raises(cv.DataError, match=r"scale\(x\).*only once"):
        cv.LeastSquares("y ~ scale(x)")
    with pytest.raises(cv.DataError, match="no rows"):
        cv.LeastSquares("y ~ x").result()
    with pytest.raises(cv.DataError, match="at least 3"):
        cv.Moments().correlation()
    with pytest.raises(cv.DataError, match="pass X and y"):
        cv.LeastSquares().update(DATA)
    with pytest.raises(cv.DataError, match="is missing"):
        cv.LeastSquares("y ~ x", missing="raise").update(DATA)


def test_threads_share_an_accumulator():
    X, y = DATA[["x", "w"]].to_numpy(), DATA.y.to_numpy()
    arrays, frames, sums = cv.LeastSquares(), cv.LeastSquares("y ~ x + g + C(shop)"), cv.Moments()

    def add(first):
        rows = slice(first, first + 10)
        arrays.update(X[rows], y[rows]), frames.update(DATA[rows]), sums.update(X[rows, 0], y[rows])
        frames.to_bytes()

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(add, range(0, ROWS, 10)))
    same_fit(arrays.result(), cv.ols(X, y))
    same_fit(frames.result(), cv.ols("y ~ x + g + C(shop)", DATA), 1e-7)
    same_fit(sums.correlation(), cv.correlate(X[:, 0], y))


def saved():
    return cv.LeastSquares("y ~ x * g + C(store)", weights="w").update(DATA).to_bytes()


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_still_opens(version):
    total = cv.LeastSquares.from_bytes((STORED / f"least-squares-{version}.bin").read_bytes())
    same_fit(total.update(DATA).result(), cv.ols("y ~ x * g + C(store)", pd.concat([DATA, DATA]), weights="w"))
    sums = cv.Moments.from_bytes((STORED / "moments-1.bin").read_bytes())
    same_fit(sums.line(), cv.line("day", "y", DATA))


def test_bytes_survive_a_round_trip_and_follow_the_documented_layout():
    data = saved()
    assert cv.LeastSquares.from_bytes(data).to_bytes() == data
    assert pickle.loads(pickle.dumps(cv.LeastSquares("y ~ ."))).update(DATA[["x", "y"]]).result().terms[1] == "x"
    size, count = int.from_bytes(data[12:20], "little"), int.from_bytes(data[20:28], "little")
    assert (data[:12], len(data)) == (b"\x89covary\n\2\0\0\0", 28 + size + 8 * count + 4)
    assert json.loads(data[28 : 28 + size])["reduction"]["sums"]["rows"]["n"] == 588
    assert int.from_bytes(data[-4:], "little") == zlib.crc32(data[:-4])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:5], "truncated"),
        (lambda data: data + b"\0", "after its end"),
        (lambda data: b"", "not a saved"),
        (lambda data: pickle.dumps([1]), "not a saved"),
        (lambda data: data.hex(), "is bytes"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: data[:8] + b"\3" + data[9:], "Upgrade"),
        (lambda data: cv.Moments().to_bytes(), "saved Moments, not a LeastSquares"),
        (lambda data: container.pack({"record": "LeastSquares", "n_dropped": 3})[0], "do not agree"),
    ],
)
def test_bad_bytes(change, words):
    with pytest.raises(cv.DataError, match=words):
        cv.LeastSquares.from_bytes(change(saved()))


def test_moments_of_parts_that_differ_hugely_in_scale():
    x, y = DATA.x.to_numpy() * np.repeat([1e-100, 1e100], 300), DATA.y.to_numpy()
    same_fit(cv.Moments().update(x[:300], y[:300]).update(x[300:], y[300:]).line(), cv.line(x, y))
