"""The lines of several groups, compared."""

import math
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any, Literal, TypeVar

import numpy as np

from covary import _core
from covary.data.batches import picked
from covary.data.tables import Table
from covary.display.frames import frame
from covary.display.numbers import counted, number, p_clause
from covary.display.plain import plain
from covary.errors import DataError, NoRowsError
from covary.fitting.pairs import line_pair
from covary.fitting.plans import model_rows
from covary.fitting.rows import Rows
from covary.formula.levels import codes_in_use
from covary.formula.request import Request
from covary.formula.specification import Step
from covary.inference.common_slope import CommonSlope
from covary.inference.correlation import ADJUSTMENTS, adjusted
from covary.inference.estimates import Columns, Test
from covary.inference.lines import NAMES
from covary.lazy import lazy
from covary.models.line import Line, LineOptions, fit_line, line_options
from covary.models.result import ModelResult
from covary.options import check_choice, check_flag, check_level, listing, refuses_missing, suggestion
from covary.present.views import LineComparisonView
from covary.sources.opening import column_name, open_data
from covary.sources.plan import ALL_ROWS

MOST_GROUPS = 10_000
MOST_PAIRED_GROUPS = 200
TESTS = {"slope": "Same slope", "elevation": "Same elevation", "shift": "No shift along the line"}
T = TypeVar("T")


class ByLevel(dict[Any, T]):
    """A level can also be looked up by its text."""

    def __missing__(self, key: Any) -> T:
        by_text = {str(level): value for level, value in self.items()}
        if str(key) not in by_text:
            raise KeyError(f"There is no group `{key}`. {suggestion(key, by_text, 'groups')}")
        return by_text[str(key)]


@dataclass(frozen=True, eq=False, repr=False)
class LineComparison(ModelResult):
    """The result of `compare_lines`. Its terms are `common_slope` and each group's `slope[group]`."""

    group: str
    _lines: tuple[tuple[Any, Line], ...]
    _row_count: int

    _figure_names = ("method", "n", "n_dropped")

    @lazy
    def _common(self) -> CommonSlope:
        return CommonSlope([line._inference for _, line in self._lines])

    @property
    def method(self) -> str:
        return self._lines[0][1].method

    @property
    def terms(self) -> list[str]:
        return ["common_slope", *(f"slope[{level}]" for level, _ in self._lines)]

    @property
    def n(self) -> int:
        return sum(line.n for _, line in self._lines)

    @property
    def n_dropped(self) -> int:
        return self._row_count - self.n

    @property
    def groups(self) -> dict[Any, Line]:
        """Each group's own line."""
        return ByLevel(self._lines)

    @property
    def elevations(self) -> dict[Any, float]:
        """Each group's intercept at the common slope."""
        return ByLevel(zip(self.groups, self._common.elevations().tolist(), strict=True))

    @property
    def slope_test(self) -> Test:
        """That the groups share a slope."""
        return self._common.slope_test()

    @property
    def elevation_test(self) -> Test:
        """That, given a common slope, the groups share an intercept."""
        return self._common.elevation_test()

    @property
    def shift_test(self) -> Test:
        """That, given a common slope, the groups lie at the same place along it."""
        return self._common.shift_test()

    @property
    def cautions(self) -> dict[str, str]:
        cautions = {}
        if self.slope_test.p_value < 1 - self.level:
            cautions["slopes_differ"] = (
                f"The slopes differ ({p_clause(self.slope_test.p_value)}), so the tests of elevation and shift, which "
                "assume a common slope, lose their meaning. Compare the groups' own lines."
            )
        if len({line.slope > 0 for _, line in self._lines}) > 1 and self.method == "sma":
            cautions["signs_differ"] = (
                "Some slopes rise and some fall. SMA tests compare only their sizes, and lose their meaning."
            )
        if weak := [level for level, line in self._lines if "uncorrelated" in line.cautions]:
            cautions["uncorrelated"] = (
                f"There is no clear correlation in {listing(weak)}, so the slope there means little."
            )
        if math.isinf(self["common_slope"].conf_high):
            cautions["unbounded"] = (
                "The interval of the common slope is unbounded: the relations are too weak to fix it."
            )
        return cautions

    def pairwise(self, adjust: Literal["holm", "bh"] | None = "holm") -> Any:
        """A frame with a row per `test` (slope, elevation, shift) and pair of groups, each pair compared on its own.
        `p_value` is adjusted for the number of pairs."""
        if adjust is not None:
            check_choice("adjust", adjust, ADJUSTMENTS)
        if len(self._lines) > MOST_PAIRED_GROUPS:
            raise DataError(
                f"There are {len(self._lines):,} groups; pairwise comparisons are limited to {MOST_PAIRED_GROUPS}."
            )
        pairs = list(combinations(self._lines, 2))
        fits = [CommonSlope([first._inference, second._inference]) for (_, first), (_, second) in pairs]
        tests = [getattr(fit, f"{name}_test")() for name in TESTS for fit in fits]
        p_values = np.array([test.p_value for test in tests])
        families = [adjusted(family, adjust) if adjust else family for family in np.split(p_values, len(TESTS))]
        table = {
            "test": [name for name in TESTS for _ in pairs],
            "first": [first for (first, _), _ in pairs] * len(TESTS),
            "second": [second for _, (second, _) in pairs] * len(TESTS),
            "statistic": np.array([test.statistic for test in tests]),
            "p_value": np.concatenate(families),
            "p_unadjusted": p_values,
        }
        return frame(table, self._library)

    def to_dict(self) -> dict[str, Any]:
        """Also has `common_slope`, the three tests, the cautions, and under `groups` each line and its elevation."""
        whole = super().to_dict()
        elevations = self.elevations
        groups = {
            str(level): {"n": line.n, **line.to_dict()["terms"], "elevation": elevations[level]}
            for level, line in self._lines
        }
        tests = {f"{name}_test": asdict(getattr(self, f"{name}_test")) for name in TESTS}
        return whole | dict(
            plain(
                {"common_slope": whole["terms"]["common_slope"], "groups": groups, **tests, "cautions": self.cautions}
            )
        )

    def _figures(self) -> dict[str, Any]:
        return super()._figures() | {f"{name}_p_value": getattr(self, f"{name}_test").p_value for name in TESTS}

    def _runs(self) -> list[tuple[str, range]]:
        return [(self.group, range(1, 1 + len(self._lines)))]

    def _has_rows(self) -> bool:
        return self._lines[0][1]._has_rows()

    def _tabulate(self) -> Columns:
        low, high = self._common.limits(self.level)
        common = {
            "estimate": self._common.slope,
            "std_error": self._common.slope_error(),
            "conf_low": low,
            "conf_high": high,
        }
        tables = [line._table for _, line in self._lines]
        return {
            name: np.array([common.get(name, np.nan), *(table[name][-1] for table in tables)]) for name in tables[0]
        }

    def _view(self) -> LineComparisonView:
        return LineComparisonView(
            **vars(super()._view()),
            group=self.group,
            labels=[label for label, _ in self._lines],
            line=lambda position: self._lines[position][1]._view(),
            slope_test=self.slope_test,
            elevation_test=self.elevation_test,
            shift_test=self.shift_test,
            cautions=self.cautions,
        )

    def _describe(self) -> tuple[str, str, list[str]]:
        tests = {title: getattr(self, f"{name}_test") for name, title in TESTS.items()}
        notes = [
            f"{title}: chi-squared {number(t.statistic)} on {t.df} df, {p_clause(t.p_value)}."
            for title, t in tests.items()
        ]
        shown = list(self.elevations.items())[: len(self._abridged()[0]) - 1]
        notes.append(f"Elevations: {', '.join(f'{level} {number(value)}' for level, value in shown)}.")
        notes.append("Each group's t and p test its correlation; the common slope has no such test.")
        return (
            f"{NAMES[self.method]} by {self.group}: {self._specification.description}",
            "t",
            notes + list(self.cautions.values()),
        )


