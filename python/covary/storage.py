"""The stored form of a result: built-in values under a format number, so that it outlives any rearrangement of
the code. Pickles name `restore` or `restore_accumulator` in this module, and nothing else of ours."""

import dataclasses
from pkgutil import resolve_name
from typing import Any

import numpy as np

from covary import _core
from covary.errors import DataError

FORMAT = 2


# Each record's stored name, and where its type now lives.
KINDS = {
    "correlation": "models.correlation.Correlation",
    "line": "models.line.Line",
    "line comparison": "models.line_groups.LineComparison",
    "method comparison": "models.agreement.MethodComparison",
    "curve": "models.curves.Curve",
    "line options": "models.line.LineOptions",
    "line state": "_core.LineFit",
    "ols": "models.ols.LinearFit",
    "logit": "models.logit.LogisticFit",
    "correlation matrix": "models.matrix.CorrelationMatrix",
    "bootstrap": "models.bootstrap.Bootstrap",
    "permutation test": "models.permutation.PermutationTest",
    "checks": "models.checks.Checks",
    "rolling fit": "models.rolling.RollingFit",
    "grouped fit": "models.grouped.GroupedFit",
    "group keys": "fitting.groups.Keys",
    "group sums": "inference.grouped.GroupSums",
    "grouped least squares sums": "_core.GroupedLeastSquares",
    "test": "inference.estimates.Test",
    "f test": "inference.estimates.FTest",
    "covariance type": "inference.covariance.CovarianceType",
    "term": "formula.specification.Term",
    "specification": "formula.specification.Specification",
    "step": "formula.specification.Step",
    "input": "formula.specification.Input",
    "absorbed": "formula.specification.Absorbed",
    "level effects": "_core.LevelEffects",
    "least squares sums": "_core.LeastSquares",
    "precision": "_core.Precision",
    "axis": "_core.Axis",
    "cofactor": "_core.Cofactor",
    "matrix": "_core.Matrix",
    "row count": "_core.RowCount",
    "moments": "_core.Moments",
    "linear model": "_core.LinearModel",
    "least squares state": "_core.LeastSquaresFit",
    "logistic state": "_core.LogisticFit",
}
STORED_NAMES = {f"covary.{path}": name for name, path in KINDS.items()}


def flatten(value: Any) -> Any:
    """Records become {"@": name, field: value, ...}. A field named `_rows` is left out."""
    kind = STORED_NAMES.get(f"{type(value).__module__}.{type(value).__name__}")
    if isinstance(value, np.ndarray):
        return {"@": "array", "shape": value.shape, "bytes": value.astype("<f8").tobytes()}
    if kind is None and hasattr(value, "_for_storage"):
        raise TypeError(f"{type(value).__name__} needs a name in `covary.storage.KINDS` before it can be stored.")
    if kind is None:
        return type(value)(map(flatten, value)) if _is_nested(value) else value
    is_dataclass = dataclasses.is_dataclass(value)
    names = [field.name for field in dataclasses.fields(value)] if is_dataclass else value._fields
    return {"@": kind} | {name: None if name == "_rows" else flatten(getattr(value, name)) for name in names}


def _is_nested(value: Any) -> bool:
    return type(value) in (list, tuple) and not {float, int, str}.issuperset(map(type, value))


def restore(format_number: int, stored: Any) -> Any:
    if not 1 <= format_number <= FORMAT:
        raise DataError(
            f"This result was stored in format {format_number}, and covary {_core.VERSION} reads formats up to "
            f"{FORMAT}. Upgrade covary."
        )
    return _rebuild(_from_format_1(stored) if format_number == 1 else stored)


def restore_accumulator(name: str, data: bytes) -> Any:
    return resolve_name(f"covary:{name}").from_bytes(data)


def _from_format_1(value: Any) -> Any:
    """The same records in format 2. A field that has a default is left to take it."""
    if _is_nested(value):
        return type(value)(map(_from_format_1, value))
    if not isinstance(value, dict) or "@" not in value:
        return value
    record = {name: _from_format_1(item) for name, item in value.items()}
    match record["@"]:
        case "group":
            record["@"] = "term"
        case "errors":
            record["@"] = "covariance type"
        case "specification":
            record["formula_terms"] = record.pop("groups")
        case "ols" | "logit":
            record["_covariance"] = record.pop("_errors")
        case "linear model":
            record["family"] = "binomial" if record.pop("is_logistic") else "gaussian"
        case "precision":
            del record["negligible"]
        case "least squares state" | "logistic state":
            model = record["model"]
            model |= {"cases": record["rows"]["used"], "unit_weight": model["axes"][0]["scale"]}
    return record


def _rebuild(value: Any) -> Any:
    if _is_nested(value):
        return type(value)(map(_rebuild, value))
    if not isinstance(value, dict) or "@" not in value:
        return value
    if value["@"] == "array":
        return np.frombuffer(value["bytes"], "<f8").reshape(value["shape"])
    kind = resolve_name(f"covary.{KINDS[value['@']]}")
    fields = {name: _rebuild(item) for name, item in value.items() if name != "@"}
    if kind.__module__ != _core.__name__:
        return kind(**fields)
    record = kind()
    for name, item in fields.items():
        setattr(record, name, item)
    return record
