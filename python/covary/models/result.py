"""The shape that every result shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Generic, TypeVar, overload

from numpy.typing import NDArray

from covary import storage
from covary._core import CHANGED_ROWS, DataError
from covary.display.frames import frame, plain
from covary.display.numbers import counted
from covary.display.tables import estimates_table, page
from covary.inference.estimates import Columns, Estimate
from covary.inputs.options import suggestion
from covary.inputs.specification import Rows, Specification

T = TypeVar("T")


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which before Python 3.12 is shared by all results."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    @overload
    def __get__(self, result: None, owner: Any = None) -> "lazy[T]": ...
    @overload
    def __get__(self, result: object, owner: Any = None) -> T: ...
    def __get__(self, result: Any, owner: Any = None) -> Any:
        return self if result is None else result.__dict__.setdefault(self.compute.__name__, self.compute(result))


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    values.setflags(write=False)
    return values


def require_unchanged(now: Any, then: Any) -> None:
    """For fits so quick that the check on their rows is to repeat them."""
    if now != then:
        raise DataError(CHANGED_ROWS)


class Stored:
    """A frozen dataclass that is pickled in the versioned form, without its rows."""

    def _for_storage(self) -> Any:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.restore, (storage.FORMAT, storage.flatten(self._for_storage()))

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self


class Result(Stored, ABC):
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
        row = self._positions[term]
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
        terms = {term: {key: value for key, value in asdict(self[term]).items() if key != "term"} for term in self}
        return dict(plain(self._figures() | {"level": self.level, "terms": terms}))

    def _figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._figure_names}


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
        """Rows used."""

    @property
    @abstractmethod
    def n_dropped(self) -> int:
        """Rows left out: for a missing value, for a weight of zero, or on request."""

    @abstractmethod
    def _describe(self) -> tuple[str, str, list[str]]:
        """The title, the name of the statistic, and the lines under the table."""

    def __repr__(self) -> str:
        title, statistic, notes = self._describe()
        if ((self._table["estimate"] == 0) & (self._table["std_error"] == 0)).any():
            notes.append("A test is undefined where the estimate and its standard error are both 0.")
        return page(title, estimates_table(self.terms, self._table, statistic, self.level), notes + self._data_notes())

    def _data_notes(self) -> list[str]:
        specification = self._specification
        reason = "a missing value" + (" or a weight of zero" if specification.weights >= 0 else "")
        unasked = self.n_dropped - specification.excluded
        dropped = f"; {unasked:,} dropped for {reason}" if unasked else ""
        dropped += f"; {specification.excluded:,} left out on request" if specification.excluded else ""
        notes = [f"{counted(self.n, 'row')} used{dropped}."]
        if specification.weights >= 0:
            notes.append(f"Weighted by {specification.steps[specification.weights].name}.")
        if specification.baselines:
            notes.append(f"Baseline: {', '.join(f'{name} = {level}' for name, level in specification.baselines)}.")
        for item in specification.inputs:
            if item.unit:
                notes.append(f"{item.name} is counted in {item.unit}.")
            if item.levels is not None and len(item.levels) == 1:
                notes.append(f"{item.name} has only one level in these rows, so there is nothing to compare it with.")
        return notes

    def _fitted_rows(self) -> Rows:
        if self._rows is None:
            raise DataError("This result was stored without its rows. Use `predict` on the data, or fit again.")
        return self._rows
