"""Seeded random input. `make fuzz` sets FUZZ_SCALE, which multiplies the number of cases, and a new FUZZ_SEED."""

import os
import random
from contextlib import contextmanager

import pytest

import covary as cv

SCALE = float(os.environ.get("FUZZ_SCALE", 1))
SEED = os.environ.get("FUZZ_SEED", "1")


def cases(count):
    return (random.Random(f"{SEED} {number}") for number in range(int(count * SCALE)))


def assert_enough(accepted, count, share):
    """At least this share of `cases(count)` was accepted, so a test cannot pass on refusals alone."""
    tried = int(count * SCALE)
    assert accepted >= share * tried, f"only {accepted} of {tried} inputs were accepted"


def mutated(rng, original, pieces):
    """Text or bytes with a few stretches cut, repeated, or replaced by one of the pieces."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randint(0, len(original))
        end = start + rng.choice([0, 1, 1, 3, 8, 40])
        piece = rng.choice(pieces)
        middle = rng.choice([piece, piece, piece[:0], original[start:end] * 2])
        original = original[:start] + middle + original[rng.choice([end, start + len(middle)]) :]
    return original


@contextmanager
def answer_or_refusal(case):
    try:
        yield
    except cv.DataError:
        pass
    except Exception as error:
        pytest.fail(f"{error!r} from {case!r}")
