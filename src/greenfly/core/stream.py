"""Working on a few photos at once, so that reading one overlaps with counting another."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

IN_FLIGHT = 3


def stream(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Generator[Outcome]:
    """Like `map`, in order, with at most `IN_FLIGHT` items begun and not yet handed over."""
    executor = ThreadPoolExecutor(IN_FLIGHT, thread_name_prefix="greenfly-photo")
    begun: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            begun.append(executor.submit(work, item))
            if len(begun) == IN_FLIGHT:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
