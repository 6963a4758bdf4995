"""Fits crops of any size and shape to a model's input, and puts the results together."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product

import numpy as np

from keras_gln.geometry import FACE_SIZE
from keras_gln.pipeline.engine import Engine
from keras_gln.pipeline.pixels import feather, resize_channels

MIN_OVERLAP = 0.25  # of a window
GROUP_PIXELS = 32 * FACE_SIZE**2  # of results
GROUPS_AT_ONCE = 2  # one alone leaves cores idle between layers, and while files are read


def enlarge_each(crops: Iterable[tuple[np.ndarray, Engine]], scale: int) -> Iterator[np.ndarray]:
    """Each crop by its engine, in order. Crops share calls, and memory does not grow with them."""
    group: list[Windows] = []
    pixels = 0
    under_way: deque[Future[list[np.ndarray]]] = deque()
    with ThreadPoolExecutor(GROUPS_AT_ONCE) as pool:
        for crop, engine in crops:
            if pixels >= GROUP_PIXELS:
                under_way.append(pool.submit(_enlarge_together, group, scale))
                group, pixels = [], 0
            if len(under_way) > GROUPS_AT_ONCE:
                yield from under_way.popleft().result()
            group.append(Windows(crop, engine))
            pixels += group[-1].inputs[..., 0].size * engine.scale**2
        last = _enlarge_together(group, scale)  # here, so that a small job starts no thread
        for earlier in under_way:
            yield from earlier.result()
        yield from last


def _enlarge_together(crops: list["Windows"], scale: int) -> list[np.ndarray]:
    inputs = defaultdict(list)
    for windows in crops:
        inputs[windows.batch].append(windows.inputs)
    outputs = {}
    for (engine, shape), parts in inputs.items():
        ends = np.cumsum([len(part) for part in parts])
        outputs[engine, shape] = iter(np.split(engine(np.concatenate(parts)), ends))
    return [windows.merge(next(outputs[windows.batch]), scale) for windows in crops]


class Windows:
    """The inputs that cover one head, with none of its pixels thrown away.

    They keep its own resolution, since a model does far worse on resampled pixels. A small head is
    mirrored out to fill one window, and a large one is covered by several that overlap.
    """

    def __init__(self, head: np.ndarray, engine: Engine) -> None:
        self._model_scale = engine.scale
        self._shape = head.shape[:2]
        height, width = window = (engine.size, engine.size) if engine.size else self._shape
        missing = [max(0, size - length) for size, length in zip(window, self._shape, strict=True)]
        self._padding = [(pixels // 2, pixels - pixels // 2) for pixels in missing]
        canvas = np.pad(head, [*self._padding, (0, 0)], "symmetric") if any(missing) else head
        self._padded_shape = canvas.shape[:2]
        self._corners = list(product(*map(_starts, self._padded_shape, window)))
        self.inputs = np.stack([canvas[y : y + height, x : x + width] for y, x in self._corners])
        self.batch = engine, self.inputs.shape[1:]  # crops that agree on this can share a call

    def merge(self, outputs: np.ndarray, scale: int) -> np.ndarray:
        """The head at `scale` times its size, given the model's output for each of `inputs`."""
        outputs = outputs.clip(0, 1)  # as a server does
        canvas = outputs[0] if len(outputs) == 1 else self._blend(outputs)
        canvas = resize_channels(canvas, *(scale * length for length in self._padded_shape))
        top, left = (scale * before for before, _ in self._padding)
        height, width = (scale * length for length in self._shape)
        return canvas[top : top + height, left : left + width]

    def _blend(self, outputs: np.ndarray) -> np.ndarray:
        """A window counts for most at its centre, where it has the most context."""
        weight = feather((FACE_SIZE, FACE_SIZE), FACE_SIZE / 2)
        height, width = (self._model_scale * length for length in self._padded_shape)
        total = np.zeros((height, width, outputs.shape[-1]), np.float32)
        weights = np.zeros((height, width, 1), np.float32)
        for corner, output in zip(self._corners, outputs, strict=True):
            top, left = (self._model_scale * start for start in corner)
            place = np.s_[top : top + FACE_SIZE, left : left + FACE_SIZE]
            total[place] += weight * output
            weights[place] += weight
        return total / weights


def _starts(length: int, size: int) -> list[int]:
    count = 1 + math.ceil((length - size) / (size * (1 - MIN_OVERLAP)))
    return [round(number * (length - size) / max(count - 1, 1)) for number in range(count)]
