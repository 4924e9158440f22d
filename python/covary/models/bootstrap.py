"""`bootstrap()`, and its result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.display.frames import frame
from covary.display.numbers import counted
from covary.display.tables import Summary
from covary.errors import DataError
from covary.inference.agreement import bias_columns, decision_sentences
from covary.inference.estimates import COLUMN_NAMES, Columns, Estimate
from covary.inference.resampling import acceleration, check_reps, check_seed, collect, interval, standard_deviation
from covary.lazy import lazy
from covary.models.result import Result, read_only
from covary.options import check_choice, check_level
from covary.present.views import BootstrapView

MOST_FAILED = 0.2


class BootstrapPlan(NamedTuple):
    """What a result resamples. Its samplers have the same units, so a seed gives each the same draws."""

    title: str
    terms: list[str]
    estimates: Sequence[float] | Floats
    samplers: list[_core.Bootstrap]
    combine: Callable[..., Floats]  # from each sampler's outputs to a column per term
    units: str = "rows"
    decisions: tuple[tuple[float, ...], tuple[float, ...]] = (), ()  # levels, whose terms are the last, and allowances
    is_exact: bool = False  # whether the fit's residuals are only rounding


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Result):
    """The result of `bootstrap()`. It has the terms of the fit, with the fit's estimates."""

    _library: str
    level: float
    method: str
    reps: int
    seed: int
    n: int
    _title: str
    _units: str
    _terms: tuple[str, ...]
    _estimates: Floats
    _draws: Floats
    _acceleration: Floats | None
    _decisions: tuple[tuple[float, ...], tuple[float, ...]]

    _figure_names = ("method", "reps", "n_failed", "seed", "n")

    @property
    def terms(self) -> list[str]:
        return list(self._terms)

    @property
    def n_failed(self) -> int:
        """Draws that could not be fitted."""
        return self.reps - len(self._draws)

    @property
    def draws(self) -> Floats:
        """A row per draw that was fitted, and a column per term; for a correlation, just the values."""
        return self._draws[:, 0] if self._terms == ("correlation",) else self._draws

    def _runs(self) -> list[tuple[str, range]]:
        runs = []
        start = 0
        for name, terms in groupby(self._terms, lambda term: term.partition("[")[0]):
            runs.append((name, range(start, start := start + len(list(terms)))))
        return runs

    def _only(self, figure: str) -> float:
        if len(self._terms) > 1:
            raise AttributeError(f"There are several terms, so choose one, as in result[{self._terms[-1]!r}].{figure}.")
        return self._row(0)[figure]

    @property
    def estimate(self) -> float:
        return self._only("estimate")

    @property
    def std_error(self) -> float:
        return self._only("std_error")

    @property
    def conf_low(self) -> float:
        return self._only("conf_low")

    @property
    def conf_high(self) -> float:
        return self._only("conf_high")

    @property
    def bias_at(self) -> Any:
        """For a method comparison, its `bias_at` with these intervals, and the verdicts that they give."""
        return frame(self._bias_table(), self._library)

    def _bias_table(self) -> dict[str, Any]:
        levels, allowed = map(np.array, self._decisions)
        first = len(self._terms) - len(levels)
        return bias_columns(levels, {name: column[first:].copy() for name, column in self._table.items()}, allowed)

    def _figures(self) -> dict[str, Any]:
        names = ("estimate", "std_error", "conf_low", "conf_high") if len(self._terms) == 1 else ()
        return super()._figures() | {name: self._only(name) for name in names}

    @lazy
    def _summarised(self) -> dict[int, dict[str, float]]:
        return {}

    def _row(self, row: int) -> dict[str, float]:
        """A term's figures, which take passes over its draws, so each waits until it is asked for."""
        if row not in self._summarised:
            figures = dict.fromkeys(COLUMN_NAMES, math.nan) | {"estimate": (estimate := float(self._estimates[row]))}
            if not math.isnan(estimate):
                draws = self._draws[:, row]
                skew = None if self._acceleration is None else self._acceleration[row]
                figures["std_error"] = standard_deviation(draws)
                figures["conf_low"], figures["conf_high"] = interval(draws, estimate, self.level, skew)
            self._summarised[row] = figures
        return self._summarised[row]

    def _estimate_at(self, row: int, term: str = "") -> Estimate:
        return Estimate(term, **self._row(row))

    def _tabulate(self) -> Columns:
        rows = [self._row(row) for row in range(len(self._terms))]
        return {name: np.array([row[name] for row in rows]) for name in COLUMN_NAMES}

    def _failures(self) -> list[str]:
        effect = "too narrow" if self.n_failed > (1 - self.level) / 2 * self.reps else "little affected"
        lost = f"{counted(self.n_failed, 'draw')} could not be fitted and are left out"
        return [f"{lost}, so the intervals may be {effect}."] if self.n_failed else []

    def _view(self) -> BootstrapView:
        return BootstrapView(
            **vars(self._terms_view()),
            subject=self._title,
            method=self.method,
            units=self._units,
            n=self.n,
            reps=self.reps,
            seed=self.seed,
            draws=self._draws,
            cautions=self._failures(),
            bias=self._bias_table(),
        )

    def _summary(self) -> Summary:
        kind = "BCa" if self.method == "bca" else "Percentile"
        notes = [f"{kind} intervals from {counted(self.reps, 'draw')} of the {self._units}, with seed {self.seed}."]
        notes += self._failures()
        notes += decision_sentences(self._bias_table(), self.level)
        notes.append("A bootstrap gives no p-value; for one, use `permutation_test()`.")
        return self._estimates_summary(f"Bootstrap of {self._title}", None, notes)


