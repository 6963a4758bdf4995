"""The order of examples. In a stream, each depends on nothing but the seed and its place.

So a run sees the same examples however often it is resumed, and however many workers share it.
"""

import atexit
import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import get_ident

import numpy as np
import tensorflow as tf

ROUND = 1000  # places, in which each source gets its share
QUIET, PATIENCE = 0.3, 10  # seconds

MakeExample = Callable[[int, np.random.Generator], Sequence[np.ndarray]]

_busy_until: dict[int, float] = {}  # by thread


class StreamOrder:
    """Says which source, and which of its items, a place in the stream holds.

    Each source is gone through whole, in a new order each time.
    """

    def __init__(self, sizes: Sequence[int], shares: Sequence[float], seed: Sequence[int]) -> None:
        self._seed, self._sizes = seed, sizes
        self._turns = np.maximum(1, np.round(ROUND * np.divide(shares, sum(shares)))).astype(int)
        turns = [(source, n) for source, count in enumerate(self._turns) for n in range(count)]
        self._round = sorted(turns, key=lambda turn: (turn[1] + 0.5) / self._turns[turn[0]])
        self._shuffled = lru_cache(2 * len(sizes))(self._shuffle)

    def __getitem__(self, place: int) -> tuple[int, int, np.random.Generator]:
        """The source, the item, and the example's own random numbers."""
        rounds, rest = divmod(place, len(self._round))
        source, turn = self._round[rest]
        epoch, rank = divmod(rounds * int(self._turns[source]) + turn, self._sizes[source])
        rng = np.random.default_rng([*self._seed, 0, place])
        return source, int(self._shuffled(source, epoch)[rank]), rng

    def _shuffle(self, source: int, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([*self._seed, 1 + source, epoch])
        return rng.permutation(self._sizes[source])


def places(first_step: int, batch_size: int, part: slice) -> tf.data.Dataset:
    """The given `part` of each batch's places, from `first_step` on."""
    own = np.arange(batch_size)[part]
    return tf.data.Dataset.counter(first_step).map(lambda step: step * batch_size + own)


def endless_batches(
    make: MakeExample,
    shapes: Sequence[tuple[int, ...]],
    count: int,
    seed: int,
    first_step: int,
    batch_size: int,
    part: slice,
) -> tf.data.Dataset:
    """A stream of the float32 examples that `make` draws from `count` items."""
    order = StreamOrder([count], [1], [seed])

    def make_batch(some: np.ndarray) -> list[np.ndarray]:
        examples = (make(*order[place][1:]) for place in some.tolist())
        return [np.stack(parts) for parts in zip(*examples, strict=True)]

    specs = [tf.TensorSpec((None, *shape)) for shape in shapes]
    return through_python(places(first_step, batch_size, part), make_batch, specs).prefetch(2)


def through_python(
    keys: tf.data.Dataset, make: Callable[..., list[np.ndarray]], specs: Sequence[tf.TensorSpec]
) -> tf.data.Dataset:
    """`keys.map(make)`, for a NumPy function."""

    def watched(*arguments: np.ndarray) -> list[np.ndarray]:
        _busy_until[get_ident()] = math.inf
        try:
            return make(*arguments)
        finally:
            _busy_until[get_ident()] = time.monotonic() + QUIET

    def load(*arguments: tf.Tensor) -> tuple[tf.Tensor, ...]:
        made = tf.numpy_function(watched, arguments, [spec.dtype for spec in specs])
        return tuple(map(tf.ensure_shape, made, [spec.shape for spec in specs]))

    return keys.map(load, num_parallel_calls=tf.data.AUTOTUNE)


@atexit.register
def _let_buffers_fill() -> None:
    """A process hangs for good if Python shuts down while a pipeline reads ahead through it."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < min(deadline, max([0, *_busy_until.values()])):
        time.sleep(0.02)
