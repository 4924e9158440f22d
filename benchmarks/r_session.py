"""An R process that holds a frame, so that a fit can be timed without R's start-up."""

import shutil
import subprocess
import tempfile
import weakref
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from harness import AbsentPeerError

SERVE = """
requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  cat("\\nanswer", sprintf("%.17g", eval(str2lang(request))), "\\n")
  flush(stdout())
}
"""


@cache
def has_package(package):
    command = ["Rscript", "-e", f"library({package})"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


class RSession:
    def __init__(self, package, frame):
        if not has_package(package):
            raise AbsentPeerError
        self.process = subprocess.Popen(
            ["Rscript", "-e", SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        weakref.finalize(self, self.process.communicate)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.csv")
            pl.from_pandas(frame).write_csv(path)
            threads = "setFixest_nthreads(0);" if package == "fixest" else ""
            self.ask(f"{{library({package}); {threads} data <- read.csv('{path}', stringsAsFactors = TRUE); 0}}")

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        answer = next(line for line in self.process.stdout if line.startswith("answer"))  # packages print too
        return np.array(answer.split()[1:], float)
