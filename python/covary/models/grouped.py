"""The result of `by=`."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.columns import as_column
from covary.data.kinds import PLAIN, TICKS_PER_DAY, Floats, as_factor
from covary.display.frames import Coded, frame
from covary.display.numbers import counted
from covary.display.plain import plain, records
from covary.display.tables import Summary, estimates_grid
from covary.errors import DataError
from covary.family import BINOMIAL, GAUSSIAN
from covary.fitting.groups import Keys
from covary.fitting.new_rows import prediction_rows
from covary.formula.specification import Specification
from covary.inference.estimates import Columns, Estimate, OddsEstimate
from covary.inference.grouped import GroupSums
from covary.lazy import lazy
from covary.models.result import Result, Shown, Stored, read_only, rows_and_cases
from covary.options import suggestion
from covary.present.views import GroupedView, GroupView

OK = "ok"
MOST_PRINTED = 24  # rows of the table
MOST_ON_PAGE = 2000  # a page is for filing, so its table is far longer than the printed one


class GroupRows(NamedTuple):
    """What ties the fits to their data, and so is not stored."""

    fit_alone: Callable[[int, Any], Result] | None  # from a group's place and key
    key_types: list[Any]  # in the data's own frame library


@dataclass(frozen=True, eq=False, repr=False)
class GroupedFit(Stored, Shown):
    """A fit per group. `fits[key]` is one group's own result; with several keys, `key` is a tuple.

    A group that cannot be fitted has NaN for its figures, and its reason in `status`.
    """

    _title: str
    _specification: Specification
    _library: str
    level: float
    _terms: tuple[str, ...]
    _keys: Keys
    _sums: GroupSums
    _status: NDArray[Any]  # each group's place among the reasons
    _reasons: tuple[str, ...]
    _row_count: int
    _notes: tuple[str, ...]
    _rows: GroupRows | None

    @property
    def by(self) -> list[str]:
        return list(self._keys.names)

    @property
    def terms(self) -> list[str]:
        return list(self._terms)

    @property
    def groups(self) -> list[Any]:
        """Each group's key, in the order of the levels. Dates are given as text."""
        return list(self._places)

    @property
    def status(self) -> list[str]:
        """For each group, "ok" or what is wrong with it."""
        return [self._reasons[code] for code in self._status.astype(np.intp).tolist()]

    @property
    def n(self) -> int:
        """Rows used in all the groups, or the sum of their frequencies."""
        return int(self._sums.cases().sum())

    @property
    def _rows_used(self) -> int:
        return int(self._sums.figure("n").sum())

    @property
    def n_dropped(self) -> int:
        """Rows with a missing value, which may be their key, or a weight of zero."""
        return self._row_count - self._rows_used

    @property
    def estimate(self) -> Floats:
        """A row per group and a column per term, as in `std_error`."""
        return self._table["estimate"]

    @property
    def std_error(self) -> Floats:
        return self._table["std_error"]

    def __len__(self) -> int:
        return len(self._status)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __contains__(self, key: Any) -> bool:
        return self._label(key) in self._places

    def items(self) -> Iterator[tuple[Any, Any]]:
        """The key and result of each group that could be fitted."""
        return ((key, self[key]) for key, place in self._places.items() if self._is_fitted(place))

    def __getitem__(self, key: Any) -> Any:
        """The group's rows are fitted again, so the result has its residuals, checks and bootstrap. Where they are not
        at hand, it has only its estimates and figures."""
        if (label := self._label(key)) not in self._places:
            raise KeyError(
                f"There is no group {key!r}. {suggestion(key, [str(group) for group in self.groups[:1000]], 'groups')}"
            )
        place = self._places[label]
        if self._rows is None or self._rows.fit_alone is None or not self._is_fitted(place):
            return GroupSummary(self, place, label)
        return self._rows.fit_alone(place, label)

    def tidy(self) -> Any:
        """A frame with a row per group and term: the keys, `term`, the estimate's columns, `n` and `status`."""
        return frame(self._tidy_columns(), self._library)

    def glance(self) -> Any:
        """A frame with a row per group: the keys, the figures of its fit, and `status`."""
        return frame(self._with_keys({name: column.copy() for name, column in self._figures.items()}, 1), self._library)

    def to_dict(self) -> dict[str, Any]:
        """Under `groups`, each one's `key`, `status`, figures and `terms`, as values that `json.dumps` takes."""
        keys = [dict(zip(self.by, key if len(self.by) > 1 else [key], strict=True)) for key in plain(self.groups)]
        estimates = iter(records({name: plain(column.ravel()) for name, column in self._table.items()}))
        terms = [dict(zip(self._terms, estimates, strict=False)) for _ in keys]
        groups = records({"key": keys, "status": self.status, **plain(self._figures), "terms": terms})
        return {"by": self.by, "n": self.n, "n_dropped": self.n_dropped, "level": self.level, "groups": groups}

    @lazy
    def _table(self) -> Columns:
        return {name: read_only(column) for name, column in self._sums.estimates(self.level).items()}

    @lazy
    def _figures(self) -> dict[str, NDArray[Any]]:
        counts = {
            "n": self._sums.cases().astype(np.int64),
            "n_dropped": self._sums.figure("n_dropped").astype(np.int64),
        }
        is_one_figure = self._sums.kind.endswith("correlation")
        return counts | (
            {name: column[:, 0] for name, column in self._table.items()} if is_one_figure else self._sums.figures()
        )

    @lazy
    def _places(self) -> dict[Any, int]:
        return dict(zip(self._keys.of_groups(), count()))

    def _is_fitted(self, place: int) -> bool:
        return not np.isnan(self.estimate[place]).all()

    def _label(self, key: Any) -> Any:
        """A key as the groups are labelled, which for a date is its text."""
        parts = key if isinstance(key, tuple) else (key,)
        labels = [part if type(part) in PLAIN or part is None else _label_of(part) for part in parts]
        as_float32 = [_label_of(np.float32(part)) if _fits_float32(part) else part for part in labels]
        for candidate in (labels, as_float32):
            if (label := candidate[0] if len(candidate) == 1 else tuple(candidate)) in self._places:
                break
        return label

    def _tidy_columns(self) -> dict[str, Any]:
        each = len(self._terms)
        groups = len(self)
        terms = {"term": Coded(self._terms, np.arange(each)[None].repeat(groups, axis=0).ravel())}
        estimates = {name: column.ravel() for name, column in self._table.items()}
        return self._with_keys(terms | estimates | {"n": self._sums.cases().astype(np.int64).repeat(each)}, each)

    def _with_keys(self, columns: dict[str, Any], each: int) -> dict[str, Any]:
        """Puts the keys before the columns and `status` after. A key with the name of another column gains a `_`."""
        columns = columns | {"status": Coded(self._reasons, self._status.astype(np.intp).repeat(each))}
        keys = {}
        types = self._rows.key_types if self._rows else [None] * len(self.by)
        for name, kind, labels, codes, native in zip(*self._keys, types, strict=True):
            while name in columns or name in keys:
                name += "_"
            keys[name] = Coded(_values_of(labels, kind), codes.astype(np.intp).repeat(each), native)
        return keys | columns

    def _view(self) -> GroupedView:
        sums = self._sums
        return GroupedView(
            summary=lambda: self._summary(MOST_ON_PAGE),
            title=self._title,
            specification=self._specification,
            level=self.level,
            family={"ols": GAUSSIAN, "logit": BINOMIAL}.get(sums.kind),
            is_correlation=sums.kind.endswith("correlation"),
            method=sums.method,
            alternative=sums.alternative,
            robust=sums.kind == "line" and self._title.partition(":")[0].endswith("robust"),
            firth=sums.is_firth,
            terms=self.terms,
            table=self._table,
            by=self.by,
            sizes=sums.figure("n"),
            n=self.n,
            n_dropped=self.n_dropped,
            notes=self._notes,
            fault_count=int(np.count_nonzero(self._status)),
            fault_notes=self._fault_notes,
            keys=lambda places: self._keys.chosen(places).of_groups(),
            is_dated=self._keys.kinds == ("dates",),
        )

    def _summary(self, most: int = MOST_PRINTED) -> Summary:
        terms = self._terms[:most]
        shown = np.arange(min(len(self), max(1, most // len(terms))))
        names = [
            ", ".join(map(str, key)) if len(self.by) > 1 else str(key) for key in self._keys.chosen(shown).of_groups()
        ]
        columns = {name: column[shown, : len(terms)].ravel() for name, column in self._table.items()}
        labels = [name if len(self._terms) == 1 else f"{name}: {term}" for name in names for term in terms]
        grid = estimates_grid(labels, columns, "statistic", self.level)
        for row, place in enumerate(shown.repeat(len(terms)).tolist()):
            if not self._is_fitted(place):
                grid.body["estimate"][row] = "no fit"  # type: ignore[index]
        dropped = f"; {self.n_dropped:,} dropped for a missing value or key" if self.n_dropped else ""
        notes = [
            f"{counted(len(self), 'group')}, with {rows_and_cases(self._rows_used, self.n)} used{dropped}.",
            *self._notes,
        ]
        if len(labels) < len(self) * len(self._terms):
            notes.append(
                f"The first {counted(len(shown), 'group')} {'is' if len(shown) == 1 else 'are'} shown; `tidy()` has "
                "all."
            )
        if self._specification.event is not None:
            notes.append(f"Event: {self._specification.response_name} = {self._specification.event}.")
        if baselines := self._specification.baselines:
            listed = ", ".join(f"{name} = {level}" for name, level in baselines)
            notes.append(f"Baseline: {listed}; in a group that lacks it, its first level.")
        return Summary(f"{self._title}, by {', '.join(self.by)}", [grid], notes + self._fault_notes())

    def _fault_notes(self, most: int = 5) -> list[str]:
        faulty = np.flatnonzero(self._status)
        first = zip(self._keys.chosen(faulty[:most]).of_groups(), self._status[faulty], strict=False)
        notes = [f"{key}: {self._reasons[int(code)]}" for key, code in first]
        if len(faulty) > most:
            notes.append(f"{len(faulty) - most:,} more have a reason in `status`.")
        return notes


def _fits_float32(value: Any) -> bool:
    return type(value) is float and abs(value) < float(np.finfo(np.float32).max)


def _label_of(value: Any) -> Any:
    try:
        return as_factor(as_column([value], "the key"), "the key").labels[0]
    except (DataError, IndexError):  # a category of another type goes by its text
        return _label_of(value.to_timestamp()) if hasattr(value, "to_timestamp") else str(value)


def _values_of(labels: Any, kind: str) -> Any:
    if kind == "dates":
        has_nanoseconds = any(len(label) > len("2024-01-31T12:00:00.000000") for label in labels)
        return np.array(labels, "M8").astype("M8[ns]" if has_nanoseconds else "M8[us]")
    if kind == "durations":
        return np.rint(np.multiply(labels, TICKS_PER_DAY["us"])).astype("m8[us]")
    if type(labels[0]) is int:  # left to itself, NumPy would round those past 2**63, and Arrow refuse them
        for code in ("q", "Q"):
            with suppress(OverflowError, TypeError):
                return np.asarray(array(code, labels)).view("i8" if code == "q" else "u8")
    return labels


class SavedGroup(NamedTuple):
    """What is stored of a `GroupSummary`."""

    fits: GroupedFit
    key: Any

    def _from_storage(self) -> Any:
        return self.fits[self.key]


class GroupSummary(Result):
    """One group's estimates, with its figures as attributes; for a group that has no fit, or no rows at hand."""

    def __init__(self, fits: GroupedFit, place: int, key: Any) -> None:
        figures = {name: column[place].item() for name, column in fits._figures.items()}
        status = fits._reasons[int(fits._status[place])]
        vars(self).update(
            figures, _library=fits._library, level=fits.level, status=status, _fits=fits, _place=place, _key=key
        )
        vars(self).update(
            _figure_names=(*figures, "status"), _estimate_type=OddsEstimate if "odds_ratio" in fits._table else Estimate
        )

    _fits: GroupedFit
    _place: int
    _key: Any
    status: str

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A result cannot be changed.")

    def _for_storage(self) -> SavedGroup:
        return SavedGroup(self._fits, self._key)

    @property
    def terms(self) -> list[str]:
        return self._fits.terms

    @property
    def coef(self) -> Floats:
        return self._table["estimate"]

    def predict(self, new: Any) -> Floats:
        """As the group's own fit does, if it has all its coefficients."""
        specification = self._fits._specification
        kind = self._fits._sums.kind
        if kind.endswith("correlation") or np.isnan(self.coef).any():
            reason = "" if self.status == OK else f" {self.status}"
            raise DataError(f"This group has no full set of coefficients to predict from.{reason}")
        model = _core.LinearModel()
        rows = prediction_rows(specification, new)
        model.coefficients = self.coef.tolist() if specification.intercept else [0.0, *self.coef.tolist()]
        model.axes = [_core.Axis()] * (len(model.coefficients) + 1)
        model.family = (BINOMIAL if kind == "logit" else GAUSSIAN).name
        values = model.evaluate(rows.design, rows.source, "mean", None)
        is_log = kind == "line" and specification.is_logged
        return np.power(10.0, values) if is_log else values

    def _tabulate(self) -> Columns:
        return {name: column[self._place] for name, column in self._fits._table.items()}

    def _view(self) -> GroupView:
        return GroupView(
            summary=self._summary,
            fits=self._fits._view(),
            place=self._place,
            key=self._key,
            n=self._figures()["n"],
            is_fitted=self._fits._is_fitted(self._place),
            fault="" if self.status == OK else self.status,
        )

    def _summary(self) -> Summary:
        notes = [] if self.status == OK else [self.status]
        summary = self._estimates_summary(f"{self._fits._title}, in the group {self._key}", "statistic", notes)
        return summary if self._fits._is_fitted(self._place) else summary._replace(grids=[])
