"""What linear and logistic fits share."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.display.frames import frame
from covary.display.numbers import number
from covary.errors import DataError
from covary.family import Family, family_of
from covary.fitting.new_rows import NewRows, prediction_rows
from covary.fitting.regressions import rows_without
from covary.fitting.rows import Rows
from covary.inference.anova import with_reasons
from covary.inference.correlation import t_statistic
from covary.inference.covariance import CovarianceType, require_weight_kind
from covary.inference.distributions import ratio
from covary.inference.estimates import Columns, coefficient_table
from covary.inference.figures import aic, bic
from covary.inference.influence import influence_table, is_exact
from covary.lazy import lazy
from covary.models.bootstrap import BootstrapPlan, Bootstraps
from covary.models.checks import Checks, Subject, run_checks
from covary.models.permutation import PermutationPlan, Permutes
from covary.models.result import ModelResult, read_only
from covary.options import check_level, suggestion
from covary.present.views import RegressionView

Fit = TypeVar("Fit", bound="Regression")
NESTED = "a level that lies within one cluster has no other to vary against"


@dataclass(frozen=True, eq=False, repr=False)
class Regression(ModelResult, Bootstraps, Permutes):
    _state: _core.LeastSquaresFit | _core.LogisticFit
    _covariance: CovarianceType

    @property
    def formula(self) -> str:
        return self._specification.description

    @property
    def terms(self) -> list[str]:
        return list(self._specification.terms)

    @property
    def n(self) -> int:
        return int(self._state.model.cases)

    @property
    def _rows_used(self) -> int:
        return self._state.rows.used

    @property
    def weight_kind(self) -> str | None:
        """As it was given."""
        return self._specification.weight_kind

    @property
    def n_dropped(self) -> int:
        return self._state.rows.dropped

    @lazy
    def rank(self) -> int:
        """The number of terms that are not aliased."""
        return self._state.model.rank()

    @property
    def df_model(self) -> int:
        return self.rank - self._specification.intercept

    @property
    def df_residual(self) -> int:
        return self.n - self.rank

    @property
    @abstractmethod
    def df(self) -> float:
        """Degrees of freedom of the tests and intervals."""

    @property
    @abstractmethod
    def deviance(self) -> float: ...

    @property
    @abstractmethod
    def log_likelihood(self) -> float: ...

    @property
    def _parameters(self) -> int:
        return self.rank + 1 if self._family.estimates_dispersion else self.rank

    @property
    def aic(self) -> float:
        return float(aic(self.log_likelihood, self._parameters))

    @property
    def bic(self) -> float:
        return float(bic(self.log_likelihood, self._parameters, self.n))

    @lazy
    def coef(self) -> Floats:
        """A coefficient per term, NaN where it is aliased."""
        return self._state.estimates()

    @lazy
    def std_error(self) -> Floats:
        return self._state.standard_errors()

    @lazy
    def cov(self) -> Floats:
        """The covariance matrix of `coef`."""
        return self._dense._state.covariance()

    @lazy
    def fitted(self) -> Floats:
        """A value per input row, NaN where the row was dropped."""
        return self._per_row("mean")

    @lazy
    def residuals(self) -> Floats:
        """The response less `fitted`, unweighted."""
        return self._per_row("residual")

    def predict(self, new: Any) -> Floats:
        """A value per row of `new`, on the scale of `fitted`; NaN where a predictor is missing."""
        return self._evaluate(prediction_rows(self._specification, new), "mean")

    @abstractmethod
    def predict_interval(self, new: Any, *, kind: Any = "confidence", level: float | None = None) -> Any: ...

    @property
    def se(self) -> str:
        """The kind of standard error."""
        return self._covariance.kind

    def influence(self) -> Any:
        """A frame with a row per case used: `row` (its input position), `leverage`, `std_residual`,
        `student_residual`, `cooks_distance`, `dffits` and `dfbetas_<term>`. If any is undefined, `note` says why."""
        state = self._for_diagnosis._state
        return frame(influence_table(state, self._specification, self._fitted_rows()), self._library)

    def without(self: Fit, rows: Any) -> Fit:
        """The same model, fitted without the rows at these input positions."""
        return self._refit(rows_without(self._fitted_rows(), rows, self._per_row("weight")))

    def check(self, reference_range: Any = None) -> Checks:
        """Tests of the model's assumptions, and cautions in plain sentences.

        `reference_range` is the (low, high) range of the predictor that you mean to draw conclusions about, or a
        dict of such ranges by column.
        """
        return run_checks(self._for_diagnosis._subject(), reference_range)

    @property
    def _has_nested_terms(self) -> bool:
        """Whether some are fitted within one cluster each, so that cluster errors say nothing of them."""
        return bool(self._state.model.nested) or self._state.model.are_levels_nested

    @property
    def _for_diagnosis(self) -> "Regression":
        """The fit whose residuals and influence are measured."""
        return self

    @property
    def _family(self) -> Family:
        return family_of(self._state.model)

    @property
    def _dense(self) -> "Regression":
        """The same fit with a model column for every term."""
        return self

    def _unchanged_rows(self) -> Rows:
        if not self._fitted_rows().is_streamed:
            self._per_row("weight")
        return self._fitted_rows()

    def _bootstrap_plan(self) -> BootstrapPlan:
        if self.se == "HAC":
            raise DataError(
                "A bootstrap of rows assumes that they are independent, which HAC errors deny. Use the fit's own "
                "intervals."
            )
        if self._has_nested_terms:
            raise DataError(
                "A bootstrap draws whole clusters, and this model has terms that lie within one cluster each, which "
                "every draw would lose some of. Use the fit's own intervals, or bootstrap a model without those terms."
            )
        rows = self._dense._unchanged_rows()
        model = self._dense._state.model
        is_kept = ~np.isnan(self.coef)
        if not self._family.estimates_dispersion and self.se != "cluster":
            require_weight_kind(rows, "What a bootstrap draws depends")
        sampler = _core.bootstrap_regression(model, rows.design, rows.source, getattr(self, "firth", False))

        def combine(outputs: Floats) -> Floats:
            if self.rank == len(is_kept):
                return outputs[:, : self.rank]
            draws = np.full((len(outputs), len(is_kept)), np.nan)
            draws[:, is_kept] = outputs[:, : self.rank]
            return draws

        units = "clusters" if self.se == "cluster" else "cases" if self.weight_kind == "frequency" else "rows"
        return BootstrapPlan(
            self.formula, self.terms, self.coef, [sampler], combine, units, is_exact=is_exact(self._state)
        )

    def _permutation_plan(self, term: str | None) -> PermutationPlan:
        if self.se in ("cluster", "HAC"):
            raise DataError(
                f"A permutation test needs rows that are exchangeable, which {self.se} errors deny. Use the fit's "
                "own tests."
            )
        model = self._dense._state.model
        tested = self._dense._columns_of(term)
        is_score_test = not self._family.is_least_squares
        if is_score_test and len(tested) < self.df_model:
            raise DataError(
                f"Outcomes are not exchangeable once other terms affect them, so `{term}` cannot be tested beside "
                "those. Test the whole model, or use `anova()`.",
                option="term",
            )
        if self.df_residual == 0 and not is_score_test:
            raise DataError("A permutation test needs more rows than the model has terms.")
        if is_exact(self._state):
            raise DataError("The fit is exact but for rounding, so there is no scatter to test against.")
        rows = self._dense._unchanged_rows()
        sampler = _core.permute_regression(model, rows.design, rows.source, tested)
        count = len(tested)
        is_signed = count == 1

        def rescale(r: Floats) -> Floats:
            if is_score_test:
                z = r * math.sqrt(sampler.rows())
                return z if is_signed else z**2
            t = np.asarray(t_statistic(r, self.df_residual))
            return t if is_signed else t**2 / count

        if is_signed:
            place = tested[0] if model.has_intercept else tested[0] - 1
            name = self.terms[place]
            estimate = self.coef[place]
            statistic = "score z" if is_score_test else "t"
        else:
            name = term or "model"
            estimate = math.nan
            statistic = "score chi-squared" if is_score_test else "F"
        note = "Residuals of the model without it were shuffled (Freedman-Lane)." if count < self.df_model else ""
        return PermutationPlan(self.formula, name, estimate, sampler, statistic, rescale, is_signed, note)

    def _columns_of(self, term: str | None) -> list[int]:
        """The model columns, not aliased, of a coefficient, of a formula term or of all predictors."""
        specification = self._specification
        columns = {name: [j] for j, name in enumerate(self.terms[specification.intercept :], 1)}
        columns |= {
            term.name: list(places)
            for term, places in zip(specification.formula_terms, specification.model_columns(), strict=True)
        }
        if term is not None and term not in columns:
            raise DataError(
                f"`{term}` is not a predictor of this model. {suggestion(term, columns, 'predictors')}", option="term"
            )
        if not (tested := [j for j in self._state.model.kept if j > 0 and (term is None or j in columns[term])]):
            raise DataError(
                "The model has no predictor to test."
                if term is None
                else f"`{term}` is aliased, so it cannot be tested."
            )
        return tested

    def _subject(self) -> Subject:
        state = self._state
        rows = self._fitted_rows()
        return Subject(state, self._specification, rows, self._library, self._covariance.kind, self._effect_of_row)

    def _effect_of_row(self, row: int) -> str:
        try:
            other = self.without([row])
        except DataError as error:
            return f"without it the model cannot be fitted ({str(error).partition('. ')[0].rstrip('.')})"
        after = dict(zip(other.terms, other.coef, strict=True))
        first = min(self._specification.intercept, len(self.terms) - 1)
        moves = {
            term: abs(ratio(after.get(term, np.nan) - value, error))
            for term, value, error in list(zip(self.terms, self.coef, self.std_error, strict=True))[first:]
            if not np.isnan(value)
        }
        term = max(moves, key=lambda name: np.nan_to_num(moves[name], nan=np.inf), default=self.terms[0])
        if np.isnan(after.get(term, np.nan)):
            return f"without it `{term}` cannot be estimated at all"
        return (
            f"without it the coefficient of `{term}` is {number(after[term])} instead of {number(self[term].estimate)}"
        )

    @abstractmethod
    def _refit(self: Fit, rows: Rows) -> Fit: ...

    @abstractmethod
    def anova(self, type: Literal[1, 2] = 2) -> Any: ...

    def _anova_frame(self, **tests: Any) -> Any:
        """The columns of the tests, between each term's name and the whole model's figures."""
        terms = [term.name for term in self._specification.formula_terms]
        model = {"df_residual": np.full(len(terms), self.df_residual), "deviance": np.full(len(terms), self.deviance)}
        return frame(with_reasons({"term": terms} | tests | model, self._reasons_for_no_test()), self._library)

    def _reasons_for_no_test(self) -> list[str]:
        """What the reason would be for each formula term."""
        if self.df_residual == 0 or is_exact(self._state):
            return ["there is no residual variance"] * len(self._specification.formula_terms)
        nested = set(self._dense._state.model.nested)
        columns = self._specification.model_columns()
        return [NESTED if nested.intersection(term) else self._covariance.singular_reason for term in columns]

    def _per_row(self, output: str) -> Floats:
        rows = self._fitted_rows()
        return read_only(self._state.model.evaluate(rows.design, rows.source, output, self._state.rows))

    def _evaluate(self, rows: NewRows, output: str) -> Floats:
        return self._state.model.evaluate(rows.design, rows.source, output, None)

    def _link_errors(self, rows: NewRows) -> Floats:
        errors = self._evaluate(rows, "link_error")
        return errors * np.nan if self._has_nested_terms else errors

    def _prediction_notes(self, count: int) -> dict[str, Any]:
        """A `note` column, if the predictions have no limits."""
        return {"note": [f"no limits: {NESTED}"] * count} if self._has_nested_terms else {}

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_level(level)

    def _tabulate(self) -> Columns:
        return coefficient_table(self.coef, self.std_error, self.df, self.level)

    def _view(self) -> RegressionView:
        return RegressionView(
            **vars(super()._view()),
            family=self._family,
            se=self.se,
            df=self.df,
            df_model=self.df_model,
            df_residual=self.df_residual,
            positions=[run for _, run in self._runs()],
            untested=self._untested(),
            covariance_notes=self._covariance.notes(self._specification),
            model=self,
            data=lambda: self._fitted_rows().data,
            per_row=self._per_row,
        )

    def _untested(self) -> list[tuple[list[str], str]]:
        """The estimates that robust errors leave without a test, with each reason."""
        if self.se == "classical" or is_exact(self._state):
            return []
        reasons = [
            (self.std_error == 0, "the robust variance is 0 but for rounding"),
            (np.isnan(self.std_error) & ~np.isnan(self.coef), NESTED),
        ]
        terms = self._specification.terms
        return [([terms[k] for k in np.flatnonzero(where)], reason) for where, reason in reasons if where.any()]

    def _undefined_notes(self) -> list[str]:
        return [f"No test for {_listed(terms, 5)}: {reason}." for terms, reason in self._untested()]

    def _data_notes(self) -> list[str]:
        notes = self._covariance.notes(self._specification) + super()._data_notes()
        if self._specification.absorbed and self.se != "classical" and not self._state.model.are_levels_nested:
            notes.append("A level's robust error rests on its own rows, so it is too small where those are few.")
        if aliased := [self._specification.terms[place] for place in np.flatnonzero(np.isnan(self.coef))]:
            notes.append(f"Aliased, as constant or a combination of other terms in these rows: {_listed(aliased, 50)}.")
        return notes


def _listed(terms: list[str], most: int) -> str:
    return ", ".join(terms[:most]) + (f" and {len(terms) - most:,} more" if len(terms) > most else "")
