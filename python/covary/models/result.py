"""The shape that every result shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import wraps
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from numpy.typing import NDArray

from covary import storage
from covary._core import CHANGED_ROWS
from covary.display.frames import frame
from covary.display.numbers import counted
from covary.display.plain import plain, records
from covary.display.tables import FIRST_FEW, Summary, estimates_grid
from covary.errors import ChangedDataError, DataError
from covary.extras import require
from covary.fitting.rows import Rows
from covary.formula.specification import Specification
from covary.inference.estimates import Columns, Estimate
from covary.lazy import lazy
from covary.options import suggestion
from covary.present.views import ModelView, TermsView, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = TypeVar("Kind", bound=Any)
MOST_IN_RUN = 30  # a factor with more coefficients than this shows only its first few


def quickly_made(kind: Kind) -> Kind:
    """A frozen dataclass sets each field by a call, which is a seventh of a small fit. This sets them together."""
    names = tuple(field.name for field in fields(kind))
    by_name = kind.__init__

    @wraps(by_name)
    def make(self: Any, *values: Any, **named: Any) -> None:
        if named or len(values) != len(names):
            by_name(self, *values, **named)
        else:
            self.__dict__.update(zip(names, values))  # noqa: B905

    kind.__init__ = make
    return kind


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    values.setflags(write=False)
    return values


def require_unchanged(now: Any, then: Any) -> None:
    """For fits so quick that the check on their rows is to repeat them."""
    if now != then:
        raise ChangedDataError(CHANGED_ROWS)


class Stored:
    """A frozen dataclass that is saved without its rows, by its record in `covary.storage.schema`."""

    def to_bytes(self) -> bytes:
        """A versioned, checksummed form that `covary.from_bytes` opens on any platform. Pickles use it too."""
        return storage.to_bytes(self._for_storage())

    def _for_storage(self) -> Any:
        """The same result, with any figure worked out that will need the rows."""
        return self

    def _from_storage(self) -> Any:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.for_pickle(self._for_storage())

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self


class Shown(ABC):
    """Tables, sentences and pictures. The last two are made from the result's view, by `covary.present.reports` and
    `covary.present.plots`, which load on first use."""

    @abstractmethod
    def _view(self) -> View: ...

    @abstractmethod
    def _summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        from covary.display.markup import fragment

        return fragment(self._summary())

    def report(self) -> str:
        """Sentences for a paper, then a paragraph for each caution."""
        from covary.present.reports import report

        return report(self._view())

    def plot(
        self,
        panel: str | None = None,
        *,
        ax: Any = None,
        band: Literal["confidence", "prediction"] | None = "confidence",
    ) -> "Figure":
        """The picture that belongs to this result, as a matplotlib figure.

        `panel` names one part of it, or another view such as "coefficients". `ax` is where to draw: one Axes for each
        panel. `band` is that around a fitted line.
        """
        require("matplotlib", "plot")
        from covary.present.plots import plot

        return plot(self._view(), panel, ax, band)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Writes one self-contained page: the sentences, tables, plots, checks, method and version."""
        from covary.present.page import write_page

        write_page(self._view(), path)


def view_of(result: Shown) -> View:
    return result._view()


class Result(Stored, Shown):
    """Immutable. Tests and intervals are worked out when first asked for."""

    _library: str
    level: float

    _estimate_type: ClassVar[type[Estimate]] = Estimate
    _figure_names: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def terms(self) -> list[str]:
        """The names that index this result."""

    @abstractmethod
    def _tabulate(self) -> Columns: ...

    @lazy
    def _table(self) -> Columns:
        return self._tabulate()

    @lazy
    def _positions(self) -> dict[str, int]:
        return {term: row for row, term in enumerate(self.terms)}

    def __getitem__(self, term: str) -> Estimate:
        if term not in self._positions:
            raise KeyError(f"There is no term `{term}`. {suggestion(term, self.terms, 'terms')}")
        return self._estimate_at(self._positions[term], term)

    def _estimate_at(self, row: int, term: str = "") -> Estimate:
        """Needs no index of the terms, of which there may be a million."""
        return self._estimate_type(term, **{name: float(column[row]) for name, column in self._table.items()})

    def __iter__(self) -> Iterator[str]:
        return iter(self.terms)

    def tidy(self) -> Any:
        """A frame with a row per term."""
        return frame(
            {"term": self.terms} | {name: column.copy() for name, column in self._table.items()}, self._library
        )

    def glance(self) -> Any:
        """A frame with one row, of the model's figures."""
        return frame({name: [value] for name, value in self._figures().items()}, self._library)

    def to_dict(self) -> dict[str, Any]:
        """The figures, and under `terms` each estimate, as values that `json.dumps` takes."""
        terms = dict(zip(self.terms, records(plain(self._table)), strict=True))
        return dict(plain(self._figures()), level=self.level, terms=terms)

    def _figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._figure_names}

    def _runs(self) -> list[tuple[str, range]]:
        """The positions of terms that belong together, such as a factor's, under their shared name."""
        return []

    def _abridged(self) -> tuple[list[int], list[str]]:
        """The positions of the terms worth showing, and a note on each long run that was cut short."""
        shown: list[int] = []
        notes = []
        start = 0
        for name, run in self._runs():
            if len(run) > MOST_IN_RUN:
                shown += range(start, run.start + FIRST_FEW)
                notes.append(f"The first {FIRST_FEW} of the {len(run):,} terms of {name} are shown; `tidy()` has all.")
                start = run.stop
        return [*shown, *range(start, len(self._table["estimate"]))], notes

    def _terms_view(self) -> TermsView:
        return TermsView(self._summary, self.level, self.terms, self._table, self._abridged()[0])

    def _estimates_summary(self, title: str, statistic: str | None, notes: list[str]) -> Summary:
        (shown, cuts) = self._abridged()
        terms = self.terms
        columns = {name: column[shown] for name, column in self._table.items()}
        return Summary(title, [estimates_grid([terms[k] for k in shown], columns, statistic, self.level)], cuts + notes)


