"""Decides when each call may run, so that memory is bounded and small calls pass large ones.

Work is weighed in the pixels of its results. It falls into a size class, and waits only for calls
of its own class, in their order of arrival.
"""

import math
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition

import numpy as np

from keras_gln.errors import InputError, ServerError
from keras_gln.runtime.grpc import MAX_MESSAGE_BYTES
from keras_gln.threads import thread_count, thread_limit

Tensors = dict[str, np.ndarray]  # by alias. Strings are bytes, in arrays of objects

SIZE_CLASSES = (256**2, 1024**2, 4096**2)  # the most pixels in each but the last
SMALL_CALL_PIXELS, SMALL_CALL_BYTES = SIZE_CLASSES[1], 2**20
LARGEST_AT_ONCE = 2  # each uses every core, except while it decodes and encodes
MAX_HELD_BYTES = 256 * 2**20  # of the requests in memory, and again of the answers
LONGEST_CALL = 3600  # seconds


class TooLargeError(InputError):
    """A request is past a limit on its size."""


@dataclass
class _Lane:
    """The calls of one size class, each with its pixels."""

    slots: int
    budget: float
    waiting: dict["Call", int] = field(default_factory=dict)
    running: dict["Call", int] = field(default_factory=dict)

    def has_room_for(self, call: "Call") -> bool:
        fits = not self.running or sum(self.running.values()) + self.waiting[call] <= self.budget
        return fits and len(self.running) < self.slots and call is next(iter(self.waiting))


class Admission:
    """One for the whole server.

    Args:
        max_requests: So many small calls, and so many others, may run or wait.
        budget: The pixels that the largest class may work on at once. Each smaller class has a
            quarter of what the next one has, or else room for one call.
    """

    def __init__(self, max_requests: int, budget: int) -> None:
        self.max_requests, self.budget, self._cores = max_requests, budget, thread_count()
        slots = [self._cores] * len(SIZE_CLASSES) + [LARGEST_AT_ONCE]
        self._lanes = [
            _Lane(count, budget / 4 ** (len(SIZE_CLASSES) - number))
            for number, count in enumerate(slots)
        ]
        self._request_bytes: dict[Call, int] = {}
        self._answer_bytes: dict[Call, int] = {}
        self._changed = Condition()

    def running(self) -> list[int]:
        with self._changed:
            return [pixels for lane in self._lanes for pixels in lane.running.values()]

    def waiting(self) -> list[int]:
        with self._changed:
            return [pixels for lane in self._lanes for pixels in lane.waiting.values()]

    def hold_request(self, call: "Call", size: int) -> None:
        with self._changed:
            call.check()
            self._request_bytes[call] = max(size, self._request_bytes.get(call, 0))
            if size > SMALL_CALL_BYTES and sum(self._request_bytes.values()) > MAX_HELD_BYTES:
                del self._request_bytes[call]
                raise _overloaded()

    def hold_answer(self, call: "Call", size: int) -> None:
        with self._changed:
            call.check()
            self._answer_bytes[call] = size

    def release(self, call: "Call") -> None:
        with self._changed:
            self._request_bytes.pop(call, None)
            self._answer_bytes.pop(call, None)
            self._changed.notify_all()

    @contextmanager
    def turn(self, call: "Call", pixels: int) -> Iterator[int]:
        """Waits until the call may run, and yields the number of threads that it should use."""
        lane, is_small = self._lanes[bisect_left(SIZE_CLASSES, pixels)], pixels <= SMALL_CALL_PIXELS

        def may_start() -> bool:
            call.check()
            callers_keep_up = sum(self._answer_bytes.values()) <= MAX_HELD_BYTES
            return lane.has_room_for(call) and (is_small or callers_keep_up)

        with self._changed:
            others = self.running() + self.waiting()
            if sum((each <= SMALL_CALL_PIXELS) == is_small for each in others) >= self.max_requests:
                raise _overloaded()
            lane.waiting[call] = pixels
            try:
                self._changed.wait_for(may_start)
                lane.running[call] = pixels
            finally:
                del lane.waiting[call]
                self._changed.notify_all()
            sharing = 1 if lane is self._lanes[-1] else len(lane.running)
        try:
            yield math.ceil(self._cores / sharing)
        finally:
            with self._changed:
                del lane.running[call]
                self._changed.notify_all()


class Call:
    """One request, from its first byte until its answer is sent or its caller has gone.

    Attributes:
        model: The name of the model that it reached, for the metrics.
    """

    def __init__(self, admission: Admission, seconds: float = LONGEST_CALL) -> None:
        self.model = ""
        self._admission, self._has_ended = admission, False
        self._deadline = time.monotonic() + min(seconds, LONGEST_CALL)

    def hold(self, size: int) -> None:
        """Say that the request takes at least this many bytes, before it does."""
        check_request_size(size)
        self._admission.hold_request(self, size)

    @contextmanager
    def turn(self, pixels: int) -> Iterator[None]:
        with self._admission.turn(self, pixels) as threads, thread_limit(threads):
            yield

    def run(self, pixels: int, work: Callable[[], Tensors]) -> Tensors:
        """Makes the answer in its turn."""
        with self.turn(pixels):
            outputs = work()
            self._admission.hold_answer(self, sum(map(_size, outputs.values())))
            return outputs

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def check(self) -> None:
        """Long work calls this often, and so stops once nobody waits for it."""
        if self.seconds_left() <= 0:
            raise ServerError("the call's deadline has passed", "DEADLINE_EXCEEDED")
        if self._has_ended:
            raise ServerError("the caller has gone", "CANCELLED")

    def end(self) -> None:
        self._has_ended = True
        self._admission.release(self)


def check_request_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise TooLargeError(f"the request is too large; the limit is {MAX_MESSAGE_BYTES} bytes")


def _size(values: np.ndarray) -> int:
    return sum(map(len, values.flat)) if values.dtype == object else values.nbytes


def _overloaded() -> ServerError:
    return ServerError("the server is overloaded; try again shortly", "RESOURCE_EXHAUSTED")