def compare_lines(
    x: Any,
    y: Any,
    group: Any,
    data: Any = None,
    *,
    method: Literal["sma", "ma"] = "sma",
    log: bool = False,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> LineComparison:
    """Fits a line in each group, and tests whether they share a slope, an elevation and a place along the line."""
    options = line_options(method)
    check_choice("method", method, ("sma", "ma"))
    pair = line_pair(check_flag("log", log))
    level = check_level(level)
    refuse_missing = refuses_missing(missing)
    catalog = open_data(data, [x, y], [group], ALL_ROWS)
    has_data = data is not None
    x = column_name(catalog, x, "x", has_data)
    y = column_name(catalog, y, "y", has_data)
    group = column_name(catalog, group, "group", has_data)
    table = catalog.select([x, y, group]).in_memory([x, y, group])
    columns = {name: table.numbers(name, pair.purpose) for name in (x, y)}
    factor = table.factor(group)
    request = Request(pair.formula(x, y))
    rows = model_rows(request, table, refuse_missing)
    specification = rows.specification

    # One pass over everything first, so that a bad row is reported by its position in the data.
    steps = [*specification.steps, Step("input", group)]
    design = _core.Design(steps, specification.predictors, specification.response, refuse_missing=refuse_missing)
    _core.moments(design, [[*rows.source[0], factor.view]])
    is_used = codes_in_use([group, *columns], [factor, *columns.values()], 1)[0]
    present = [code for code in factor.order if is_used[code]]
    if not 2 <= len(present) <= MOST_GROUPS:
        kind = DataError if present else NoRowsError
        raise kind(
            f"`{group}` has {counted(len(present), 'group')} with complete rows; "
            f"from 2 to {MOST_GROUPS:,} can be compared.",
            column=group,
        )

    split = _core.GroupedRows([[factor.view]], len(factor.labels))
    lines = []
    for code in present:
        part = Table({name: picked(column, split.rows_of(code)) for name, column in columns.items()}, table.library)
        label = factor.labels[code]
        lines.append((label, _fit_group(model_rows(request, part), level, options, group, label)))
    return LineComparison(specification, None, table.library, level, group, tuple(lines), len(factor.view))


def _fit_group(rows: Rows, level: float, options: LineOptions, group: str, label: Any) -> Line:
    try:
        line = fit_line(rows, level, options)
    except DataError as error:
        raise error.within(f"the group `{label}` of `{group}`") from None
    if line._inference.is_exact:
        raise DataError(
            f"In the group `{label}` of `{group}` the points lie exactly on a line, "
            "which leaves no scatter to test against."
        )
    return line
