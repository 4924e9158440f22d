"""The bytes of an accumulator, as docs/large-data.md lays them out: a JSON header, then little-endian doubles."""

import json
import math
import struct
import zlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from covary import _core
from covary.data.batches import KINDS
from covary.data.codebook import Codebook
from covary.data.kinds import Floats
from covary.errors import DataError
from covary.fitting.reduction import Reduction

MAGIC = b"\x89covary\n"
VERSION = 2
PREFIX = struct.Struct("<8sIQQ")  # the magic, the version, the header's bytes and the count of doubles
CHECKSUM = struct.Struct("<I")
MOMENTS = ("x_mean", "y_mean", "sxx", "sxy", "syy", "residual")

T = TypeVar("T")


def pack(kind: str, header: dict[str, Any], numbers: Sequence[Any]) -> bytes:
    text = json.dumps({"kind": kind} | header, separators=(",", ":")).encode("ascii")
    values = np.concatenate([np.ravel(part, "F") for part in numbers]).astype("<f8")
    body = PREFIX.pack(MAGIC, VERSION, len(text), len(values)) + text + values.tobytes()
    return body + CHECKSUM.pack(zlib.crc32(body))


def unpack(kind: str, data: Any, build: Callable[[dict[str, Any], Floats], T]) -> T:
    """`build` makes the accumulator of the header and the doubles."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise DataError(f"A saved accumulator is bytes, not a {type(data).__name__}.")
    data = bytes(data)
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise DataError("These bytes are not a saved covary accumulator.")
    if len(data) < PREFIX.size:
        raise DataError(f"The saved accumulator is truncated: it has only {len(data)} bytes.")
    _, version, text_size, count = PREFIX.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise DataError(
            f"The accumulator was saved in format {version}, and covary {_core.VERSION} reads formats up to {VERSION}. "
            "Upgrade covary."
        )
    if len(data) != (size := PREFIX.size + text_size + 8 * count + CHECKSUM.size):
        fault = "is truncated" if len(data) < size else "has bytes after its end"
        raise DataError(f"The saved accumulator {fault}: it has {len(data):,} bytes, and should have {size:,}.")
    if CHECKSUM.unpack(data[-CHECKSUM.size :]) != (zlib.crc32(data[: -CHECKSUM.size]),):
        raise DataError("The saved accumulator is corrupt: its checksum does not match.")
    try:
        header = json.loads(data[PREFIX.size : PREFIX.size + text_size])
        if (found := header["kind"]) == kind:
            values = np.frombuffer(data, "<f8", count, PREFIX.size + text_size).astype(float)
            check(np.isfinite(values).all())
            return build(*(_from_format_1(header, values) if version == 1 else (header, values)))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError) as error:
        raise DataError("The saved accumulator is corrupt: its parts do not agree.") from error
    raise DataError(f"These bytes hold a saved {str(found)[:40]}, not a {kind}.")


def _from_format_1(header: dict[str, Any], values: Floats) -> tuple[dict[str, Any], Floats]:
    """Its least squares had no kinds of weight or origins in interactions, and a tolerance after each rounding."""
    if header["kind"] != "LeastSquares":
        return header, values
    header = header | {"model": header["model"] | {"weight_kind": None}, "cofactors": []}
    if header["n"] == 0:
        return header, values
    width = len(header["predictors"]) + 2
    before, pairs, after = np.split(values, [1 + 3 * width, 1 + 5 * width])
    return header, np.concatenate([before, np.zeros(width), pairs[::2], after])


def check(condition: Any) -> None:
    if not condition:
        raise ValueError("inconsistent")


def _count(value: Any) -> int:
    check(type(value) is int and 0 <= value < 2**62)
    return int(value)


def _axis_values(axes: Sequence[_core.Axis]) -> list[float]:
    return [value for axis in axes for value in (axis.origin, axis.shift, axis.scale)]


def _axes(values: Floats) -> list[_core.Axis]:
    axes = []
    for origin, shift, scale in values.reshape(-1, 3).tolist():
        check(math.frexp(scale)[0] == 0.5)
        axes.append(axis := _core.Axis())
        axis.origin, axis.shift, axis.scale = origin, shift, scale
    return axes


def moments_parts(state: _core.Moments) -> tuple[dict[str, Any], list[Any]]:
    sums = [getattr(state, name) if state.n else 0 for name in MOMENTS]
    return {"n": state.n, "n_dropped": state.dropped}, [_axis_values([state.x_axis, state.y_axis]), sums]


def moments_from(header: dict[str, Any], values: Floats) -> _core.Moments:
    "".join(name for name, _ in header["columns"]).encode()  # JSON can hold a lone surrogate, which a name cannot
    state = _core.Moments()
    state.n, state.dropped = _count(header["n"]), _count(header["n_dropped"])
    state.x_axis, state.y_axis = _axes(values[:6])
    for name, value in zip(MOMENTS, values[6:].tolist(), strict=True):
        setattr(state, name, value)
    check(state.residual >= 0)
    return state


def reduction_parts(reduction: Reduction[_core.LeastSquares]) -> tuple[dict[str, Any], list[Any]]:
    state = reduction.state
    header = {
        "n": state.rows.used,
        "n_dropped": state.rows.dropped,
        "types": reduction.kinds,
        "levels": {name: {"labels": own.labels, "order": own.declared} for name, own in reduction.levels.items()},
        "predictors": reduction.predictors,
        "absorbed": reduction.absorbed,
        "cofactors": [(own.column, own.partner) for own in state.cofactors],
    }
    triangles = [r.array().T[np.tril_indices(r.rows)] for r in (state.r, state.within)]
    axes = [_axis_values(state.axes), [axis.inner_origin for axis in state.axes]]
    precision = [own.stored for own in state.precision]
    return header, [[state.log_weights], *axes, precision, *triangles, state.level_means.array()]


def reduction_from(
    header: dict[str, Any], values: Floats, absorbable: Callable[[Reduction[_core.LeastSquares]], dict[str, str]]
) -> Reduction[_core.LeastSquares]:
    """`absorbable` checks the columns against the model, and gives the factors that are terms by themselves."""
    state = _core.LeastSquares()
    state.rows.used, state.rows.dropped = _count(header["n"]), _count(header["n_dropped"])
    if state.rows.used == 0:
        return Reduction(state)
    levels = {name: Codebook(_labels(own["labels"]), _labels(own["order"])) for name, own in header["levels"].items()}
    keys = tuple(tuple((name, part) for name, part in key) for key in header["predictors"])
    check(all(kind in KINDS for kind in header["types"].values()) and all(own.labels for own in levels.values()))
    check(len(set(keys)) == len(keys) <= _core.MAX_PREDICTORS and all(keys))
    reduction = Reduction(state, dict(header["types"]), levels, keys)
    factors, absorbed, width = absorbable(reduction), header["absorbed"], len(keys) + 2
    count, triangle = 0 if absorbed is None else len(levels[factors[absorbed]].labels), width * (width + 1) // 2
    sizes = [1, 3 * width, width, width, triangle, triangle * bool(count), width * count]
    check(sum(sizes) == len(values))
    log_weights, axes, inner_origins, precision, r, within, means = np.split(values, np.cumsum(sizes)[:-1])
    check(r[0] != 0 and (means[::width] > 0).all() and (precision >= 0).all())
    own_axes = _axes(axes)
    for axis, origin in zip(own_axes, inner_origins.tolist(), strict=True):
        axis.inner_origin = origin
    state.log_weights, state.axes, state.r = log_weights[0], own_axes, _triangle(r, width)
    state.precision = [_precision(stored) for stored in precision.tolist()]
    state.cofactors = [_cofactor(column, partner, width) for column, partner in header["cofactors"]]
    check({own.column for own in state.cofactors}.issuperset(np.flatnonzero(inner_origins).tolist()))
    if count:
        state.within, state.level_means = _triangle(within, width), _core.Matrix(means.reshape(count, width).T)
    return Reduction(state, reduction.kinds, levels, keys, factors, absorbed)


def _labels(labels: Any) -> list[Any]:
    check(
        type(labels) is list and set(map(type, labels)) <= {str, int, float, bool} and len(set(labels)) == len(labels)
    )
    return list(labels)


def _triangle(values: Floats, width: int) -> _core.Matrix:
    transposed = np.zeros((width, width))
    transposed[np.tril_indices(width)] = values
    return _core.Matrix(transposed.T)


def _precision(stored: float) -> _core.Precision:
    precision = _core.Precision()
    precision.stored = stored
    return precision


def _cofactor(column: Any, partner: Any, width: int) -> _core.Cofactor:
    """An accumulator has a column for every level, so each cofactor is one column."""
    check(_count(partner) < _count(column) < width - 1)
    cofactor = _core.Cofactor()
    cofactor.column, cofactor.partner = column, partner
    return cofactor
