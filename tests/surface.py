"""Calls on everything that a result makes public, for laws that must hold of them all."""

import pickle
from functools import partial

import numpy as np

import covary as cv

PICTURES = ("plot", "to_html")  # slow, so their tests call them


def is_result(value):
    return hasattr(value, "to_dict") and type(value).__module__.startswith("covary")


def argument_lists(result, new):
    """The ways to call each method that has arguments."""
    if "x0" in getattr(result, "terms", ()):
        new = new["x"]
    resampling = {"reps": 30, "seed": 1}
    return {
        "predict": [{"new": new}],
        "predict_interval": [{"new": new}, {"new": new, "kind": "prediction"}],
        "bootstrap": [resampling, resampling | {"method": "bca"}],
        "permutation_test": [resampling, *(resampling | {"term": term} for term in getattr(result, "terms", ())[-1:])],
        "anova": [{"type": 1}, {"type": 2}],
        "test": [{"slope": 1}, {"intercept": 1}],
        "without": [{"rows": [0]}],
    }


def outcome(call):
    try:
        return call()
    except cv.DataError as error:
        return error


def everything_of(result, new):
    """The name and value, or DataError, of each attribute, method, term and group. `new` is a row to predict."""
    arguments = argument_lists(result, new)
    for name in dir(result):
        if name.startswith("_") or name in PICTURES or name == "to_bytes":
            continue
        value = outcome(partial(getattr, result, name, None))  # some attributes belong only to some options
        if not callable(value):
            yield name, value
            continue
        for options in arguments.get(name, [{}]):
            answer = outcome(partial(value, **options))
            yield name, (outcome(partial(next, answer, None)) if name == "items" else answer)
    for key in list(result)[:3] if hasattr(result, "__iter__") else ():
        value = outcome(partial(result.__getitem__, key))
        is_rolling = isinstance(getattr(value, "estimate", None), np.ndarray) and not is_result(value)
        yield "item", cv.Estimate(*(getattr(value, name) for name in cv.Estimate.__slots__)) if is_rolling else value
    yield "str", str(result)
    yield "html", result._repr_html_()
    yield "stored", pickle.loads(pickle.dumps(result))
    yield "stored", cv.from_bytes(result.to_bytes())
