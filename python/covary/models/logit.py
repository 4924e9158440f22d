"""Logistic regression."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, cast

import numpy as np

from covary import _core
from covary._core import DataError
from covary.display.frames import frame
from covary.display.numbers import counted
from covary.inference.distributions import t_quantile
from covary.inference.estimates import Columns, OddsEstimate
from covary.inputs.coding import Binary
from covary.inputs.kinds import Floats
from covary.inputs.options import check_choice, check_flag, check_level, refuses_missing, suggestion
from covary.inputs.problems import prediction_rows, regression_problem
from covary.models.regression import Regression


@dataclass(frozen=True, eq=False, repr=False)
class LogisticFit(Regression):
    """The result of `logit`. Coefficients are log odds; `fitted` and `predict` are probabilities of `event`."""

    _state: _core.LogisticFit

    _estimate_type = OddsEstimate
    _fitted_output = "probability"
    _residual_output = "probability_residual"
    _extra_parameters = 0
    _figure_names = (
        *("event", "n", "n_dropped", "df_model", "df_residual", "deviance", "null_deviance"),
        *("log_likelihood", "aic", "bic"),
    )

    def __getitem__(self, term: str) -> OddsEstimate:
        return cast(OddsEstimate, super().__getitem__(term))

    @property
    def event(self) -> Any:
        """The outcome whose probability is modelled."""
        return self._specification.event

    @property
    def df(self) -> float:
        """Infinite: tests and intervals use the normal distribution."""
        return math.inf

    @property
    def deviance(self) -> float:
        return self._state.deviance

    @property
    def null_deviance(self) -> float:
        """Of the intercept alone, or of p = 1/2 when there is no intercept."""
        return self._state.null_deviance

    @property
    def log_likelihood(self) -> float:
        return -self.deviance / 2

    def odds_ratios(self, per: Mapping[str, float] | None = None) -> Any:
        """A frame of each term's `odds_ratio` with its interval, for an increase of 1 or of `per[term]`."""
        units = np.ones(len(self.terms))
        for term, unit in (per or {}).items():
            if term not in self._positions:
                raise DataError(f"`per` names `{term}`, which is not a term. {suggestion(term, self.terms, 'terms')}")
            if not isinstance(unit, Real) or not math.isfinite(unit) or unit == 0:
                raise DataError(f"The unit for `{term}` must be a finite number other than 0, not {unit!r}.")
            units[self._positions[term]] = unit
        ratios, one_end, other_end = (_exp(self._table[name] * units) for name in ("estimate", "conf_low", "conf_high"))
        limits = {"conf_low": np.minimum(one_end, other_end), "conf_high": np.maximum(one_end, other_end)}
        columns = {"term": self.terms, "per": units, "odds_ratio": ratios, **limits}
        return frame(columns | {"p_value": self._table["p_value"].copy()}, self._library)

    def predict_interval(
        self, new: Any, *, kind: Literal["confidence"] = "confidence", level: float | None = None
    ) -> Any:
        """A frame of each new row's probability (`estimate`) with `std_error`, `conf_low` and `conf_high`, and the
        `link` and `link_std_error` that the limits come from."""
        from scipy.special import expit

        check_choice("kind", kind, ("confidence",))
        quantile = t_quantile(self._level(level), self.df)
        rows, library = prediction_rows(self._specification, new)
        link, error = self._evaluate(rows, "link"), self._evaluate(rows, "link_error")
        estimate = expit(link)
        columns = {
            "estimate": estimate,
            "std_error": estimate * expit(-link) * error,
            "conf_low": expit(link - quantile * error),
            "conf_high": expit(link + quantile * error),
            "link": link,
            "link_std_error": error,
        }
        return frame(columns, library or self._library)

    def _tabulate(self) -> Columns:
        return super()._tabulate() | {"odds_ratio": _exp(self.coef)}

    def _describe(self) -> tuple[str, str, list[str]]:
        specification = self._specification
        codes = specification.steps[specification.response].left
        levels = next((item.levels for item in specification.inputs if item.step == codes), None) or ()
        others = ", ".join(str(level) for level in levels if level != self.event)
        notes = [
            f"Event: {specification.response_name} = {self.event}{f' (against {others})' if others else ''}, "
            f"in {self._state.events:,.10g} of {counted(self._state.trials, 'case')}.",
            f"Deviance {self.deviance:.1f} on {self.df_residual:,} df (null {self.null_deviance:.1f}), "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}.",
        ]
        return f"Logistic regression: {self.formula}", "z", notes


def _exp(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values)


def logit(
    formula: Any,
    data: Any = None,
    *,
    event: Any = None,
    weights: Any = None,
    intercept: bool = True,
    interval: Literal["wald"] = "wald",
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> LogisticFit:
    """Logistic regression, from a formula and a table or from X and y.

    The outcome is 0 and 1, booleans, or two labels, of which the last is the event unless `event` names one.
    `weights`, a column or its name, are frequencies. Separation is an error that names its terms.

    >>> fit = logit("ill ~ dose", {"dose": [1, 2, 3, 4, 5, 6], "ill": ["no", "no", "yes", "no", "yes", "yes"]})
    >>> fit.event, round(fit["dose"].odds_ratio, 2)
    ('yes', 3.37)
    """
    check_choice("interval", interval, ("wald",))
    level = check_level(level)
    specification, rows, library = regression_problem(
        formula, data, weights, check_flag("intercept", intercept), refuses_missing(missing), Binary(event)
    )
    return LogisticFit(specification, rows, library, level, _core.fit_logistic(rows.design, rows.source))
