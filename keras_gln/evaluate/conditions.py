"""The benchmark's five ways of shrinking a face."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from keras_gln.data.camera import Camera
from keras_gln.data.framing import LFW_HEAD, Portrait
from keras_gln.pipeline.pixels import BICUBIC

CONDITIONS = {
    "clean": Camera(),
    "resized": Camera(resampler=BICUBIC),
    "jpeg": Camera(resampler=BICUBIC, jpeg_quality=75),
    "noisy": Camera(resampler=BICUBIC, noise=5),
    "loose": Camera(resampler=BICUBIC),
}

Pair = tuple[np.ndarray, np.ndarray]


def benchmark_pairs(portraits: Iterable[Portrait], scale: int) -> Iterator[dict[str, Pair]]:
    """For each portrait, a model's input and the 8-bit truth under every condition.

    All five are always drawn, so that one's random numbers don't depend on which others are scored.
    """
    rng = np.random.default_rng(0)
    for portrait in portraits:
        truths = dict.fromkeys(CONDITIONS, portrait.framed()) | {
            "loose": _framed_by_hand(portrait, rng)
        }
        yield {
            name: (CONDITIONS[name].shoot(truth, scale, rng)[..., None], truth)
            for name, truth in truths.items()
        }


def _framed_by_hand(portrait: Portrait, rng: np.random.Generator) -> np.ndarray:
    degrees, zoom = rng.uniform(-12, 12), rng.uniform(0.85, 1.15)
    shift = rng.uniform(-10, 10, 2) / LFW_HEAD  # measured in the tilted picture
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return portrait.reframed(zoom, np.array([[cos, -sin], [sin, cos]]) @ shift, degrees)
