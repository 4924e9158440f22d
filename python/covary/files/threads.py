"""Reading ahead on other threads, and those of polars."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

from covary import _core
from covary.errors import DataError

T = TypeVar("T")
R = TypeVar("R")


@cache
def _first_process() -> int:
    return os.getpid()


def require_polars_threads() -> None:
    """polars starts its threads once. In a process that was forked after that, it would wait for them for ever."""
    if _first_process() != os.getpid():
        raise DataError(
            "This process was forked from one that has read files with polars, whose threads do not survive a fork. "
            'Start it with `multiprocessing.get_context("spawn")`.'
        )


def mapped(function: Callable[[T], R], items: Iterable[T], most_threads: int) -> Iterator[tuple[T, R]]:
    """Each item with its result, in order. It reads ahead by one item for each thread that `set_threads` allows."""
    threads = min(most_threads, _core.thread_count())
    pending: deque[tuple[T, Future[R]]] = deque()
    with ThreadPoolExecutor(threads, "covary-reader") as pool:
        for item in items:
            pending.append((item, _begun(pool if threads > 1 else None, function, item)))
            if len(pending) > threads:
                first, future = pending.popleft()
                yield first, future.result()
        yield from ((item, future.result()) for item, future in pending)


def _begun(pool: ThreadPoolExecutor | None, function: Callable[[T], R], item: T) -> Future[R]:
    if pool is not None:
        with suppress(RuntimeError):  # the system has no thread to give
            return pool.submit(function, item)
    done: Future[R] = Future()
    done.set_result(function(item))
    return done
