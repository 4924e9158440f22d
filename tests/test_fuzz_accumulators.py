"""Saved accumulators: damage is noticed, and wrong contents under a right checksum can do no harm."""

import json
import struct
import zlib

import numpy as np
import pytest

import covary as cv
from fuzzing import answer_or_refusal, cases, mutated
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
    return [(type(own), own.update(*batch).to_bytes(), batch) for own, batch in makers]


def with_other_contents(rng, saved):
    magic, version, size, _ = PREFIX.unpack_from(saved)
    header = json.loads(saved[PREFIX.size : PREFIX.size + size])
    doubles = np.frombuffer(saved[PREFIX.size + size : -4], "<f8").copy()
    if rng.random() < 0.3:
        doubles[rng.randrange(min(len(doubles), 60))] = rng.choice(DOUBLES)
    else:
        inner = header
        while isinstance(inner, list | dict) and inner and (inner is header or rng.random() < 0.7):
            holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
            inner = holder[key]
        holder[key] = rng.choice(VALUES)
        if rng.random() < 0.15:
            del holder[key]
    text = json.dumps(header).encode()
    body = PREFIX.pack(magic, version, len(text), len(doubles)) + text + doubles.tobytes()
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
    for rng in cases(600):
        kind, whole, batch = rng.choice(saved)
        forged = with_other_contents(rng, whole)
        with answer_or_refusal(forged[PREFIX.size :][:600]), np.errstate(all="ignore"):
            accumulator = kind.from_bytes(forged)
            opened += 1
            for _ in range(2):
                assert (accumulator.line() if kind is cv.Moments else accumulator.result()).to_dict()
                accumulator.update(*batch).merge(kind.from_bytes(whole))
    assert opened > 60


def test_fewer_rows_than_the_sums_need():
    body = cv.LeastSquares().update(DATA.X[:9], DATA.y[:9]).to_bytes()[:-4].replace(b'"n":9', b'"n":2')
    with pytest.raises(cv.DataError, match="corrupt"):
        cv.LeastSquares.from_bytes(body + struct.pack("<I", zlib.crc32(body))).result()


def test_a_name_that_is_not_text():
    saved = cv.Moments().update("xxxxxx", "y", {"xxxxxx": DATA.x, "y": DATA.y}).to_bytes()
    body = saved[:-4].replace(b"xxxxxx", b"\\ud800")
    with pytest.raises(cv.DataError, match="corrupt"):
        cv.Moments.from_bytes(body + struct.pack("<I", zlib.crc32(body)))
