"""Lets a run finish its step and save before a signal ends it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from keras_gln.errors import Interrupted


@contextmanager
def deferred_signals(asked_to_stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM only sets the event. A second one acts as usual."""
    may_handle = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if may_handle else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def defer(*_: object) -> None:
        asked_to_stop.set()
        restore()

    for number in numbers:
        signal.signal(number, defer)
    try:
        yield
    finally:
        restore()


def stop_if_asked(asked_to_stop: threading.Event, step: int) -> None:
    if asked_to_stop.is_set():
        raise Interrupted(f"stopped at step {step}; the same command resumes it")
