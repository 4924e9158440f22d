"""An R process that holds a frame, so that a fit can be timed without R's start-up."""

import shutil
import subprocess
import tempfile
import time
import weakref
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from jobs import AbsentPeerError

SERVE = """
requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  parsed <- str2lang(request)
  started <- Sys.time()
  answer <- eval(parsed)
  ended <- Sys.time()
  cat("\\nanswer", sprintf("%.17g", c(as.numeric(ended) - as.numeric(started), answer)), "\\n")
  flush(stdout())
}
"""


@cache
def has_package(package):
    command = ["Rscript", "-e", f"library({package})"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def clock_without_pipe():
    """A timer for pytest-benchmark that stands still while a request or an answer is on its way."""
    return time.perf_counter() - RSession.seconds_in_pipe


class RSession:
    seconds_in_pipe = 0.0  # of all sessions so far: each round trip, less the time that R itself measured

    def __init__(self, package, frame):
        if not has_package(package):
            raise AbsentPeerError
        self.process = subprocess.Popen(
            ["Rscript", "-e", SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        weakref.finalize(self, self.process.communicate)
        self.ask(f"{{library({package}); {'setFixest_nthreads(0);' * (package == 'fixest')} data <- list(); 0}}")
        with tempfile.TemporaryDirectory() as folder:
            for name, column in frame.items():
                is_text = not pd.api.types.is_numeric_dtype(column)
                np.asarray(column.factorize(sort=True)[0] if is_text else column, float).tofile(
                    path := Path(folder, name)
                )
                read = f"readBin('{path}', 'double', {len(frame)})"
                self.ask(f"{{data${name} <- {f'factor(as.integer({read}))' if is_text else read}; 0}}")
        self.ask("{data <- as.data.frame(data); 0}")

    def ask(self, expression):
        start = time.perf_counter()
        print(expression, file=self.process.stdin, flush=True)
        reply = next(line for line in self.process.stdout if line.startswith("answer"))  # packages print too
        numbers = np.array(reply.split()[1:], float)
        seconds_in_r = float(numbers[0])
        RSession.seconds_in_pipe += time.perf_counter() - start - seconds_in_r
        return numbers[1:]
