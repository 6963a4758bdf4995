"""Spreads work over the cores. No thread outlives its job, so a process may fork after one."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MOST_WORKERS = 16  # each holds its own copy of a network, and all share one interpreter lock

_this_thread = threading.local()


def worker_count() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_WORKERS)


def is_worker() -> bool:
    return getattr(_this_thread, "is_worker", False)


def in_parallel(
    work: Callable[[Item], Outcome], items: Iterable[Item]
) -> Generator[Outcome, None, None]:
    """`map`, on threads, with only a few items under way at a time.

    Calls may nest. The outermost one with more than one item takes the cores, and the rest are
    plain loops.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or is_worker():
        yield from map(work, chain(first, items))
        return
    workers = worker_count()
    under_way: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(workers, initializer=_become_worker)
    items = chain(iter(first), items)
    del first  # or those two would be held for the whole job
    try:
        for item in items:
            under_way.append(pool.submit(work, item))
            if len(under_way) > 2 * workers:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_groups(
    items: Iterable[Item], weigh: Callable[[Item], float], limit: float
) -> Iterator[list[Item]]:
    """Consecutive items, gathered until their weights reach `limit`."""
    group: list[Item] = []
    weight = 0.0
    for item in items:
        group.append(item)
        weight += weigh(item)
        if weight >= limit:
            yield group
            group, weight = [], 0.0
    if group:
        yield group


def _become_worker() -> None:
    _this_thread.is_worker = True
