"""The core's states as values that pickle takes, to send between processes that run the same covary.

This is no stored format: it copies today's fields by name, and checks nothing.
"""

from typing import Any, NamedTuple

from covary import _core


class _Matrix(NamedTuple):
    values: Any


class _Struct(NamedTuple):
    kind: Any
    fields: dict[str, Any]


def flatten(value: Any) -> Any:
    kind = type(value)
    if kind is _core.Matrix:
        return _Matrix(value.array())
    if kind.__module__ == _core.__name__ and hasattr(kind, "_fields"):
        return _Struct(kind, {name: flatten(getattr(value, name)) for name in value._fields})
    return kind(map(flatten, value)) if _is_nested(value) else value


def rebuild(value: Any) -> Any:
    """Each call makes new states, which the caller may change."""
    if isinstance(value, _Matrix):
        return _core.Matrix(value.values)
    if isinstance(value, _Struct):
        state = value.kind()
        for name, item in value.fields.items():
            setattr(state, name, rebuild(item))
        return state
    return type(value)(map(rebuild, value)) if _is_nested(value) else value


def _is_nested(value: Any) -> bool:
    return type(value) in (list, tuple) and not {float, int, str}.issuperset(map(type, value))
