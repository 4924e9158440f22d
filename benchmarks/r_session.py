"""An R process that holds a frame, so that a fit can be timed without R's start-up."""

import shutil
import subprocess
import tempfile
import weakref
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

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
        print(expression, file=self.process.stdin, flush=True)
        answer = next(line for line in self.process.stdout if line.startswith("answer"))  # packages print too
        return np.array(answer.split()[1:], float)
