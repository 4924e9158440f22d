"""Logistic regression."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, cast, overload

import numpy as np

from covary import _core
from covary.data.base import Data
from covary.display.frames import frame
from covary.display.numbers import counted, number
from covary.errors import DataError
from covary.family import BINOMIAL
from covary.fitting.empty_columns import naming_empty_columns
from covary.fitting.new_rows import prediction_rows
from covary.fitting.plans import model_rows
from covary.fitting.regressions import array_rows, regression_request
from covary.fitting.rows import Rows
from covary.formula.request import Request
from covary.formula.specification import Specification
from covary.inference.anova import WaldTests
from covary.inference.covariance import LOGISTIC_KINDS, CovarianceType, choose_covariance, require_weight_kind
from covary.inference.distributions import chi_squared_p_value, exp, t_quantile
from covary.inference.estimates import Columns, OddsEstimate
from covary.inference.figures import has_likelihood_ratios, logistic_log_likelihood, mcfadden_r_squared, with_odds
from covary.lazy import lazy
from covary.models.group_fitting import GroupMethod, fit_groups
from covary.models.grouped import GroupedFit
from covary.models.regression import Regression
from covary.options import check_choice, check_flag, check_level, check_weight_kind, refuses_missing, suggestion
from covary.present.views import LogisticView
from covary.sources.plan import ALL_ROWS, Needs

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, eq=False, repr=False)
class LogisticFit(Regression):
    """The result of `logit`. Coefficients are log odds; `fitted` and `predict` are probabilities of `event`."""

    _state: _core.LogisticFit
    interval: str
    _profile: tuple[list[float], list[float], list[float]] | None  # limits and likelihood ratios
    _stored_auc: float | None = None

    _estimate_type = OddsEstimate
    _figure_names = (
        *("event", "n", "n_dropped", "df_model", "df_residual", "deviance", "null_deviance"),
        *("log_likelihood", "aic", "bic", "mcfadden_r_squared"),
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
        """In a Firth fit this is the penalised one."""
        return float(logistic_log_likelihood(self.deviance, self._state.penalty))

    @property
    def firth(self) -> bool:
        return self._state.is_firth

    @property
    def mcfadden_r_squared(self) -> float:
        return float(mcfadden_r_squared(self.deviance, self.null_deviance))

    @lazy
    def auc(self) -> float:
        """The area under the ROC curve, on the fitted rows."""
        if self._stored_auc is not None:
            return self._stored_auc
        rows = self._fitted_rows()
        return _core.area_under_curve(self._state, rows.design, rows.source)

    def _auc_if_known(self) -> float | None:
        """The other figures need no rows, so they stay available when the data has changed. Nor do they read a long
        stream again for it, as ranking its rows takes memory for each."""
        if self._rows and self._rows.is_streamed and not self._rows.data.is_in_memory:
            return None
        try:
            return self.auc
        except DataError:
            return None

    def _figures(self) -> dict[str, Any]:
        auc = self._auc_if_known()
        return super()._figures() | {"auc": math.nan if auc is None else auc}

    def _for_storage(self) -> "LogisticFit":
        return replace(self, _stored_auc=vars(self).get("auc") or self._auc_if_known())

    def anova(self, type: Literal[1, 2] = 2) -> Any:
        """A frame with a row per term: `df`, the likelihood ratio chi-squared as `statistic`, `p_value`, and the
        model's `df_residual` and `deviance`. The types are as for `ols`.

        With robust errors or Firth's penalty a likelihood ratio does not apply, and the tests are Wald's.
        """
        tests = WaldTests(self._state.model)
        columns = tests.terms(self._specification, type)
        df = np.array([len(tested) for _, tested in columns], int)
        if self.se != "classical" or self.firth:
            statistic = df * np.array([tests.term_statistic(*pair, type) for pair in columns])
        else:
            rows = self._fitted_rows()

            @cache
            def deviance(kept: frozenset[int]) -> float:
                if len(kept) == self.rank:
                    return self.deviance
                return rows.run(_core.deviance_with, sorted(kept), before=(self._state,))

            rises = [
                deviance(frozenset(smaller)) - deviance(frozenset(smaller + tested)) for smaller, tested in columns
            ]
            statistic = np.where(df > 0, np.maximum(rises, 0), np.nan)
        return self._anova_frame(df=df, statistic=statistic, p_value=chi_squared_p_value(statistic, df))

    @property
    def _has_sampling_weights(self) -> bool:
        """Under HC errors, weights of no stated kind are taken as such."""
        is_implied = self.weight_kind is None and self._specification.weights >= 0 and self.se.startswith("HC")
        return is_implied or self.weight_kind == "sampling"

    @property
    def _rarer_cases(self) -> float:
        """How many cases have the rarer outcome. Sampling weights count as if their mean were 1."""
        events = self._state.events
        trials = self._state.trials
        rarer = min(events, trials - events)
        return round(rarer / trials * self.n) if self._has_sampling_weights else rarer

    @lazy
    def _for_diagnosis(self) -> "LogisticFit":
        """The scale of sampling weights must not bear on any check."""
        if self.weight_kind is not None or not self._has_sampling_weights:
            return self
        rows = self._unchanged_rows()
        return self._refit(model_rows(rows.request._replace(weight_kind="sampling"), rows.data))

    def _refit(self, rows: Rows) -> "LogisticFit":
        return _Method(self.level, self._covariance, self.interval, self.firth).fit(rows)

    def odds_ratios(self, per: Mapping[str, float] | None = None) -> Any:
        """A frame of each term's `odds_ratio` with its interval, for an increase of 1 or of `per[term]`."""
        if per is not None and not isinstance(per, Mapping):
            raise DataError(
                f"`per` must give a unit by term, such as {{{self.terms[-1]!r}: 100}}, not {per!r}.", option="per"
            )
        units = np.ones(len(self.terms))
        for term, unit in (per or {}).items():
            if term not in self._positions:
                raise DataError(
                    f"`per` names `{term}`, which is not a term. {suggestion(term, self.terms, 'terms')}", option="per"
                )
            if not isinstance(unit, Real) or not math.isfinite(unit) or unit == 0:
                raise DataError(
                    f"The unit for `{term}` must be a finite number other than 0, not {unit!r}.", option="per"
                )
            units[self._positions[term]] = unit
        ratios, one_end, other_end = (exp(self._table[name] * units) for name in ("estimate", "conf_low", "conf_high"))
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
        rows = prediction_rows(self._specification, new)
        link = self._evaluate(rows, "link")
        error = self._link_errors(rows)
        estimate = expit(link)
        # Each of the other columns is worked out in place.
        margin = quantile * error
        low = link - margin
        std_error = -link
        expit(std_error, out=std_error)
        std_error *= estimate
        std_error *= error
        columns = {
            "estimate": estimate,
            "std_error": std_error,
            "conf_low": expit(low, out=low),
            "conf_high": expit(np.add(link, margin, out=margin), out=margin),
            "link": link,
            "link_std_error": error,
        }
        return frame(columns | self._prediction_notes(len(estimate)), rows.library or self._library)

    def _tabulate(self) -> Columns:
        return with_odds(super()._tabulate(), self._profile, self.interval == "profile")

    def _view(self) -> LogisticView:
        return LogisticView(
            **vars(super()._view()),
            events=self._state.events,
            trials=self._state.trials,
            rarer_cases=self._rarer_cases,
            has_sampling_weights=self._has_sampling_weights,
            firth=self.firth,
            interval=self.interval,
            has_ratio_tests=self._has_ratio_tests,
            mcfadden_r_squared=self.mcfadden_r_squared,
            auc=self._auc_if_known,
        )

    def _describe(self) -> tuple[str, str, list[str]]:
        specification = self._specification
        codes = specification.steps[specification.response].left
        levels = next((item.levels for item in specification.inputs if item.step == codes), None) or ()
        others = ", ".join(str(level) for level in levels if level != self.event)
        notes = [
            f"Event: {specification.response_name} = {self.event}{f' (against {others})' if others else ''}, "
            f"in {self._events_in_words()}.",
            f"Deviance {self.deviance:.1f} on {self.df_residual:,} df (null {self.null_deviance:.1f}), "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}.",
        ]
        auc = self._auc_if_known()
        area = "is unknown, as the rows are not at hand" if auc is None else number(auc, 3)
        if auc is None and self._rows and self._rows.is_streamed:
            area = "takes another pass, so ask for `auc`"
        notes.append(f"McFadden's R-squared {number(self.mcfadden_r_squared, 3)}; area under the ROC curve {area}.")
        if self.interval == "profile":
            figures = "intervals and tests" if self._has_ratio_tests else "intervals"
            likelihood = "penalised likelihood" if self.firth else "likelihood"
            notes.append(f"The {figures} are from the profile of the {likelihood}.")
        name = "Firth's penalised logistic regression" if self.firth else "Logistic regression"
        return f"{name}: {self.formula}", "chi-squared" if self._has_ratio_tests else "z", notes

    def _events_in_words(self) -> str:
        events = self._state.events
        trials = self._state.trials
        if self._has_sampling_weights:
            return f"a weighted {100 * events / trials:.3g}% of {counted(self.n, 'case')}"
        return f"{events:,.10g} of {counted(trials, 'case')}"

    @property
    def _has_ratio_tests(self) -> bool:
        return has_likelihood_ratios(self._profile)


