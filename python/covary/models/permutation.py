"""`permutation_test()`, and its result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.display.numbers import counted, number, p_value
from covary.display.tables import Grid, Summary
from covary.errors import DataError
from covary.inference.distributions import ALTERNATIVES
from covary.inference.estimates import COLUMN_NAMES, Columns
from covary.inference.resampling import check_reps, check_seed, collect, count_as_extreme, orderings
from covary.models.result import Result, read_only
from covary.options import check_choice
from covary.present.views import PermutationView


class PermutationPlan(NamedTuple):
    title: str
    term: str
    estimate: float
    sampler: _core.Permutations
    statistic: str  # its name
    rescale: Callable[[Floats], Floats] = np.asarray  # from the core's correlation to that statistic
    is_signed: bool = True
    note: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Result):
    """The result of `permutation_test()`."""

    _library: str
    level: float
    term: str
    estimate: float
    statistic: float
    p_value: float
    alternative: str
    exact: bool
    seed: int
    n: int
    draws: Floats  # the statistic under each ordering
    _title: str
    _statistic_name: str
    _note: str

    _figure_names = (
        "term",
        "estimate",
        "statistic",
        "p_value",
        "monte_carlo_error",
        "alternative",
        "exact",
        "reps",
        "seed",
        "n",
    )

    @property
    def terms(self) -> list[str]:
        return [self.term]

    @property
    def reps(self) -> int:
        return len(self.draws)

    @property
    def monte_carlo_error(self) -> float:
        """The standard error of `p_value`; 0 when every ordering was counted."""
        return 0.0 if self.exact else math.sqrt(self.p_value * (1 - self.p_value) / self.reps)

    def _tabulate(self) -> Columns:
        return {name: np.array([getattr(self, name, np.nan)]) for name in COLUMN_NAMES}

    def _view(self) -> PermutationView:
        return PermutationView(
            summary=self._summary,
            subject=self._title,
            level=self.level,
            term=self.term,
            statistic_name=self._statistic_name,
            statistic=self.statistic,
            p_value=self.p_value,
            monte_carlo_error=self.monte_carlo_error,
            alternative=self.alternative,
            exact=self.exact,
            n=self.n,
            seed=self.seed,
            draws=self.draws,
            note=self._note,
        )

    def _summary(self) -> Summary:
        basis = f"Exact, from all {counted(self.reps, 'ordering')}."
        if not self.exact:
            basis = f"From {counted(self.reps, 'random ordering')} with seed {self.seed}; "
            basis += f"the Monte Carlo error of p is {number(self.monte_carlo_error, 2)}."
        table = Grid(self.terms, {self._statistic_name: [number(self.statistic)], "p": [p_value(self.p_value)]})
        notes = [
            basis,
            f"The alternative is {self.alternative}. {self._note}",
            "A permutation test gives no interval; for one, use `bootstrap()`.",
        ]
        return Summary(f"Permutation test of {self._title}", [table], notes)


class Permutes(ABC):
    """Gives a result its `permutation_test()`."""

    _library: str
    level: float

    @abstractmethod
    def _permutation_plan(self, term: str | None) -> PermutationPlan: ...

    def permutation_test(
        self,
        reps: int = 10_000,
        *,
        seed: Any = None,
        alternative: Literal["two-sided", "less", "greater"] | None = None,
        term: str | None = None,
    ) -> PermutationTest:
        """Tests for no relation by shuffling: of the whole model, or of one `term`. It is exact when there are at most
        `reps` orderings. The alternative is two-sided, or that of the correlation being tested."""
        side = getattr(self, "alternative", "two-sided") if alternative is None else alternative
        check_choice("alternative", side, ALTERNATIVES)
        reps = check_reps(reps)
        seed = check_seed(seed)
        plan = self._permutation_plan(term)
        if side != "two-sided" and not plan.is_signed:
            raise DataError(
                "A test of several coefficients at once has no direction. Name one with `term=`, or test two-sided."
            )
        sampler = plan.sampler
        observed = plan.sampler.observed()
        every = orderings(sampler.rows(), reps)
        draws = collect(partial(sampler.draw, None if every else seed), every or reps, "permutation")[:, 0]
        extreme = count_as_extreme(draws, observed, side)
        p = extreme / every if every else (extreme + 1) / (reps + 1)
        statistic = float(plan.rescale(np.array(observed)))
        draws = read_only(plan.rescale(draws))
        figures = plan.term, float(plan.estimate), statistic, p, side, bool(every), seed, sampler.rows(), draws
        return PermutationTest(self._library, self.level, *figures, plan.title, plan.statistic, plan.note)


def require_term(term: str | None, only: str) -> None:
    if term not in (None, only):
        raise DataError(f"The only term that can be tested here is `{only}`, not `{term}`.", option="term")
