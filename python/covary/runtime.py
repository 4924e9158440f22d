"""Threads and instruction sets."""

from contextlib import suppress
from numbers import Integral
from typing import Any

from covary import _core


def set_threads(count: int | None) -> None:
    """Use at most `count` threads in each call; `None` restores the default. Results do not depend on it.

    The default is the least of the CPU affinity, the container's CPU quota and `OMP_NUM_THREADS`.
    """
    if count is not None and not (isinstance(count, Integral) and 1 <= count <= 4096):
        raise _core.DataError(f"The thread count must be a whole number from 1 to 4096, or None, not {count!r}.")
    _core.set_thread_count(count or 0)


def build_info() -> dict[str, Any]:
    """The version, the compiler, the thread count, and the instruction sets in use and available."""
    return {
        "version": _core.VERSION,
        "compiler": _core.COMPILER,
        "instruction_set": _core.instruction_set(),
        "instruction_sets": _core.instruction_sets(),
        "threads": _core.thread_count(),
    }


def join_threadpoolctl() -> None:
    """Lets threadpoolctl, if it is installed, see and limit the threads. It remembers a library that it once found
    no controller for, so this must happen as the core is loaded."""
    with suppress(ImportError):
        from threadpoolctl import LibController, register

        class Controller(LibController):  # type: ignore[misc]
            user_api = internal_api = "covary"
            filename_prefixes = ("_core.",)
            check_symbols = ("covary_thread_count",)

            def get_num_threads(self) -> int:
                return _core.thread_count()

            def set_num_threads(self, count: int) -> None:
                # A limit ends by setting the earlier count, which if it was the default must stay the default.
                _core.set_thread_count(0)
                if count != _core.thread_count():
                    _core.set_thread_count(count)

            def get_version(self) -> str:
                return _core.VERSION

        register(Controller)
