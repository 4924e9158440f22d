"""Tests, intervals and figures for every group at once, from the core's row of numbers for each."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.inference.correlation import Coefficients
from covary.inference.distributions import f_p_value
from covary.inference.estimates import Columns, coefficient_table
from covary.inference.figures import LinearSums, aic, bic, logistic_log_likelihood, mcfadden_r_squared, with_odds
from covary.inference.lines import LineInference

NAMES = {
    "ols": _core.LINEAR_FIGURES,
    "partial correlation": _core.LINEAR_FIGURES,
    "logit": _core.LOGISTIC_FIGURES,
    "correlation": _core.CORRELATION_FIGURES,
    "line": _core.LINE_FIGURES,
}


class GroupSums(NamedTuple):
    """A row of `values` per group: its named figures, then for a regression blocks of one figure per term."""

    kind: str  # a key of NAMES
    names: tuple[str, ...]
    values: Floats
    terms: int
    has_intercept: bool = True
    method: str = ""  # of a correlation or line; for a regression, the kind of standard error
    alternative: str = "two-sided"
    interval: str = "wald"
    is_firth: bool = False

    def figure(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)]

    def cases(self) -> Floats:
        """The rows used, or the sum of their frequencies. A group that has no fit counts its rows."""
        rows = self.figure("n")
        return np.fmax(self.figure("cases"), rows) if "cases" in self.names else rows

    def block(self, number: int) -> Floats:
        first = len(self.names) + number * self.terms
        return self.values[:, first : first + self.terms]

    def df(self) -> Any:
        if self.kind == "logit":
            return math.inf
        return self.figure("clusters") - 1 if self.method == "cluster" else self.cases() - self.figure("rank")

    def estimates(self, level: float) -> Columns:
        """Each column has a row per group and an entry per term."""
        if self.kind == "line":
            lines: Columns = self._line().table(level)
            return lines
        if self.kind.endswith("correlation"):
            table = self._coefficients().table(self.alternative, level)
            return {name: values[:, None] for name, values in table.items()}
        df = self.df() if self.kind == "logit" else self.df()[:, None]
        table = coefficient_table(np.array(self.block(0)), np.array(self.block(1)), df, level)
        if self.kind == "ols":
            return table
        return with_odds(table, [self.block(k) for k in (2, 3, 4)], self.interval == "profile")

    def figures(self) -> Columns:
        """The figures of each group's whole fit, under the names that a single fit gives them."""
        n = self.cases()
        if self.kind.endswith("correlation"):
            return {}
        if self.kind == "line":
            df = np.where(np.isnan(self.figure("slope")), np.nan, self._line().df)
            return {
                "df": df,
                "slope": self.figure("slope"),
                "intercept": self.figure("intercept"),
                "r_squared": self.figure("correlation") ** 2,
            }
        rank = self.figure("rank")
        figures = {"df_model": rank - self.has_intercept, "df_residual": n - rank}
        if self.kind == "logit":
            deviance = self.figure("deviance")
            null = self.figure("null_deviance")
            likelihood = logistic_log_likelihood(deviance, self.figure("penalty"))
            parameters = rank
            figures |= {
                "deviance": deviance,
                "null_deviance": null,
                "mcfadden_r_squared": mcfadden_r_squared(deviance, null),
            }
        else:
            sums = LinearSums(
                n=n,
                rank=rank,
                has_intercept=self.has_intercept,
                explained=self.figure("explained"),
                residual=self.figure("residual"),
                residual_norm=self.figure("residual_norm"),
                log_weights=self.figure("log_weights"),
            )
            figures = {"df": self.df()} | figures
            figures |= {name: getattr(sums, name)() for name in ("r_squared", "adj_r_squared", "sigma", "deviance")}
            likelihood = sums.log_likelihood()
            parameters = rank + 1  # the variance counts too
            if self.method == "classical":
                f = sums.f_statistic()
                figures |= {"f_statistic": f, "f_p_value": f_p_value(f, figures["df_model"], figures["df"])}
        return figures | {
            "log_likelihood": likelihood,
            "aic": aic(likelihood, parameters),
            "bic": bic(likelihood, parameters, n),
        }

    def _coefficients(self) -> Coefficients:
        n = self.figure("n")
        blocks = 0 if self.kind == "correlation" else 2
        last = self.values[:, len(self.names) + blocks * self.terms :]  # only a rank correlation has figures here
        least_p = last.T if last.size else (0.0, 0.0, 0.0)
        if self.kind == "correlation":
            estimate = self.figure("estimate")
            return Coefficients(
                method=self.method,
                estimate=estimate,
                n=n,
                df=np.where(np.isnan(estimate), np.nan, n - 2),
                score=self.figure("score"),
                has_ties=self.figure("has_ties") != 0,
                least_p=least_p,
            )
        return Coefficients(
            self.method, self.figure("partial_correlation"), n, n - self.figure("rank"), least_p=least_p
        )

    def _line(self) -> LineInference:
        fits: Any = SimpleNamespace(**{name: self.figure(name) for name in self.names})
        fits.moments = SimpleNamespace(n=np.where(np.isnan(fits.slope), np.nan, fits.n))
        return LineInference(fits, self.method, self.has_intercept)
