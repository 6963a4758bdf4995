"""Sets a process up: TensorFlow and LiteRT without their notes, and memory that is reused."""

import ctypes
import gc
import logging
import os
import platform
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

SILENT = "3"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # for glibc's `mallopt`

_REDIRECTING = threading.RLock()


def import_tensorflow_quietly(onednn: bool = False) -> None:
    """For programs that own their terminal. Set TF_CPP_MIN_LOG_LEVEL=0 to hear everything.

    Args:
        onednn: Use oneDNN on any x86 CPU, where TensorFlow would want AVX-512. It is a quarter
            faster, but hundreds of times slower on a batch of one whose weights are variables. So
            this is for programs that never run such a batch.
    """
    if "tensorflow" in sys.modules:
        return
    if onednn and platform.machine() in ("x86_64", "AMD64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # The import makes many objects that live for good, and collecting would scan them often.
    gc.disable()
    is_silent = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", SILENT) == SILENT
    with without_native_logs() if is_silent else nullcontext():
        import tensorflow as tf

        tf.config.list_physical_devices()
    if is_silent:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        logging.getLogger("tensorflow").setLevel(logging.ERROR)
    gc.freeze()
    gc.enable()


def occupy_standard_descriptors() -> None:
    """A daemon may have closed 0 to 2. A picture would then open as stderr, and get the notes."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


@contextmanager
def without_native_logs(containing: bytes = b"") -> Iterator[None]:
    """Drops the lines of stderr that contain this. Some notes obey no log level."""
    occupy_standard_descriptors()
    with _REDIRECTING, tempfile.TemporaryFile() as held:
        terminal = os.dup(2)
        try:
            os.dup2(held.fileno(), 2)
            yield
        finally:
            os.dup2(terminal, 2)
            held.seek(0)
            with open(terminal, "wb") as stream:
                stream.writelines(line for line in held if containing not in line)


def reuse_freed_memory(one_heap: bool = False) -> None:
    """For programs that own their process.

    By default glibc hands each large buffer back to the system, and faulting it in again takes
    several times as long as sending it over loopback.

    Args:
        one_heap: For many threads that take turns. Each of glibc's heaps would otherwise grow to
            the most that its own threads ever needed.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 64 * 2**20)
        if one_heap:
            mallopt(M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Hands back all that was kept for reuse, once there is no work to reuse it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
