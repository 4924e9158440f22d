"""A progress bar that appears only in a long run, and only where a person is watching."""

import sys
import time
from typing import Any

DELAY_SECONDS = 2.0


class Progress:
    def __init__(self, total: int | None, label: str, unit: str = " draws") -> None:
        self.total = total
        self.label = label
        self.unit = unit
        self.start = time.perf_counter()
        self.bar: Any = None

    def reach(self, done: int) -> None:
        if self.bar is not None:
            self.bar.update(done - self.bar.n)
        elif time.perf_counter() - self.start > DELAY_SECONDS and done != self.total and _is_watched():
            from tqdm import tqdm

            self.bar = tqdm(
                total=self.total, initial=done, desc=self.label, unit=self.unit, unit_scale=True, leave=False
            )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
