"""A model as it was asked for, by the names of its columns."""

from typing import Any, NamedTuple

from covary.data.base import Data
from covary.data.kinds import Factor
from covary.family import GAUSSIAN, Family
from covary.formula.expressions import Expression, Variable
from covary.formula.lowering import learn_constants
from covary.formula.parsing import Formula
from covary.formula.transforms import Constants


class Request(NamedTuple):
    formula: Formula
    family: Family = GAUSSIAN
    event: Any = None  # the outcome that counts as one, if the family has events and the user chose it
    weights: str | None = None
    weight_kind: str | None = None
    cluster: str | None = None
    by: tuple[str, ...] = ()
    exclusions: tuple[str, ...] = ()  # columns that are missing in the rows to leave out
    excluded: int = 0  # how many rows those leave out
    absorbs: bool = False  # whether a factor with many levels may go without indicators
    is_one_group: bool = False  # of several, so it need not have the level that the formula names as a baseline
    constants: tuple[tuple[Expression, Constants], ...] = ()  # of the formula's functions, once they are learned

    def columns(self) -> list[str]:
        """All that a row must have."""
        roles = [name for name in (self.cluster, self.weights) if name is not None]
        return list(dict.fromkeys([*self.formula.columns, *self.exclusions, *roles, *self.by]))

    def factors(self, data: Data) -> list[Variable]:
        """The formula's variables that are categorical in this data."""
        return [
            variable
            for variable in self.formula.variables_in_use
            if (operation := variable.expression.operation) == "C"
            or (operation == "input" and isinstance(data.column(variable.expression.text), Factor))
        ]

    def with_constants(self, data: Data) -> "Request":
        """Learns them from all the rows, unless that is done. The request can then be fitted to any part of those."""
        if self.constants or not self.formula.learning_variables:
            return self
        return self._replace(constants=tuple(learn_constants(self.formula.learning_variables, data).items()))
