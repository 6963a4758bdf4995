"""Spreads work over the cores. No thread outlives its job, so a process may fork after one."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import TypeVar

from keras_gln.errors import InputError

Item = TypeVar("Item")
Output = TypeVar("Output")

THREADS_VARIABLE = "KERAS_GLN_THREADS"
MOST_WORKERS = 16  # each holds its own copy of a network, and all share one interpreter lock


class _ThisThread(threading.local):
    is_worker = False
    limit: int | None = None


_this_thread = _ThisThread()


def thread_count() -> int:
    """What `thread_limit` or the environment asks for, or else the cores that may be used."""
    if _this_thread.limit:
        return _this_thread.limit
    if asked := os.environ.get(THREADS_VARIABLE, "").strip():
        return check_threads(int(asked) if asked.isdecimal() else asked, THREADS_VARIABLE)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota(), MOST_WORKERS))


def check_threads(count: object, name: str = "threads") -> int:
    if not isinstance(count, Integral) or int(count) < 1:
        raise InputError(f"{name} must be a whole number from 1 up, not {count!r}")
    return int(count)


@contextmanager
def thread_limit(count: int | None) -> Iterator[None]:
    """Sets `thread_count` for the calling thread. None leaves it as it is."""
    before = _this_thread.limit
    _this_thread.limit = count or before
    try:
        yield
    finally:
        _this_thread.limit = before


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The cores' worth of time that Linux allows this process, which in a container sees more."""
    quotas = [math.inf]
    for group in _control_groups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with suppress(OSError, ValueError):  # a group without a quota says "max" or -1
                quota, period = " ".join((group / name).read_text() for name in names).split()
                quotas.append(int(quota) / int(period))
    return min(quota for quota in quotas if quota > 0)


def is_worker() -> bool:
    return _this_thread.is_worker


def in_parallel(
    work: Callable[[Item], Output], items: Iterable[Item], threads: int | None = None
) -> Generator[Output, None, None]:
    """`map`, on threads, with only a few items under way at a time.

    Calls may nest. The outermost one with more than one item and thread takes the cores, and the
    rest are plain loops.
    """
    threads = 1 if is_worker() else threads or thread_count()
    items = iter(items)
    first = list(islice(items, 2)) if threads > 1 else []
    if len(first) < 2:
        yield from map(work, chain(first, items))
        return
    under_way: deque[Future[Output]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=_become_worker)
    items = chain(iter(first), items)
    del first  # or those two would be held for the whole job
    try:
        for item in items:
            under_way.append(pool.submit(work, item))
            if len(under_way) > 2 * threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, none of them None. Another thread makes the next while each is being used."""
    threads = 1 if is_worker() else thread_count()

    def make() -> Item | None:
        with thread_limit(threads):
            return next(items, None)

    if threads == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(make)
        while (item := coming.result()) is not None:
            coming = pool.submit(make)
            yield item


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


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's group, and of those above it, whose quotas bind it too."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_bytes().splitlines() if memberships.exists() else ():
        _, controllers, name = os.fsdecode(line).split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            mount, group = root / "sys/fs/cgroup" / controllers, Path(name.lstrip("/"))
            yield from (mount / each for each in (group, *group.parents))
