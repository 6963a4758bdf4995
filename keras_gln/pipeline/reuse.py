"""Reuse: a few frames share one enlarged background, and only what has changed is enlarged again.

The shared picture is the frames' mean, so their noise does not flicker either. It is moved with
the camera, and what little a frame then differs by is added by interpolation, so nothing is stale.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from keras_gln.faces.heads import Window
from keras_gln.media.motion import (
    LINEAR,
    CameraMotion,
    blurred,
    mean_square,
    moved,
    rescaled_motion,
    resized,
)
from keras_gln.media.pixels import luma, quantise
from keras_gln.media.source import Source
from keras_gln.pipeline.background import Background, enlarge_background
from keras_gln.pipeline.composite import Canvas
from keras_gln.pipeline.scene import Progress, no_progress
from keras_gln.runtime.engine import Engine
from keras_gln.threads import in_parallel

SPREAD = 1.5  # pixels, over which differences are averaged
NOISE_MARGIN = 2  # a squared difference of this many times the noise's is no longer noise
LEAST_NOISE = 0.5  # squared levels
# A block is enlarged again once its detail differs by this share of itself, and by this much more.
CHANGED_SHARE, CHANGED_LEVELS = 0.3, 8.0
LARGEST_CHANGE = 0.45  # of any one pixel
MOST_CHANGED = 0.6  # of a frame, past which it is quicker to enlarge all of it
GREY = 128 / 255  # around which there is room for a change of either sign
BLOCK, CONTEXT = 8, 2  # pixels
BAND = 4  # blocks
LONGEST_SIDE = 2**15 - 1  # that OpenCV can warp

# It cancels shading and straight edges, and leaves noise as strong as it was (Immerkaer, 1996).
NOISE_FILTER = np.outer((1, -2, 1), (1, -2, 1)) / 6
MEDIAN_SQUARE = 0.455  # of a normal variable, over its variance


def shared_backgrounds(
    sources: Sequence[Source], scale: int, engine: Engine | None, fast: bool
) -> list[Background]:
    """One for each of these frames, which belong to one shot.

    Args:
        fast: What changes among them is only interpolated, and not enlarged again.
    """
    sides = sources[0].colour.shape[:2]
    is_suitable = min(sides) >= 2 * BLOCK and scale * max(sides) < LONGEST_SIDE
    if engine is None or len(sources) == 1 or not is_suitable:
        return [enlarge_background] * len(sources)
    key = KeyFrame(sources, scale, engine, fast)
    return [partial(key.fill, motion) for motion in key.motions]


class KeyFrame:
    """The robust mean of some frames, as seen from the middle one. It has less noise than they.

    Attributes:
        motions: From it to each of them.
    """

    def __init__(self, sources: Sequence[Source], scale: int, engine: Engine, fast: bool) -> None:
        middle = sources[len(sources) // 2]
        camera, self._fast = CameraMotion(middle.colour), fast
        self._noise = max(LEAST_NOISE, _noise(middle.colour))

        def align(source: Source) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            motion = camera.to(source.colour)
            change = moved(source.colour, cv2.invertAffineTransform(motion)) - middle.colour
            return motion, change, self._agreement(change)

        self.motions, changes, weights = zip(*in_parallel(align, sources), strict=True)
        self._pixels = middle.colour + sum(map(np.multiply, changes, weights)) / sum(weights)
        self._enlarged = _enlarged(middle, self._pixels, scale, engine)
        if fast:
            changed = partial(_changed_blocks, middle.colour, noise=self._noise)
            moving = np.any(list(in_parallel(changed, changes)), axis=0)
            if np.ptp(self.motions, axis=0).max() > 1:  # new things come in at the edges
                moving[[0, -1]] = moving[:, [0, -1]] = True
            self._grey_out(moving)

    def fill(
        self,
        motion: np.ndarray,
        canvas: Canvas,
        source: Source,
        engine: Engine | None,
        on_progress: Progress,
        hidden: Sequence[Window],
    ) -> None:
        """The background of the frame that it reaches by this motion."""
        change = source.colour - moved(self._pixels, motion)
        noise = self._agreement(change) * (change - blurred(change, 2 * SPREAD))
        steadied, change = replace(source, colour=source.colour - noise), change - noise
        windows: list[Window] = []
        if not self._fast:
            windows += _windows(_changed_blocks(steadied.colour, change, self._noise))
        if sum(change[window].size for window in windows) > MOST_CHANGED * change.size:
            enlarge_background(canvas, steadied, engine, on_progress, hidden)
            return
        shared = moved(self._enlarged, rescaled_motion(motion, canvas.scale), LINEAR)
        canvas.colour[:] = _plus_interpolated(shared, change)
        for window in windows:
            _enlarge_again(canvas, window, steadied, engine)

    def _grey_out(self, blocks: np.ndarray) -> None:
        """Where it is blank, each frame shows its own interpolated pixels and no others."""
        (height, width, _), levels = self._pixels.shape, self._enlarged
        share = blocks.astype(np.float32).repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width, None]
        share = blurred(blurred(share, BLOCK / 4).clip(max=0.2) / 0.2, BLOCK / 4)
        share = np.broadcast_to(share, self._pixels.shape)
        self._pixels += share * (GREY - self._pixels)
        kept = _interpolated(1 - share, levels)
        faded = cv2.multiply(levels, kept, scale=1 / np.iinfo(levels.dtype).max)
        self._enlarged = cv2.add(faded, _interpolated(GREY * share, levels)).reshape(levels.shape)

    def _agreement(self, change: np.ndarray) -> np.ndarray:
        """Near 1 where two frames differ by no more than their noise, and 0 where by much more."""
        excess = blurred(mean_square(change), SPREAD) / (NOISE_MARGIN * 2 * self._noise)
        return np.exp(-np.square(excess))[..., None]


def _noise(pixels: np.ndarray) -> float:
    """Its variance in squared levels, averaged over the channels."""
    filtered = cv2.filter2D(pixels, -1, NOISE_FILTER)[::3, ::3]
    return 255**2 * float(np.median(np.square(filtered))) / MEDIAN_SQUARE


def _enlarged(like: Source, pixels: np.ndarray, scale: int, engine: Engine | None) -> np.ndarray:
    """At the network's own scale first, since OpenCV resizes much faster than Pillow."""
    source = replace(like, colour=pixels.clip(0, 1), alpha=pixels[..., :0])
    canvas = Canvas(source, engine.spec.scale if engine else scale)
    enlarge_background(canvas, source, engine, no_progress)
    if canvas.scale == scale:
        return canvas.values
    return resized(canvas.values, scale * pixels.shape[1], scale * pixels.shape[0])


