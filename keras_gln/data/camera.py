"""How a sharp face becomes a tiny one: blur, sampling, noise and JPEG."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from keras_gln.media.pixels import from_levels, resize, to_8_bits
from keras_gln.spec import check_scale

PAPER_BLUR = 0.3  # sigma 1.2 at x4 and 2.4 at x8
JPEG_BLOCK = 8

RESAMPLER_SHARES = {
    Image.Resampling.BICUBIC: 0.72,
    Image.Resampling.LANCZOS: 0.08,
    Image.Resampling.BILINEAR: 0.08,
    Image.Resampling.BOX: 0.08,
    Image.Resampling.HAMMING: 0.04,
}


@dataclass(frozen=True)
class Camera:
    """One way of taking a tiny picture. The defaults are the paper's.

    Attributes:
        blur: Sigma of the Gaussian that each pixel averages over, in pixels of the tiny picture.
        resampler: One of Pillow's filters, to use in place of the Gaussian.
        noise: Standard deviation of sensor noise, in grey levels.
        jpeg_quality: From 1 to 100, or None for no compression.
        jpeg_offset: Where the picture starts in JPEG's block grid, as in a crop of a larger photo.
        resolution: Below 1, the picture was taken at this share of its size, and then enlarged.
    """

    blur: float = PAPER_BLUR
    resampler: Image.Resampling | None = None
    noise: float = 0.0
    jpeg_quality: int | None = None
    jpeg_offset: tuple[int, int] = (0, 0)
    resolution: float = 1.0

    def shoot(self, truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        """Turn a uint8 picture into a model's input, as a 2-D array of floats in [0, 1]."""
        shape = [length // check_scale(scale) for length in truth.shape]
        small = self._sample(truth, *(round(length * self.resolution) for length in shape))
        if self.noise:
            small = to_8_bits((small + rng.normal(0, self.noise, small.shape)) / 255)
        if self.jpeg_quality is not None:
            small = self._compress(small)
        return resize(from_levels(small), shape[0], shape[1])

    def _sample(self, truth: np.ndarray, height: int, width: int) -> np.ndarray:
        if self.resampler is not None:
            return resize(truth, height, width, self.resampler)
        down = across = _gaussian_sampling(truth.shape[0], height, self.blur)
        if truth.shape[0] != truth.shape[1]:
            across = _gaussian_sampling(truth.shape[1], width, self.blur)
        # einsum stays on this thread, where BLAS would start a pool that fights the training step.
        rows = np.einsum("ij,jk->ik", down, from_levels(truth))
        return to_8_bits(np.einsum("ij,kj->ik", rows, across))

    def _compress(self, small: np.ndarray) -> np.ndarray:
        top, left = self.jpeg_offset
        encoded = io.BytesIO()
        surrounded = np.pad(small, ((top, 0), (left, 0)), "symmetric")
        Image.fromarray(surrounded).save(encoded, "JPEG", quality=self.jpeg_quality)
        return np.asarray(Image.open(encoded))[top:, left:]


TWO_STEP_CAMERA = Camera(blur=0.4)  # sigma 1.6 at x4

CameraSource = Callable[[np.random.Generator], Camera]


def paper_camera(rng: np.random.Generator) -> Camera:
    """Always the paper's Gaussian blur."""
    return Camera()


def two_step_camera(rng: np.random.Generator) -> Camera:
    """Always the second paper's Gaussian blur."""
    return TWO_STEP_CAMERA


def random_camera(rng: np.random.Generator) -> Camera:
    """One of the cameras that real pictures come from. Mild faults are commoner than harsh ones."""

    def sometimes(share: float) -> bool:
        return rng.random() < share

    resampler = rng.choice(list(RESAMPLER_SHARES), p=list(RESAMPLER_SHARES.values()))
    top, left = rng.integers(JPEG_BLOCK, size=2) if sometimes(0.25) else (0, 0)
    return Camera(
        # Wider blur teaches a model to "restore" faces that were merely out of focus.
        blur=rng.uniform(0.1, 0.45) if sometimes(0.18) else rng.normal(PAPER_BLUR, 0.015),
        resampler=Image.Resampling(resampler) if sometimes(0.56) else None,
        noise=rng.triangular(0, 4, 11) if sometimes(0.3) else 0.0,
        jpeg_quality=round(rng.triangular(40, 80, 100)) if sometimes(0.3) else None,
        jpeg_offset=(top, left),
    )


def _gaussian_sampling(source: int, target: int, blur: float) -> np.ndarray:
    """The (target, source) matrix of a Gaussian centred on each block, mirrored at the borders."""
    step = source / target
    sigma = max(blur * step, 0.1)  # any narrower and every weight would underflow
    radius = max(1, int(np.ceil(3 * sigma)))
    centres = (np.arange(target)[:, None] + 0.5) * step - 0.5
    taps = np.ceil(centres).astype(int) + np.arange(-radius, radius)
    weights = np.exp(-0.5 * ((taps - centres) / sigma) ** 2)
    mirrored = np.pad(np.arange(source), radius, "symmetric")[taps + radius]
    matrix = np.zeros((target, source), np.float32)
    np.add.at(
        matrix, (np.arange(target)[:, None], mirrored), weights / weights.sum(1, keepdims=True)
    )
    return matrix
