"""The functions that a formula may call. To add one, subclass `Transform` and list it in `TRANSFORMS`.

A function becomes steps that the core already has. It may make several columns, and may first learn constants from
all the values present in its columns, as in R. Those are fixed in the steps, so new rows are transformed alike.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from covary import _core
from covary.errors import DataError
from covary.formula.expressions import Expression
from covary.formula.steps import Steps

MAX_DEGREE = 20
SMALLEST_NEW_PART = 1e-7  # of a power of x, beside the lower powers, for it to be more than rounding

Constants: TypeAlias = tuple[float, ...]


class Transform:
    """By default, a function of the core that has the same name. `call` is the expression that calls it, and `x` the
    step of its argument."""

    options: tuple[str, ...] = ()  # which follow its argument, by position or by name
    has_several_columns = False

    def settle(self, options: Mapping[str, Any]) -> Any:
        """The call's `value`, from the options that were given."""
        return None

    def fault(self, call: Expression) -> str | None:
        """Why the call cannot be used."""
        return None

    def column_names(self, call: Expression) -> list[str]:
        return [call.text]

    def learns(self, call: Expression) -> bool:
        return False

    def learn(self, call: Expression, x: int, steps: Steps) -> Constants:
        return ()

    def lower(self, call: Expression, x: int, steps: Steps, constants: Constants) -> list[int]:
        """Adds its steps, and returns that of each column."""
        return [steps.add(call.operation, call.text, x)]


class Categorical(Transform):
    """`C` marks a column as a factor, whose columns are made from its levels. Its value is the reference level."""

    options = ("reference",)
    has_several_columns = True

    def settle(self, options: Mapping[str, Any]) -> Any:
        return options.get("reference")

    def fault(self, call: Expression) -> str | None:
        return None if call.operands[0].operation == "input" else "`C` takes a column by name"


class Center(Transform):
    def learns(self, call: Expression) -> bool:
        return True

    def learn(self, call: Expression, x: int, steps: Steps) -> Constants:
        return (_spread(call, x, steps).mean,)

    def lower(self, call: Expression, x: int, steps: Steps, constants: Constants) -> list[int]:
        return [steps.with_constant("subtract", call.text, x, constants[0])]


class Scale(Center):
    def learn(self, call: Expression, x: int, steps: Steps) -> Constants:
        mean, deviation, count = _varying_spread(call, x, steps)
        return mean, deviation * math.sqrt(count / (count - 1))

    def lower(self, call: Expression, x: int, steps: Steps, constants: Constants) -> list[int]:
        return [_standardised(call, x, steps, *constants)]


class _Polynomial(NamedTuple):
    degree: Any
    is_raw: bool