def _enlarge_again(canvas: Canvas, window: Window, source: Source, engine: Engine | None) -> None:
    rows, columns = (slice(max(0, span.start - CONTEXT), span.stop + CONTEXT) for span in window)
    part = _enlarged(source, source.colour[rows, columns], canvas.scale, engine)
    top, left = (canvas.scale * min(CONTEXT, span.start) for span in window)
    place = canvas.showing(window)
    place[:] = part[top : top + place.shape[0], left : left + place.shape[1]]


def _interpolated(pixels: np.ndarray, like: np.ndarray) -> np.ndarray:
    """As whole levels of the size and type of `like`, which is several times as fast as floats."""
    levels = quantise(pixels, np.iinfo(like.dtype).max).astype(like.dtype)
    return resized(levels, like.shape[1], like.shape[0])


def _plus_interpolated(levels: np.ndarray, change: np.ndarray) -> np.ndarray:
    raised, grey = _interpolated(GREY + change, levels), GREY * np.iinfo(levels.dtype).max
    return cv2.addWeighted(levels, 1, raised, 1, -grey, dst=raised).reshape(levels.shape)


def _changed_blocks(pixels: np.ndarray, change: np.ndarray, noise: float) -> np.ndarray:
    def in_blocks(plane: np.ndarray) -> np.ndarray:
        return cv2.blur(plane, (BLOCK, BLOCK), anchor=(0, 0))[::BLOCK, ::BLOCK]

    def detail(each: np.ndarray) -> np.ndarray:
        plane = luma(each)
        return in_blocks(mean_square(plane - blurred(plane, 1)))

    is_far = np.atleast_3d(in_blocks((np.abs(change) > LARGEST_CHANGE).astype(np.float32))) > 1e-3
    allowed = CHANGED_SHARE * detail(pixels) + CHANGED_LEVELS + NOISE_MARGIN * noise
    return is_far.any(axis=-1) | (detail(change) > allowed)


def _windows(blocks: np.ndarray) -> Iterator[Window]:
    """Rectangles that cover these blocks: in each band of rows, one for each run of columns."""
    for top in range(0, len(blocks), BAND):
        band = blocks[top : top + BAND]
        columns = np.flatnonzero(band.any(axis=0))
        # A gap of one block costs no more than the context on both its sides.
        for run in np.split(columns, np.flatnonzero(np.diff(columns) > 2) + 1):
            if len(run):
                rows = top + np.flatnonzero(band[:, run].any(axis=1))
                yield _pixel_span(rows), _pixel_span(run)


def _pixel_span(blocks: np.ndarray) -> slice:
    return slice(BLOCK * int(blocks[0]), BLOCK * (int(blocks[-1]) + 1))