@dataclass(frozen=True, eq=False, repr=False)
class ModelResult(Result):
    """The result of fitting one model to some rows."""

    _specification: Specification
    _rows: Rows | None  # None in a result that was stored
    _library: str
    level: float

    @property
    @abstractmethod
    def n(self) -> int:
        """Rows used, or the sum of their frequencies."""

    @property
    def _rows_used(self) -> int:
        return self.n

    @property
    @abstractmethod
    def n_dropped(self) -> int:
        """Rows left out: for a missing value, for a weight of zero, or on request."""

    @abstractmethod
    def _describe(self) -> tuple[str, str, list[str]]:
        """The title, the name of the statistic, and the lines under the table."""

    def _runs(self) -> list[tuple[str, range]]:
        specification = self._specification
        if len(specification.terms) != len(self._table["estimate"]):  # the terms are not the model's columns
            return []
        shift = not specification.intercept
        return [
            (term.name, range(columns.start - shift, columns.stop - shift))
            for term, columns in zip(specification.formula_terms, specification.model_columns(), strict=True)
        ]

    def _summary(self) -> Summary:
        title, statistic, notes = self._describe()
        return self._estimates_summary(title, statistic, notes + self._undefined_notes() + self._data_notes())

    def _view(self) -> ModelView:
        check = getattr(self, "check", None)
        return ModelView(
            **vars(self._terms_view()),
            specification=self._specification,
            n=self.n,
            rows_used=self._rows_used,
            n_dropped=self.n_dropped,
            has_rows=self._has_rows(),
            check=None if check is None else lambda: check()._view(),
        )

    def _undefined_notes(self) -> list[str]:
        if ((self._table["estimate"] == 0) & (self._table["std_error"] == 0)).any():
            return ["A test is undefined where the estimate and its standard error are both 0."]
        return []

    def _data_notes(self) -> list[str]:
        specification = self._specification
        reason = "a missing value" + (" or a weight of zero" if specification.weights >= 0 else "")
        unasked = self.n_dropped - specification.excluded
        dropped = f"; {unasked:,} dropped for {reason}" if unasked else ""
        dropped += f"; {specification.excluded:,} left out on request" if specification.excluded else ""
        return [f"{rows_and_cases(self._rows_used, self.n)} used{dropped}.", *coding_notes(specification)]

    def _has_rows(self) -> bool:
        """Whether they can be read again."""
        return self._rows is not None and (not self._rows.is_streamed or self._rows.data.is_repeatable)

    def _fitted_rows(self) -> Rows:
        if self._rows is None:
            raise DataError(
                "This result was stored or accumulated without its rows. Use `predict` on the data, or fit the "
                "data itself."
            )
        return self._rows


def rows_and_cases(rows: int, cases: int) -> str:
    return counted(rows, "row") if rows == cases else f"{counted(cases, 'case')} in {counted(rows, 'row')}"


def coding_notes(specification: Specification) -> list[str]:
    """On the weights, baselines and units."""
    notes = []
    if specification.weights >= 0:
        notes.append(f"Weighted {specification.weighting}.")
    if specification.baselines:
        notes.append(f"Baseline: {', '.join(f'{name} = {level}' for name, level in specification.baselines)}.")
    for item in specification.inputs:
        if item.unit:
            notes.append(f"{item.name} is counted in {item.unit}.")
        if item.levels is not None and len(item.levels) == 1:
            notes.append(f"{item.name} has only one level in these rows, so there is nothing to compare it with.")
    return notes
