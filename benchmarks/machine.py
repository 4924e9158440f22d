"""What the figures were measured on, and how fast it can go."""

import platform
import re
import shutil
import subprocess
import timeit
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

import covary as cv

PEERS = "numpy scipy pandas polars polars-ds polars-ols scikit-learn scikit-learn-intelex statsmodels pyfixest numbagg"
R_VERSIONS = """
cat("R", format(getRversion()))
for (name in intersect(c("fixest", "robslopes"), .packages(TRUE))) cat(",", name, format(packageVersion(name)))
"""


@cache
def limits():
    """Bytes read and operations done per second on all cores, as BLAS's dot and matrix products reach at best."""
    vector = np.ones(5 * 10**7)
    square = np.ones((2000, 2000))
    read = min(timeit.repeat(lambda: vector @ vector, number=1))
    multiply = min(timeit.repeat(lambda: square @ square, number=1))
    return vector.nbytes / read, 2 * len(square) ** 3 / multiply


def floor_seconds(work):
    return max(amount / rate for amount, rate in zip(work, limits(), strict=True))


def hardware():
    info = cv.build_info()
    bandwidth, rate = limits()
    processor = platform.processor() or platform.machine()
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return (
        f"{processor}, {info['threads']} threads, {info['instruction_set']}, {platform.system()}; "
        f"measured {bandwidth / 1e9:.0f} GB/s and {rate / 1e9:.0f} GFLOP/s"
    )


@cache
def versions():
    info = cv.build_info()
    found = [f"covary {info['version']} ({info['compiler']})", f"Python {platform.python_version()}"]
    for name in PEERS.split():
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    if shutil.which("Rscript"):
        found.append(subprocess.check_output(["Rscript", "-e", R_VERSIONS], text=True))
    return ", ".join(found)
