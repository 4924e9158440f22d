"""The sums of a least-squares accumulator as they are stored, and what must hold of them before they take more rows."""

from dataclasses import replace
from typing import Any, NamedTuple

from covary import _core
from covary.data.codebook import Codebook
from covary.data.kinds import PLAIN
from covary.fitting.reduction import Reduction
from covary.formula.coding import Meaning, absorbable_factors
from covary.formula.levels import CompleteRows
from covary.formula.request import Request
from covary.storage import require


class SavedReduction(NamedTuple):
    types: tuple[tuple[str, str], ...]  # each column's name and kind
    levels: tuple[tuple[str, Any, Any], ...]  # each factor's name, its labels by code, and any declared order
    predictors: tuple[Meaning, ...]
    absorbed: str | None
    sums: _core.LeastSquares

    @classmethod
    def of(cls, reduction: Reduction[_core.LeastSquares]) -> "SavedReduction":
        levels = tuple((name, codebook.labels, codebook.declared) for name, codebook in reduction.levels.items())
        return cls(tuple(reduction.kinds.items()), levels, reduction.predictors, reduction.absorbed, reduction.state)

    def opened(self, request: Request) -> Reduction[_core.LeastSquares]:
        """Raises unless these can be the sums of the model in `request`."""
        levels = {name: _codebook(labels, declared) for name, labels, declared in self.levels}
        require(all(self.predictors))
        require(len(set(self.predictors)) == len(self.predictors) <= _core.MAX_PREDICTORS)
        reduction = Reduction(self.sums, dict(self.types), levels, self.predictors)
        table = reduction.empty_table()
        require(set(CompleteRows.of(request, table).factors) == set(levels))
        absorbable = absorbable_factors(request, table)
        for name, codebook in levels.items():
            if self.absorbed is None or name != absorbable[self.absorbed]:
                "".join(map(str, codebook.labels)).encode()  # each names a column, which takes no lone surrogate
        level_count = 0 if self.absorbed is None else len(levels[absorbable[self.absorbed]].labels)
        require(len(self.sums.axes) == len(self.predictors) + 2)
        require(self.sums.level_means.columns == level_count)
        _require_mergeable(self.sums)
        return replace(reduction, absorbable=absorbable, absorbed=self.absorbed)


def _codebook(labels: tuple[Any, ...], declared: tuple[Any, ...]) -> Codebook:
    require(labels)
    for listed in (labels, declared):
        require(PLAIN.issuperset(map(type, listed)))
        require(len(set(listed)) == len(listed))
    return Codebook(labels, declared)


def _require_mergeable(sums: _core.LeastSquares) -> None:
    level_weights = sums.level_means.array()[:1]
    require((level_weights > 0).all())
    # An accumulator has a column for every level, so the partner of an interaction is one earlier column.
    require(all(cofactor.partner < cofactor.column and cofactor.sign == 1 for cofactor in sums.cofactors))
    with_inner_origins = {column for column, axis in enumerate(sums.axes) if axis.inner_origin}
    require(with_inner_origins <= {cofactor.column for cofactor in sums.cofactors})
