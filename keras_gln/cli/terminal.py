"""Printing."""

import logging
import sys
from collections.abc import Iterable, Mapping

from tqdm import tqdm


def report(problem: object) -> None:
    """Print one line, clear of any progress bar, whatever characters a file's name holds."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(problem))
    tqdm.write(f"gln: {line}", file=sys.stderr)


class ReportHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(record.getMessage())


def progress_bar(total: int) -> tqdm:
    """Appears only on a terminal, and only once the work has turned out to be long."""
    return tqdm(
        total=total,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        delay=2,
        disable=None,
        leave=False,
    )


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def print_table(rows: Iterable[Mapping[str, str]]) -> None:
    from tabulate import tabulate

    print(tabulate(list(rows), headers="keys", disable_numparse=True), end="\n\n", flush=True)
