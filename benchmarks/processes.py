"""The time and memory that another process takes."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_mb: float | None = None


def peak_mb(pid: int, is_done: Callable[[], object]) -> float:
    """Sampled from outside, because the kernel's own peak for a child starts at its parent's."""
    peak = 0
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while not is_done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    return peak / 1e6


def run_python(arguments: Sequence[object], folder: Path, python: str = sys.executable) -> Cost:
    """Run Python to its end, which must be a success."""
    command = [python, *map(str, arguments)]
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        peak = peak_mb(process.pid, lambda: process.poll() is not None)
        if process.wait():
            log.seek(0)
            raise ChildProcessError(f"{' '.join(command)}: {log.read().decode().strip()[-300:]}")
    return Cost(time.perf_counter() - start, peak)
