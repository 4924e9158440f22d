"""What release 0.1.0 stored, as a tree of format 2. This knows the stored names of both formats, and no class.

A result was pickled as nested dictionaries, {"@": record, attribute: value, ...}, whose arrays were all doubles. An
accumulator had today's container, with a header of its own and one run of doubles. The earliest pickles of this format
lack an absorbed factor and the residual of moments.
"""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covary.storage.records import Tree, require

# The other records have kept their names.
RECORDS = {
    "correlation": "Correlation",
    "correlation matrix": "CorrelationMatrix",
    "line": "Line",
    "line comparison": "LineComparison",
    "method comparison": "MethodComparison",
    "curve": "Curve",
    "ols": "LinearFit",
    "logit": "LogisticFit",
    "grouped fit": "GroupedFit",
    "rolling fit": "RollingFit",
    "bootstrap": "Bootstrap",
    "permutation test": "PermutationTest",
    "checks": "Checks",
    "errors": "covariance type",
    "group": "term",
    "absorbed": "absorbed factor",
}
# By the record's name in format 2. The other fields have only lost any leading underscore.
FIELDS = {
    "LinearFit": {"_errors": "covariance", "_stored_f": "f_statistic"},
    "LogisticFit": {"_errors": "covariance", "_stored_auc": "auc"},
    "specification": {"groups": "formula_terms"},
    "moments": {"dropped": "n_dropped"},
    "row count": {"used": "n", "dropped": "n_dropped"},
    "precision": {"stored": "rounding"},
}
MOMENTS = ("x_mean", "y_mean", "sxx", "sxy", "syy", "residual")
AXIS = ("origin", "shift", "scale")


def migrate_result(stored: Any) -> Tree:
    tree: Tree = _migrated(stored)
    return tree


def _migrated(value: Any) -> Any:
    if type(value) in (list, tuple) and not {float, int, str}.issuperset(map(type, value)):
        return type(value)(map(_migrated, value))
    if type(value) is not dict:
        return value
    if value["@"] == "array":
        return np.frombuffer(value["bytes"], "<f8").reshape(value["shape"])
    if value["@"] == "matrix":
        shape = (value["rows"], value["columns"])
        return np.array(value["values"], float).reshape(shape, order="F") if any(shape) else None
    old_name: str = value["@"]
    name = RECORDS.get(old_name, old_name)
    renamed = FIELDS.get(name, {})
    tree = {"record": name}
    for field, item in value.items():
        if field not in ("@", "_rows"):
            tree[renamed.get(field, field.removeprefix("_"))] = _migrated(item)
    _reshape(tree)
    return tree


def _reshape(tree: Tree) -> None:
    """Changes the fields whose form has changed. Those that format 1 lacked are otherwise left to their defaults."""
    match tree["record"]:
        case "specification":
            tree["responses"] = [tree.pop("response")]
            tree["response_names"] = [tree.pop("response_name")]
            tree["clusters"] = _listed(tree.pop("cluster"), absent=-1)
            tree["absorbed"] = _listed(tree.get("absorbed"), absent=None)
        case "covariance type":
            tree["cluster_counts"] = _listed(tree.pop("clusters"), absent=0)
        case "linear model":
            tree["family"] = "binomial" if tree.pop("is_logistic") else "gaussian"
            effects = tree.pop("levels", {"means": None})
            tree["absorbed"] = [] if effects["means"] is None else [effects]
        case "least squares state" | "logistic state":
            model = tree["model"]
            model["cases"] = tree["rows"]["n"]
            model["unit_weight"] = model["axes"][0]["scale"]
        case "least squares sums":
            tree["r"] = _upper_triangle(tree["r"])
            tree["within"] = _upper_triangle(tree["within"])
        case "moments":
            tree.setdefault("residual", "nan")
        case "precision":
            del tree["negligible"]
        case "GroupedFit":
            tree["status"] = tree["status"].astype(np.intp)
        case "group keys":
            tree["codes"] = tree["codes"].astype(np.intp)
        case "group sums" if tree["kind"] == "line":
            _add_figure(tree, "least_p", 0.0)
        case "group sums" if tree["kind"] != "correlation":
            _add_figure(tree, "cases", tree["values"][:, tree["names"].index("n")])


def _listed(value: Any, absent: Any) -> list[Any]:
    return [] if value == absent else [value]


def _upper_triangle(matrix: NDArray[Any] | None) -> NDArray[Any] | None:
    return None if matrix is None else matrix.T[np.tri(len(matrix), dtype=bool)]


def _add_figure(sums: Tree, name: str, values: Any) -> None:
    sums["values"] = np.insert(sums["values"], len(sums["names"]), values, axis=1)
    sums["names"] = (*sums["names"], name)


def migrate_accumulator(text: bytes, doubles: memoryview) -> Tree:
    header = json.loads(text)
    values = np.frombuffer(doubles, "<f8").astype(float)
    if header["kind"] == "Moments":
        return _moments(header, values)
    require(header["kind"] == "LeastSquares")
    return {
        **header["model"],
        "record": "LeastSquares",
        "is_weighted": header["weighted"],
        "n_dropped": header["n_dropped"],
        "reduction": None if header["n"] == 0 else _reduction(header, values),
    }


def _moments(header: Tree, values: NDArray[Any]) -> Tree:
    """The doubles are the axes of x and y, then the means and sums."""
    axes, figures = np.split(values, [2 * len(AXIS)])
    x_axis, y_axis = _axes(axes)
    sums = {"record": "moments", "n": header["n"], "n_dropped": header["n_dropped"], "x_axis": x_axis, "y_axis": y_axis}
    sums.update(zip(MOMENTS, figures.tolist(), strict=True))
    return {"record": "Moments", "columns": header["columns"], "missing": header["missing"], "sums": sums}


def _reduction(header: Tree, values: NDArray[Any]) -> Tree:
    """The doubles are the sum of log weights; each column's axis; its rounding and a tolerance; and R. With an
    absorbed factor there follow the triangle within its levels, and each level's weight and means."""
    width = len(header["predictors"]) + 2
    triangle = width * (width + 1) // 2
    ends = np.cumsum([1, len(AXIS) * width, 2 * width, triangle, triangle])
    log_weights, axes, precision, r, within, means = np.split(values, ends)
    sums = {
        "record": "least squares sums",
        "rows": {"record": "row count", "n": header["n"], "n_dropped": header["n_dropped"]},
        "axes": _axes(axes),
        "precision": [{"record": "precision", "rounding": rounding} for rounding in precision[::2].tolist()],
        "log_weights": log_weights.item(),
        "r": r,
    }
    if within.size:
        sums["within"] = within
        sums["level_means"] = means.reshape((width, -1), order="F")
    return {
        "record": "reduction",
        "types": list(header["types"].items()),
        "levels": [(name, levels["labels"], levels["order"]) for name, levels in header["levels"].items()],
        "predictors": header["predictors"],
        "absorbed": _listed(header["absorbed"], absent=None),
        "sums": sums,
    }


def _axes(values: NDArray[Any]) -> list[Tree]:
    rows = values.reshape(-1, len(AXIS)).tolist()
    return [{"record": "axis", **dict(zip(AXIS, row, strict=True))} for row in rows]
