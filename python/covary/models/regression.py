"""What linear and logistic fits share."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from covary import _core
from covary.inference.estimates import Columns, wald_table
from covary.inputs.kinds import Floats
from covary.inputs.options import check_level
from covary.inputs.problems import prediction_rows
from covary.inputs.specification import Rows
from covary.models.result import Result, lazy


def read_only(values: Floats) -> Floats:
    values.setflags(write=False)
    return values


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Result):
    _state: _core.LeastSquaresFit | _core.LogisticFit

    _fitted_output: ClassVar[str]
    _residual_output: ClassVar[str]
    _extra_parameters: ClassVar[int]  # counted by AIC and BIC beside the coefficients

    @property
    def formula(self) -> str:
        return self._specification.description

    @property
    def terms(self) -> list[str]:
        return list(self._specification.terms)

    @property
    def n(self) -> int:
        return self._state.rows.used

    @property
    def n_dropped(self) -> int:
        return self._state.rows.dropped

    @lazy
    def rank(self) -> int:
        """The number of terms that are not aliased."""
        return len(self._state.model.kept)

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
    def log_likelihood(self) -> float: ...

    @property
    def aic(self) -> float:
        return 2 * (self.rank + self._extra_parameters) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n) * (self.rank + self._extra_parameters) - 2 * self.log_likelihood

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
        return self._state.covariance()

    @lazy
    def fitted(self) -> Floats:
        """A value per input row, NaN where the row was dropped."""
        return self._per_row(self._fitted_output)

    @lazy
    def residuals(self) -> Floats:
        """The response less `fitted`, unweighted."""
        return self._per_row(self._residual_output)

    def predict(self, new: Any) -> Floats:
        """A value per row of `new`, on the scale of `fitted`; NaN where a predictor is missing."""
        return self._evaluate(prediction_rows(self._specification, new)[0], self._fitted_output)

    def _per_row(self, output: str) -> Floats:
        rows = self._fitted_rows()
        return read_only(self._state.model.evaluate(rows.design, rows.source, output, self._state.rows))

    def _evaluate(self, rows: Rows, output: str) -> Floats:
        return self._state.model.evaluate(rows.design, rows.source, output, None)

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_level(level)

    def _tabulate(self) -> Columns:
        return wald_table(self.coef, self.std_error, self.df, self.level)

    def _data_notes(self) -> list[str]:
        notes = super()._data_notes()
        if aliased := [term for term, value in zip(self.terms, self.coef, strict=True) if np.isnan(value)]:
            notes.append(f"Aliased, as constant or a combination of earlier terms in these rows: {', '.join(aliased)}.")
        return notes
