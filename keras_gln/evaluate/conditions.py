"""The benchmark's five ways of shrinking a face, and the second paper's."""

import math
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from keras_gln.data.camera import TWO_STEP_CAMERA, Camera
from keras_gln.data.framing import LFW_HEAD, Portrait
from keras_gln.media.pixels import BICUBIC

CONDITIONS = {
    "clean": Camera(),
    "resized": Camera(resampler=BICUBIC),
    "jpeg": Camera(resampler=BICUBIC, jpeg_quality=75),
    "noisy": Camera(resampler=BICUBIC, noise=5),
    "loose": Camera(resampler=BICUBIC),
}
WHOLE = "whole"  # the uncropped picture

Pair = tuple[np.ndarray, np.ndarray]


def benchmark_pairs(
    portraits: Iterable[Portrait], scale: int, conditions: Collection[str]
) -> Iterator[dict[str, Pair]]:
    """For each portrait, a model's input and the 8-bit truth under each condition.

    The five are always drawn, so that one's random numbers don't depend on which others are scored.
    """
    rng = np.random.default_rng(0)
    for portrait in portraits:
        truths = dict.fromkeys(CONDITIONS, portrait.framed()) | {
            "loose": _framed_by_hand(portrait, rng)
        }
        pairs = {
            name: (CONDITIONS[name].shoot(truth, scale, rng)[..., None], truth)
            for name, truth in truths.items()
        }
        if WHOLE in conditions:
            height, width = (max(16, side // 8 * 8) for side in portrait.picture.size[::-1])
            truth = np.asarray(portrait.picture.crop((0, 0, width, height)))
            pairs[WHOLE] = TWO_STEP_CAMERA.shoot(truth, scale, rng)[..., None], truth
        yield pairs


def _framed_by_hand(portrait: Portrait, rng: np.random.Generator) -> np.ndarray:
    degrees, zoom = rng.uniform(-12, 12), rng.uniform(0.85, 1.15)
    shift = rng.uniform(-10, 10, 2) / LFW_HEAD  # measured in the tilted picture
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return portrait.reframed(zoom, np.array([[cos, -sin], [sin, cos]]) @ shift, degrees)