class _Method(NamedTuple):
    level: float
    covariance: CovarianceType
    interval: str
    firth: bool

    def fit(self, rows: Rows) -> LogisticFit:
        state = rows.run(_core.fit_firth if self.firth else _core.fit_logistic)
        covariance = self.covariance.apply(state, rows) if self.covariance.is_robust else self.covariance
        profile = None
        if self.interval == "profile":
            profile = rows.run(_core.profile_likelihood, t_quantile(self.level, math.inf), before=(state,))
        return LogisticFit(
            rows.specification, rows, rows.library, self.level, state, covariance, self.interval, profile
        )

    def check_weights(self, rows: Rows) -> None:
        """Once for all the rows that a call gave, and not again for a group or a refit."""
        if self.covariance.kind.startswith("HC"):
            require_weight_kind(rows, f"{self.covariance.kind} errors depend")

    def for_groups(self, request: Request) -> GroupMethod:
        quantile = t_quantile(self.level, math.inf) if self.interval == "profile" else 0

        def from_rows(groups: _core.GroupedRows, rows: Rows) -> Any:
            self.check_weights(rows)
            covariance = self.covariance.for_groups()
            return groups.logistic_regressions(rows.design, rows.source, covariance, self.firth, quantile)

        def alone(request: Request, table: Data, whole: Specification) -> LogisticFit:
            if whole.steps[whole.response].operation == "equals":  # the group might choose another event by itself
                request = request._replace(event=whole.event)
            return self.fit(model_rows(request, table))

        return GroupMethod(
            title=f"{'Penalised logistic' if self.firth else 'Logistic'} regression: {request.formula.text}",
            kind="logit",
            options={"method": self.covariance.kind, "interval": self.interval, "is_firth": self.firth},
            from_states=None,
            from_rows=from_rows,
            alone=alone,
        )


