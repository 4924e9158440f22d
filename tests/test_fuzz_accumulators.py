"""Saved accumulators and results: damage is noticed, and wrong contents under a right checksum can do no harm."""

import json
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import covary as cv
from covary.storage import container
from fuzzing import answer_or_refusal, cases, mutated
from stored import make_samples
from workload import sample

DATA = sample(3000)
TABLE = DATA.table | {"w": DATA.counts}
PREFIX = struct.Struct("<8sIQQ")
VALUES = [
    None,
    True,
    0,
    1,
    -1,
    2,
    999,
    2**31,
    2**62 - 1,
    2**70,
    1.5,
    np.nan,
    "",
    "x",
    "g",
    "a",
    "id",
    "y",
    "\ud800",
    "text",
]
VALUES += ["numbers", "y ~ x", "y ~ g", "y ~ .", "y ~ C(x)", "y ~ poly(x, 2)", [], {}, [[]], ["a"], [["x", None]]]
DOUBLES = [0, 1, -1, 0.5, 5e-324, 2.0**-1000, 2.0**1023, -1e308, np.inf, np.nan]


def originals():
    """Each accumulator's class, its bytes, and a batch for it."""
    makers = [
        (cv.Moments(), (DATA.x, DATA.y)),
        (cv.LeastSquares(), (DATA.X, DATA.y)),
        (cv.LeastSquares("y ~ log(x) * g", weights="w"), (TABLE,)),
        (cv.LeastSquares("y ~ x + C(id)"), (TABLE,)),
    ]
    return [(type(total), total.update(*batch).to_bytes(), batch) for total, batch in makers]


def with_other_contents(rng, saved):
    magic, version, size, _ = PREFIX.unpack_from(saved)
    header = json.loads(saved[PREFIX.size : PREFIX.size + size])
    doubles = np.frombuffer(saved[PREFIX.size + size : -4], "<f8").copy()
    if len(doubles) and rng.random() < 0.3:
        doubles[rng.randrange(min(len(doubles), 60))] = rng.choice(DOUBLES)
    else:
        inner = header
        while isinstance(inner, list | dict) and inner and (inner is header or rng.random() < 0.7):
            holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
            inner = holder[key]
        holder[key] = rng.choice(VALUES)
        if rng.random() < 0.15:
            del holder[key]
    return sealed(magic, version, header, doubles.tobytes())


def with_one_value_changed(rng, saved, changes_figures=True):
    """Every value is as likely as another, however deep. Most changes keep its type, so they reach the later checks."""
    magic, version, size, _ = PREFIX.unpack_from(saved)
    header = json.loads(saved[PREFIX.size : PREFIX.size + size])
    found = [(holder, key) for holder, key in places(header) if changes_figures or not is_figure(holder[key])]
    holder, key = rng.choice(found)
    value = holder[key]
    if isinstance(value, bool):
        holder[key] = not value
    elif isinstance(value, int):
        holder[key] = rng.choice([0, 1, -1, value - 1, value + 1, 2 * value, 999, 2**31, 2**62 - 1])
    elif isinstance(value, float):
        holder[key] = rng.choice(DOUBLES)
    elif isinstance(value, list):
        holder[key] = rng.choice([[], value[1:], value[:-1], value[::-1], value + value[-1:]])
    elif rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice([value for value in VALUES if value != "\ud800"])  # a label may be that
    return sealed(magic, version, header, saved[PREFIX.size + size : -4])


def is_figure(value):
    return isinstance(value, float) or value in ("nan", "inf", "-inf")


