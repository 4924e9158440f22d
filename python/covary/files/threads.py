"""Reading ahead on other threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from covary import _core

T = TypeVar("T")
R = TypeVar("R")


def mapped(function: Callable[[T], R], items: Iterable[T], most_threads: int) -> Iterator[tuple[T, R]]:
    """Each item with its result, in order. No more are begun than there are threads, which `set_threads` limits."""
    threads = min(most_threads, _core.thread_count())
    pending: deque[tuple[T, Future[R]]] = deque()
    with ThreadPoolExecutor(threads, "covary-reader") as pool:
        for item in items:
            pending.append((item, _begun(pool if threads > 1 else None, function, item)))
            if len(pending) >= threads:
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