class _Options(TypedDict, total=False):
    event: Any
    weights: Any
    weight_kind: Literal["precision", "frequency", "sampling"] | None
    intercept: bool
    interval: Literal["wald", "profile"] | None
    firth: bool
    se: Literal["classical", "HC0", "HC1", "cluster"] | None
    cluster: Any
    level: float
    missing: Literal["drop", "raise"]


@overload
def logit(formula: Any, data: Any = None, *, by: None = None, **options: "Unpack[_Options]") -> LogisticFit: ...
@overload
def logit(formula: Any, data: Any = None, *, by: Any, **options: "Unpack[_Options]") -> GroupedFit: ...
def logit(
    formula: Any,
    data: Any = None,
    *,
    event: Any = None,
    weights: Any = None,
    weight_kind: Literal["precision", "frequency", "sampling"] | None = None,
    intercept: bool = True,
    interval: Literal["wald", "profile"] | None = None,
    firth: bool = False,
    se: Literal["classical", "HC0", "HC1", "cluster"] | None = None,
    cluster: Any = None,
    by: Any = None,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> LogisticFit | GroupedFit:
    """Logistic regression, from a formula and a table or from X and y.

    The outcome is 0 and 1, booleans, or two labels, of which the last is the event unless `event` names one.
    `weights`, a column or its name, are taken as R's `glm` takes them, unless `weight_kind` says that they are
    frequencies or sampling weights. Separation is an error that names its terms, unless `firth=True`.
    Intervals and tests are Wald's by default, and for a Firth fit those of the profile likelihood.
    The result is a `LogisticFit`; with `by`, a key or a list of keys, it is a `GroupedFit` of one per group.

    >>> fit = logit("ill ~ dose", {"dose": [1, 2, 3, 4, 5, 6], "ill": ["no", "no", "yes", "no", "yes", "yes"]})
    >>> fit.event, round(fit["dose"].odds_ratio, 2)
    ('yes', 3.37)
    """
    firth = check_flag("firth", firth)
    intercept = check_flag("intercept", intercept)
    interval = interval or ("profile" if firth else "wald")
    check_choice("interval", interval, ("wald", "profile"))
    check_weight_kind(weight_kind, weights is not None)
    covariance = choose_covariance(se, cluster, None, LOGISTIC_KINDS, weight_kind)
    if covariance.is_robust and (firth or interval == "profile"):
        cause = "Sampling weights take robust errors, which" if weight_kind == "sampling" else "Robust errors"
        raise DataError(f"{cause} do not trust the likelihood, so they cannot go with `firth` or a profile interval.")
    method = _Method(check_level(level), covariance, interval, firth)
    refuse_missing = refuses_missing(missing)
    if by is None and cluster is None and event is None:
        rows = array_rows(formula, data, weights, weight_kind, intercept, refuse_missing, BINOMIAL)
        if rows is not None:
            method.check_weights(rows)
            return method.fit(rows)
    request, found = regression_request(
        formula,
        data,
        Needs(second_pass_for="a logistic fit", sample=True) if by is None else ALL_ROWS,
        family=BINOMIAL,
        event=event,
        intercept=intercept,
        weights=weights,
        weight_kind=weight_kind,
        cluster=cluster,
        by=by,
    )
    if by is not None:
        return fit_groups(request, found, method.for_groups(request), refuse_missing, method.level)
    with naming_empty_columns(request, found):
        rows = model_rows(request, found, refuse_missing)
        found.draw_sample()
        method.check_weights(rows)
        return method.fit(rows)