def places(node):
    """The holder and key of each value. A long list counts by its first few."""
    keys = list(node) if isinstance(node, dict) else range(min(len(node), 4))
    for key in keys:
        if key != "record":
            yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def sealed(magic, version, header, arrays):
    text = json.dumps(header).encode()
    body = PREFIX.pack(magic, version, len(text), len(arrays) // 8) + text + arrays
    return body + struct.pack("<I", zlib.crc32(body))


def test_any_damage_is_noticed():
    saved = originals()
    for rng in cases(1000):
        kind, whole, _ = rng.choice(saved)
        if (damaged := mutated(rng, whole, [b"\0", b"\1", b"\xff" * 8, b"}"])) != whole:
            with pytest.raises(cv.DataError):
                kind.from_bytes(damaged)


def test_any_contents_give_an_accumulator_or_a_data_error():
    saved, opened = originals(), 0
    for rng in cases(1200):
        kind, whole, batch = rng.choice(saved)
        forged = rng.choice([with_other_contents, with_one_value_changed])(rng, whole)
        with answer_or_refusal(forged[PREFIX.size :][:600]), np.errstate(all="ignore"):
            accumulator = kind.from_bytes(forged)
            opened += 1
            for _ in range(2):
                assert (accumulator.line() if kind is cv.Moments else accumulator.result()).to_dict()
                accumulator.update(*batch).merge(kind.from_bytes(whole))
    assert opened > 120


def test_any_contents_of_format_1_give_an_accumulator_or_a_data_error():
    saved = [path.read_bytes() for path in sorted((Path(__file__).parent / "stored").glob("*-1.bin"))]
    opened = 0
    for rng in cases(300):
        forged = with_other_contents(rng, rng.choice(saved))
        with answer_or_refusal(forged[PREFIX.size :][:600]), np.errstate(all="ignore"):
            total = cv.from_bytes(forged)
            opened += 1
            assert (total.line() if isinstance(total, cv.Moments) else total.result()).to_dict()
    assert opened > 30


@pytest.fixture(scope="module")
def results():
    data = make_samples.table()
    return [result.to_bytes() for result in [*make_samples.predicting_results(data), *make_samples.other_results(data)]]


def test_any_damage_to_a_result_is_noticed(results):
    for rng in cases(1000):
        whole = rng.choice(results)
        if (damaged := mutated(rng, whole, [b"\0", b"\1", b"\xff" * 8, b"}"])) != whole:
            with pytest.raises(cv.DataError):
                cv.from_bytes(damaged)


def use(result, new):
    if isinstance(result, cv.GroupedFit) and len(result.groups) < len(result):
        return  # two keys have one text, which a fit allows
    assert result.to_dict()
    assert str(result)
    if isinstance(result, cv.LinearFit | cv.LogisticFit | cv.Line | cv.Curve):
        result.predict(new)
    if isinstance(result, cv.LinearFit | cv.LogisticFit):
        result.predict_interval(new)
        assert result.cov.shape


def test_any_sizes_indices_and_names_give_a_result_or_a_data_error(results):
    new = make_samples.table()[:9]
    opened = 0
    for rng in cases(1500):
        forged = with_one_value_changed(rng, rng.choice(results), changes_figures=False)
        with answer_or_refusal(forged[PREFIX.size :][:600]), np.errstate(all="ignore"):
            result = cv.from_bytes(forged)
            opened += 1
            use(result, new)
    assert opened > 150


@pytest.mark.filterwarnings("ignore")
def test_no_figures_in_a_result_crash_the_core(results):
    """Python's arithmetic may refuse a figure that no fit could have, such as a variance of -1."""
    new = make_samples.table()[:9]
    opened = 0
    for rng in cases(1500):
        forged = rng.choice([with_other_contents, with_one_value_changed])(rng, rng.choice(results))
        with answer_or_refusal(forged[PREFIX.size :][:600]):
            result = cv.from_bytes(forged)
            opened += 1
            with suppress(ArithmeticError, AttributeError, IndexError, TypeError, ValueError):
                use(result, new)
    assert opened > 150


def test_an_origin_for_the_constant_is_refused():
    """With one, a merge overflows."""
    _, whole, _ = originals()[-1]
    tree = container.unpack(whole).tree(())
    tree["reduction"]["sums"]["axes"][0]["shift"] = 2.0**1023
    with pytest.raises(cv.DataError, match="corrupt"):
        cv.from_bytes(container.pack(tree)[0])


def test_fewer_rows_than_the_sums_need():
    body = cv.LeastSquares().update(DATA.X[:9], DATA.y[:9]).to_bytes()[:-4].replace(b'"n":9', b'"n":2')
    with pytest.raises(cv.DataError, match="corrupt"):
        cv.LeastSquares.from_bytes(body + struct.pack("<I", zlib.crc32(body))).result()


def test_a_name_that_is_not_text():
    saved = cv.Moments().update("xxxxxx", "y", {"xxxxxx": DATA.x, "y": DATA.y}).to_bytes()
    body = saved[:-4].replace(b"xxxxxx", b"\\ud800")
    with pytest.raises(cv.DataError, match="corrupt"):
        cv.Moments.from_bytes(body + struct.pack("<I", zlib.crc32(body)))