class Bootstraps(ABC):
    """Gives a result its `bootstrap()`."""

    _library: str
    level: float

    @property
    @abstractmethod
    def n(self) -> int: ...

    @abstractmethod
    def _bootstrap_plan(self) -> BootstrapPlan: ...

    def bootstrap(
        self,
        reps: int = 10_000,
        *,
        seed: Any = None,
        level: float | None = None,
        method: Literal["percentile", "bca"] = "percentile",
    ) -> Bootstrap:
        """Standard errors and intervals from refitting `reps` resamples. Without a seed, the one drawn is recorded."""
        kind = str(method).lower()
        check_choice("method", kind, ("percentile", "bca"))
        reps = check_reps(reps)
        seed = check_seed(seed)
        level = self.level if level is None else check_level(level)
        if self.n < 2 or getattr(self, "df", math.inf) < 1:
            raise DataError("A bootstrap needs more rows than terms, or every draw that can be fitted is the same.")
        plan = self._bootstrap_plan()
        if plan.is_exact:
            raise DataError("The fit is exact but for rounding, so there is no scatter for a bootstrap to measure.")
        estimates = read_only(np.array(plan.estimates, float))

        def run(outputs: Callable[[_core.Bootstrap, int, int], Floats], total: int, label: str) -> Floats:
            """A row is NaN throughout if any estimate that the fit has is lost."""
            values = collect(
                lambda first, count: plan.combine(*(outputs(s, first, count) for s in plan.samplers)), total, label
            )
            if not np.isfinite(values).all():
                values[~(np.isfinite(values) | np.isnan(estimates)).all(axis=1)] = np.nan
            return values

        draws = run(lambda sampler, first, count: sampler.draw(seed, first, count), reps, "bootstrap")
        failed = np.isnan(draws).all(axis=1)
        if np.count_nonzero(failed) > MOST_FAILED * reps:
            raise DataError(
                f"{failed.sum():,} of {reps:,} bootstrap draws could not be fitted, too many for an interval to "
                f"mean anything. "
                "Draws fail when they lose a rare level, leave a column constant or separate the outcomes. "
                "Merge rare levels, or for a logistic fit pass `firth=True`."
            )
        skews = None
        if kind == "bca":
            weights = np.array(plan.samplers[0].jackknife_weights())
            skews = acceleration(run(_core.Bootstrap.jackknife, len(weights), "jackknife"), weights)
        draws = read_only(draws[~failed] if failed.any() else draws)
        return Bootstrap(
            self._library,
            level,
            kind,
            reps,
            seed,
            self.n,
            plan.title,
            plan.units,
            tuple(plan.terms),
            estimates,
            draws,
            skews,
            plan.decisions,
        )
