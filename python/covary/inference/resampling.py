"""Runs the core's draws in short turns, and makes intervals and p-values of them."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import closing
from numbers import Integral
from typing import Any

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.display.progress import Progress
from covary.errors import DataError
from covary.inference.distributions import ratio

TURN_SECONDS = 0.05  # Ctrl-C is heard between turns
MOST_REPS = 10**8
MOST_VALUES = 10**9
TIE = 1e-12  # draws this close to an estimate, relative to it, are ties; a permutation statistic has a scale of 1
MOST_TURN_GROWTH = 10_000  # from the draws of one turn to those of the next
SHORTEST_TURN_SECONDS = 1e-6
LEAST_BCA_DENOMINATOR = 1e-9  # a large acceleration would otherwise change its sign
MOST_ENUMERATED_ROWS = 12  # 12! is already more than MOST_REPS


def check_reps(reps: Any) -> int:
    if not isinstance(reps, Integral) or not 2 <= int(reps) <= MOST_REPS:
        raise DataError(f"`reps` must be a whole number from 2 to {MOST_REPS:,}, not {reps!r}.", option="reps")
    return int(reps)


def check_seed(seed: Any) -> int:
    """None draws a seed; a NumPy Generator gives one."""
    if seed is None:
        return secrets.randbits(53)  # exact in JSON readers too
    if isinstance(seed, Integral) and 0 <= int(seed) < 2**64:
        return int(seed)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**53))
    raise DataError(f"`seed` must be a whole number from 0 to 2^64 - 1, or None, not {seed!r}.", option="seed")


def collect(draw: Callable[[int, int], Floats], total: int, label: str) -> Floats:
    """The rows of `draw(first, count)` for `total` draws."""
    fewest = _core.thread_count()
    values = np.empty((0, 0))
    done = 0
    count = fewest
    with closing(Progress(total, label)) as progress:
        while done < total:
            start = time.perf_counter()
            part = draw(done, count if 2 * count < total - done else total - done)  # no short last turn
            seconds = time.perf_counter() - start
            if done == 0:
                if total * part.shape[1] > MOST_VALUES:
                    raise DataError(
                        f"{total:,} draws of {part.shape[1]:,} estimates pass the limit of {MOST_VALUES:,} values."
                    )
                values = np.empty((total, part.shape[1]), order="F")
            values[done : done + len(part)] = part
            done += len(part)
            growth = min(MOST_TURN_GROWTH, TURN_SECONDS / max(seconds, SHORTEST_TURN_SECONDS))
            count = fewest * max(1, int(count * growth / fewest))
            progress.reach(done)
    return values


def acceleration(jackknife: Floats, weights: Floats) -> Floats:
    """A sixth of the skewness of the jackknife's influence values, per column."""
    fitted = ~np.isnan(jackknife).all(axis=1)
    values = jackknife[fitted]
    weights = weights[fitted]
    if not fitted.any():
        return np.zeros(jackknife.shape[1])
    influence = np.average(values, axis=0, weights=weights) - values
    influence = ratio(influence, np.abs(influence).max(axis=0))
    return np.asarray(np.nan_to_num(weights @ influence**3 / (6 * (weights @ influence**2) ** 1.5)))


def interval(draws: Floats, estimate: float, level: float, acceleration: float | None) -> tuple[float, float]:
    """Percentiles of the draws; given an acceleration, Efron's bias-corrected and accelerated ones."""
    shares = np.array([(1 - level) / 2, (1 + level) / 2])
    if acceleration is not None:
        from scipy.special import ndtr, ndtri

        near = TIE * abs(estimate)
        below = (np.mean(draws < estimate - near) + np.mean(draws <= estimate + near)) / 2
        bias = ndtri(np.clip(below, 0.5 / len(draws), 1 - 0.5 / len(draws)))
        shifted = bias + ndtri(shares)
        shares = ndtr(bias + shifted / np.maximum(1 - acceleration * shifted, LEAST_BCA_DENOMINATOR))
    scratch = draws.copy()
    return _percentile(scratch, float(shares[0])), _percentile(scratch, float(shares[1]))


def _percentile(values: Floats, share: float) -> float:
    """As `np.quantile`, but several times quicker by selecting just one place. It reorders the values."""
    below, fraction = divmod(share * (len(values) - 1), 1)
    values.partition(place := int(below))
    lower = float(values[place])
    return lower + fraction * (float(values[place + 1 :].min()) - lower) if fraction else lower


def standard_deviation(draws: Floats) -> float:
    """Safe where squares would leave the range of a double."""
    centred = draws - draws[0]
    if not (size := max(float(centred.max()), -float(centred.min()))):
        return 0.0
    centred /= size
    centred -= centred.mean()
    return size * math.sqrt(np.square(centred, out=centred).sum() / (len(draws) - 1))


def count_as_extreme(draws: Floats, observed: float, alternative: str) -> int:
    if alternative == "two-sided":
        return int(np.count_nonzero(np.abs(draws) >= abs(observed) - TIE))
    return int(np.count_nonzero(draws >= observed - TIE if alternative == "greater" else draws <= observed + TIE))


def orderings(rows: int, most: int) -> int | None:
    """rows!, if it is at most `most`."""
    return math.factorial(rows) if rows <= MOST_ENUMERATED_ROWS and math.factorial(rows) <= most else None
