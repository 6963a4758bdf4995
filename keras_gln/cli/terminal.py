"""Printing."""

import logging
import sys
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

BAR_DELAY = 2  # seconds


def report(problem: object) -> None:
    """Print one line, clear of any progress bar."""
    from tqdm import tqdm

    tqdm.write(f"gln: {printable(str(problem))}", file=sys.stderr)


def printable(text: str) -> str:
    """On one line and harmless to a terminal, whatever characters a file's name holds."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class ReportHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(record.getMessage())


def progress_bar(total: int, done: float = 0, delay: float = BAR_DELAY) -> "tqdm":
    """Appears only on a terminal, and only once the work has turned out to be long."""
    from tqdm import tqdm

    return tqdm(
        total=total,
        initial=done,
        bar_format="{l_bar}{bar}| {remaining} left",
        delay=delay,
        disable=None,
        leave=False,
    )


class LateProgress:
    """A `progress_bar` that is made only once it is due, since a short job takes less than that."""

    def __init__(self, total: int) -> None:
        self._total, self._finished = total, 0
        self._due = time.monotonic() + BAR_DELAY
        self._bar: tqdm | None = None

    def show(self, share: float) -> None:
        """`share` is how much of the next item is done."""
        if self._bar is not None:
            self._bar.update(max(0, self._finished + share - self._bar.n))
        elif time.monotonic() > self._due:
            self._bar = progress_bar(self._total, self._finished + share, delay=0)

    def finish_one(self) -> None:
        self._finished += 1
        self.show(0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def print_table(rows: Iterable[Mapping[str, str]]) -> None:
    from tabulate import tabulate

    print(tabulate(list(rows), headers="keys", disable_numparse=True), end="\n\n", flush=True)
