"""How one frame's pixels move into another's, by OpenCV. Pixels are floats with channels last."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from keras_gln.media.pixels import luma, to_8_bits

CUBIC, LINEAR = cv2.INTER_CUBIC, cv2.INTER_LINEAR
SMALLEST_FLOW, LARGEST_FLOW = 32, 128  # pixels a side, on which the flow of a head is found
THUMBNAIL = 96
CUT_MISMATCH = 0.3  # of the detail in one part of two frames, once one is moved onto the other
CUT_PARTS, SLOW_CUT_PARTS = 0.5, 0.8  # the share of those parts that makes a cut
SLOW = 0.15  # seconds between frames, in which much of a picture may change without a cut
FAINT = 4.0  # squared levels; the noise in a blank frame is no detail
CAMERA_PIXELS = 320 * 240
FEWEST_CORNERS = 8


@contextmanager
def without_opencv_threads() -> Iterator[None]:
    """Frames are already spread over the cores, and OpenCV's pool would ignore `threads`."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


def grey_levels(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """8-bit luma at this size, which is what motion is measured on."""
    return to_8_bits(resized(luma(pixels), width, height)[..., 0])


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    kernel = cv2.INTER_AREA if width < pixels.shape[1] else CUBIC
    return np.atleast_3d(cv2.resize(pixels, (width, height), interpolation=kernel))


def blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigma).reshape(pixels.shape)


def mean_square(pixels: np.ndarray) -> np.ndarray:
    """Over the channels, in squared 8-bit levels."""
    channels = pixels.shape[-1]
    return cv2.transform(np.square(pixels), np.full((1, channels), 255**2 / channels))


def optical_flow(grey: np.ndarray, other: np.ndarray, is_fine: bool = False) -> np.ndarray:
    """How far right and down each pixel of `grey` lies in `other` (Kroeger et al., 2016)."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    if is_fine:
        dis.setFinestScale(0)
        dis.setGradientDescentIterations(12)
        dis.setVariationalRefinementIterations(3)
    return dis.calc(grey, other, None)  # type: ignore[call-overload]


def pixel_places(width: int, height: int) -> np.ndarray:
    """Each pixel's own (x, y)."""
    places = np.empty((height, width, 2), np.float32)
    places[..., 0], places[..., 1] = np.arange(width), np.arange(height)[:, None]
    return places


def sampled(pixels: np.ndarray, places: np.ndarray, kernel: int = CUBIC) -> np.ndarray:
    """The pixels at each (x, y) of `places`. Edges go on for ever."""
    samples = cv2.remap(pixels, places, None, kernel, borderMode=cv2.BORDER_REPLICATE)
    return samples.reshape(*places.shape[:2], *pixels.shape[2:])


def moved(pixels: np.ndarray, motion: np.ndarray, kernel: int = CUBIC) -> np.ndarray:
    """After an affine `motion` of 2 rows and 3 columns. Edges go on for ever."""
    size = pixels.shape[1], pixels.shape[0]
    warped = cv2.warpAffine(pixels, motion, size, flags=kernel, borderMode=cv2.BORDER_REPLICATE)
    return warped.reshape(pixels.shape)


def rescaled_motion(motion: np.ndarray, scale: float) -> np.ndarray:
    """The same motion, in a picture that is `scale` times as large."""
    linear, shift = motion[:, :2], motion[:, 2]
    first_centre = np.full(2, (scale - 1) / 2)
    return np.column_stack([linear, scale * shift + first_centre - linear @ first_centre])


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    return grey_levels(pixels, THUMBNAIL, THUMBNAIL)


def is_cut(before: np.ndarray, after: np.ndarray, seconds: float) -> bool:
    """Whether no motion or change of light leads from one thumbnail to the next."""
    places = pixel_places(THUMBNAIL, THUMBNAIL) + optical_flow(after, before)
    planes = (each.astype(np.float32) for each in (before, sampled(before, places), after))
    still, shifted, new = (blurred(plane, 0.7) - blurred(plane, 4) for plane in planes)
    detail = resized(shifted**2 + new**2, 8, 8)
    # What stayed put counts as matched, even where a fast figure has led the flow astray.
    mismatch = np.minimum(*(resized((new - old) ** 2, 8, 8) for old in (still, shifted)))
    shares = (mismatch / (detail + FAINT))[detail > 2 * FAINT]
    most = SLOW_CUT_PARTS if seconds > SLOW else CUT_PARTS
    return bool((shares > CUT_MISMATCH).sum() > most * shares.size)


class CameraMotion:
    """Finds how most of a frame has moved in other frames, from the corners in it."""

    def __init__(self, pixels: np.ndarray) -> None:
        height, width = pixels.shape[:2]
        self._shrink = max(1, int(math.sqrt(width * height / CAMERA_PIXELS)))
        self._grey = self._reduced(pixels)
        spacing = math.sqrt(self._grey.size) / 16
        self._corners = cv2.goodFeaturesToTrack(self._grey, 80, 0.02, spacing)

    def to(self, pixels: np.ndarray) -> np.ndarray:
        """An affine motion. It is none at all where there is nothing to go by."""
        if self._corners is None or len(self._corners) < FEWEST_CORNERS:
            return np.eye(2, 3)
        places, *_ = cv2.calcOpticalFlowPyrLK(
            self._grey, self._reduced(pixels), self._corners, None, winSize=(15, 15)
        )
        motion, _ = cv2.estimateAffine2D(self._corners, places, ransacReprojThreshold=0.4)
        is_plausible = motion is not None and np.allclose(motion[:, :2], np.eye(2), atol=0.1)
        return rescaled_motion(motion, self._shrink) if is_plausible else np.eye(2, 3)

    def _reduced(self, pixels: np.ndarray) -> np.ndarray:
        height, width = (max(1, length // self._shrink) for length in pixels.shape[:2])
        return grey_levels(pixels[: height * self._shrink, : width * self._shrink], width, height)


class Flow:
    """Where the pixels of two small pictures lie in each other.

    Args:
        guess: An affine map of 3 rows, from the later one's pixels to the earlier one's.
    """

    def __init__(self, earlier: np.ndarray, later: np.ndarray, guess: np.ndarray) -> None:
        self._guess, self._sizes = guess, (earlier.shape[1::-1], later.shape[1::-1])
        width, height = self._sizes[1]
        aligned = cv2.warpAffine(
            luma(earlier),
            guess[:2],
            (width, height),
            flags=LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        side = int(np.clip(max(width, height) // 2, SMALLEST_FLOW, LARGEST_FLOW))
        grey, other = (grey_levels(each, side, side) for each in (later, aligned[..., None]))
        self._shifts = optical_flow(grey, other, is_fine=True)
        self._shifts *= width / side, height / side

    def earlier(self) -> np.ndarray:
        """For each pixel of the later picture, its (x, y) in the earlier."""
        places = pixel_places(*self._sizes[1]) + cv2.resize(self._shifts, self._sizes[1])
        return cv2.transform(places, self._guess[:2])

    def later(self) -> np.ndarray:
        """The reverse. The flow is smooth and small, so it is nearly its own negative."""
        places = cv2.transform(pixel_places(*self._sizes[0]), np.linalg.inv(self._guess)[:2])
        return places - sampled(cv2.resize(self._shifts, self._sizes[1]), places, LINEAR)