class Poly(Transform):
    """Powers, or polynomials that are orthonormal over the rows.

    The latter follow Stieltjes's recurrence, b q[k+1] = (q[1] - a) q[k] - b' q[k-1], with each q of mean square 1.
    The constants are the mean and deviation of x, the root of the count, and then a and b for each degree past 1.
    """

    options = ("degree", "raw")
    has_several_columns = True

    def settle(self, options: Mapping[str, Any]) -> _Polynomial:
        return _Polynomial(options.get("degree", 1), bool(options.get("raw")))

    def fault(self, call: Expression) -> str | None:
        is_valid = type(call.value.degree) is int and 1 <= call.value.degree <= MAX_DEGREE
        return None if is_valid else f"the degree must be a whole number from 1 to {MAX_DEGREE}"

    def column_names(self, call: Expression) -> list[str]:
        first = 0 if call.value.is_raw else 1  # as formulaic numbers them
        return [f"{call.text}[{first + k}]" for k in range(call.value.degree)]

    def learns(self, call: Expression) -> bool:
        return not call.value.is_raw

    def learn(self, call: Expression, x: int, steps: Steps) -> Constants:
        mean, deviation, count = _varying_spread(call, x, steps)
        constants = [mean, deviation, math.sqrt(count)]
        recurrence = _Recurrence(call.text, _standardised(call, x, steps, mean, deviation), steps)
        for _ in range(call.value.degree - 1):
            last = recurrence.polynomials[-1]
            sums = steps.moments(last, steps.add("multiply", call.text, recurrence.first, last))
            a = sums.sxy / sums.x_axis.scale / sums.y_axis.scale / sums.n
            unscaled = recurrence.unscaled_next(a)
            b = _deviation(steps.moments(unscaled, unscaled))
            if b < SMALLEST_NEW_PART:
                raise DataError(
                    f"`{call.text}` needs more than {call.value.degree} distinct values of `{call.operands[0].text}`.",
                    column=call.operands[0].text,
                )
            recurrence.advance(a, b)
            constants += [a, b]
        return tuple(constants)

    def lower(self, call: Expression, x: int, steps: Steps, constants: Constants) -> list[int]:
        if call.value.is_raw:
            return [x, *(power(call.text, x, float(k), steps) for k in range(2, call.value.degree + 1))]
        mean, deviation, root_count, *pairs = constants
        recurrence = _Recurrence(call.text, _standardised(call, x, steps, mean, deviation), steps)
        for a, b in zip(pairs[::2], pairs[1::2], strict=True):
            recurrence.advance(a, b)
        columns = zip(self.column_names(call), recurrence.polynomials[1:], strict=True)
        return [steps.with_constant("divide", name, step, root_count) for name, step in columns]


class _Recurrence:
    def __init__(self, name: str, first: int, steps: Steps) -> None:
        self.first = first
        self.polynomials = [steps.constant(1.0), first]
        self._name = name
        self._steps = steps
        self._last_b = 1.0

    def unscaled_next(self, a: float) -> int:
        name = self._name
        steps = self._steps
        raised = steps.add("multiply", name, steps.with_constant("subtract", name, self.first, a), self.polynomials[-1])
        earlier = steps.with_constant("multiply", name, self.polynomials[-2], self._last_b)
        return steps.add("subtract", name, raised, earlier)

    def advance(self, a: float, b: float) -> None:
        self.polynomials.append(self._steps.with_constant("divide", self._name, self.unscaled_next(a), b))
        self._last_b = b


TRANSFORMS: dict[str, Transform] = {
    **dict.fromkeys(["log", "log10", "log2", "log1p", "exp", "sqrt", "abs"], Transform()),
    "I": Transform(),  # the parser drops it, and keeps the arithmetic inside
    "C": Categorical(),
    "center": Center(),
    "scale": Scale(),
    "poly": Poly(),
}


def power(name: str, x: int, exponent: float, steps: Steps) -> int:
    """A square is a product, which is quicker."""
    return steps.add("multiply", name, x, x) if exponent == 2 else steps.with_constant("power", name, x, exponent)


class _Spread(NamedTuple):
    mean: float
    deviation: float  # the root mean square about the mean
    rows: int


def _spread(call: Expression, x: int, steps: Steps) -> _Spread:
    sums = steps.moments(x, x)
    if sums.n == 0:
        raise DataError(
            f"Cannot compute `{call.text}`: `{call.operands[0].text}` has no values.", column=call.operands[0].text
        )
    return _Spread(sums.x_axis.value_of(sums.x_mean), _deviation(sums), sums.n)


def _varying_spread(call: Expression, x: int, steps: Steps) -> _Spread:
    spread = _spread(call, x, steps)
    if spread.deviation == 0:
        raise DataError(
            f"Cannot compute `{call.text}`: `{call.operands[0].text}` is constant.", column=call.operands[0].text
        )
    return spread


def _deviation(sums: _core.Moments) -> float:
    return math.sqrt(max(sums.sxx, 0) / sums.n) / sums.x_axis.scale


def _standardised(call: Expression, x: int, steps: Steps, mean: float, deviation: float) -> int:
    return steps.with_constant("divide", call.text, steps.with_constant("subtract", call.text, x, mean), deviation)
