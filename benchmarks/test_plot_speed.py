"""From a fitted result of five million rows to a saved PNG."""

from io import BytesIO

import numpy as np
import pytest
from matplotlib import pyplot

import covary as cv

RESULTS = {
    "correlate": lambda x, y: cv.correlate(x, y),
    "ols": lambda x, y: cv.ols(x, y),
    "logit": lambda x, y: cv.logit(x, y > 1),
    "check": lambda x, y: cv.ols(x, y).check(),
}


@pytest.mark.parametrize("fit", RESULTS.values(), ids=RESULTS)
def test_plot(benchmark, fit):
    x, noise = np.random.default_rng(1).normal(size=(2, 5_000_000))
    result = fit(x, x + noise)

    def draw():
        result.plot().savefig(png := BytesIO())
        pyplot.close()
        return png.getvalue()

    assert benchmark.pedantic(draw, rounds=2).startswith(b"\x89PNG")
