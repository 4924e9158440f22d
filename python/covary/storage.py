"""The stored form of a result: built-in values under a format number, so that it outlives any rearrangement of
the code. Pickles name `covary.storage.restore` and nothing else of ours."""

import dataclasses
from functools import cache
from typing import Any

import numpy as np

from covary import _core

FORMAT = 1


@cache
def _kinds() -> dict[str, type]:
    import covary
    from covary.inference.estimates import FTest
    from covary.inference.robust import Errors
    from covary.inputs.specification import Group, Input, Specification, Step
    from covary.models.line import LineOptions

    return {
        "correlation": covary.Correlation,
        "line": covary.Line,
        "line comparison": covary.LineComparison,
        "method comparison": covary.MethodComparison,
        "curve": covary.Curve,
        "line options": LineOptions,
        "line state": _core.LineFit,
        "ols": covary.LinearFit,
        "logit": covary.LogisticFit,
        "correlation matrix": covary.CorrelationMatrix,
        "bootstrap": covary.Bootstrap,
        "permutation test": covary.PermutationTest,
        "checks": covary.Checks,
        "test": covary.Test,
        "f test": FTest,
        "errors": Errors,
        "group": Group,
        "specification": Specification,
        "step": Step,
        "input": Input,
        "axis": _core.Axis,
        "matrix": _core.Matrix,
        "row count": _core.RowCount,
        "moments": _core.Moments,
        "linear model": _core.LinearModel,
        "least squares state": _core.LeastSquaresFit,
        "logistic state": _core.LogisticFit,
    }


def flatten(value: Any) -> Any:
    """Records become {"@": name, field: value, ...}. A field named `_rows` is left out."""
    kind = next((name for name, known in _kinds().items() if type(value) is known), None)
    if isinstance(value, np.ndarray):
        return {"@": "array", "shape": value.shape, "bytes": value.astype("<f8").tobytes()}
    if kind is None:
        is_nested = type(value) in (list, tuple) and not all(type(item) is float for item in value)
        return type(value)(map(flatten, value)) if is_nested else value
    is_dataclass = dataclasses.is_dataclass(value)
    names = [field.name for field in dataclasses.fields(value)] if is_dataclass else value._fields
    return {"@": kind} | {name: None if name == "_rows" else flatten(getattr(value, name)) for name in names}


def restore(format_number: int, stored: Any) -> Any:
    if format_number != FORMAT:
        raise _core.DataError(
            f"This result was stored in format {format_number}, and covary {_core.VERSION} reads format {FORMAT}. "
            "Upgrade covary."
        )
    return _rebuild(stored)


def _rebuild(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_rebuild, value))
    if not isinstance(value, dict):
        return value
    if value["@"] == "array":
        return np.frombuffer(value["bytes"], "<f8").reshape(value["shape"])
    kind = _kinds()[value["@"]]
    fields = {name: _rebuild(item) for name, item in value.items() if name != "@"}
    if kind.__module__ != _core.__name__:
        return kind(**fields)
    record = kind()
    for name, item in fields.items():
        setattr(record, name, item)
    return record
