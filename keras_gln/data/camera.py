"""How ground truth becomes a low-resolution picture, and the cameras that training draws from."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from PIL.Image import Resampling

from keras_gln.data import textures
from keras_gln.data.degradations import Shot, photograph
from keras_gln.data.tensors import GAUSSIAN, REACH
from keras_gln.errors import InputError
from keras_gln.media.pixels import from_levels
from keras_gln.spec import OUTPUT_SCALES

PAPER_BLUR = 0.3  # sigma 1.2 at x4 and 2.4 at x8
JPEG_BLOCK = 16  # with halved chroma
HARSH_SHARE = 0.3
AMOUNTS = (  # the settings that cannot be negative
    *("noise", "defocus", "shake", "colour_noise", "sharpening"),
    *("halftone", "halftone_blur", "grain", "grain_size", "paper", "paper_axes", "stripes"),
)
SCAN_KINDS = {  # and the share of each
    "grain": 0.3,
    "halftone": 0.18,
    "paper": 0.18,
    "stripes": 0.03,
    "noise": 0.08,
    "soft": 0.14,
    "enlarged": 0.09,
}
RESAMPLERS = (  # each as often as it is drawn
    *[Resampling.BICUBIC] * 18,
    *[Resampling.LANCZOS, Resampling.BILINEAR, Resampling.BOX] * 2,
    Resampling.HAMMING,
)


@dataclass(frozen=True)
class Camera:
    """One way of taking a low-resolution picture. The defaults are the paper's.

    Lengths are in low-resolution pixels, and noise is a standard deviation in 8-bit levels.

    Attributes:
        blur: Sigma of the Gaussian that each pixel averages over.
        resampler: One of Pillow's filters, to use in place of that Gaussian.
        noise: Sensor noise in brightness alone.
        jpeg_quality: From 1 to 100, or None for no compression. Chroma is halved.
        jpeg_offset: Where the picture starts in JPEG's block grid, as in a crop of a larger photo.
        resolution: Below 1, the picture was taken at this share of its size, and then enlarged.
        defocus: Sigma of the lens's blur, which comes before the sampling.
        shake: The length of the streak that a point leaves.
        shake_degrees: Its direction, clockwise from the horizontal.
        colour_noise: Sensor noise in each channel on its own.
        sharpening: How much of an unsharp mask the camera adds.
        halftone: The pitch of printed dots, or 0 for none. Each channel has a screen of its own,
            so a grey picture is printed in one ink.
        halftone_degrees: The direction of the first screen.
        halftone_blur: Sigma of the blur through which the scanner sees the dots.
        grain: Film grain, which is noise in clumps.
        grain_size: Sigma of a clump.
        grain_colour: From 0, for grain in brightness alone, to 1, for each channel's own.
        paper: The texture of the paper.
        paper_pitch: The distance between its ridges.
        paper_axes: How many ways they run: 1 for ribs, 2 for a weave, 3 for a honeycomb, or 0 for
            an irregular surface.
        stripes: A scanner's stripes, along the rows or the columns.
    """

    blur: float = PAPER_BLUR
    resampler: Resampling | None = None
    noise: float = 0.0
    jpeg_quality: int | None = None
    jpeg_offset: tuple[int, int] = (0, 0)
    resolution: float = 1.0
    defocus: float = 0.0
    shake: float = 0.0
    shake_degrees: float = 0.0
    colour_noise: float = 0.0
    sharpening: float = 0.0
    halftone: float = 0.0
    halftone_degrees: float = 45.0
    halftone_blur: float = 0.5
    grain: float = 0.0
    grain_size: float = 0.7
    grain_colour: float = 0.3
    paper: float = 0.0
    paper_pitch: float = 5.0
    paper_axes: int = 3
    stripes: float = 0.0

    def __post_init__(self) -> None:
        for name in AMOUNTS:
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"a camera's {name} must be 0 or more, not {getattr(self, name)}")
        if self.resampler not in (None, *REACH):
            raise InputError(f"a camera cannot use {self.resampler!r} as its resampler")
        if self.jpeg_quality is not None and not 1 <= self.jpeg_quality <= 100:
            raise InputError(f"jpeg_quality must be from 1 to 100, not {self.jpeg_quality}")
        if not 0 < self.resolution <= 1:
            raise InputError(f"resolution must be above 0 and at most 1, not {self.resolution}")
        if not 0 <= self.grain_colour <= 1:
            raise InputError(f"grain_colour must be from 0 to 1, not {self.grain_colour}")
        if not self.paper_pitch >= 1:
            raise InputError(f"paper_pitch must be 1 or more, not {self.paper_pitch}")

    def shoot(self, ground_truth: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        """Turn a grey or RGB uint8 picture into a model's input: floats in [0, 1].

        At a `scale` of 1 the picture keeps its size, as a scan does.
        """
        if scale not in OUTPUT_SCALES:
            raise InputError(f"scale must be 1, 2, 4 or 8, not {scale!r}")
        levels = np.atleast_3d(ground_truth)
        if levels.dtype != np.uint8 or min(levels.shape[:2]) < scale:
            raise InputError(f"a camera takes a uint8 picture of at least {scale} pixels a side")
        (small,) = develop([Exposure(levels, *self.prepare(levels.shape, scale, rng))])
        return from_levels(small if np.ndim(ground_truth) == 3 else small[..., 0])

    def prepare(
        self, shape: tuple[int, ...], scale: int, rng: np.random.Generator
    ) -> tuple[Shot, np.ndarray]:
        """The settings and the noise that `photograph` needs for ground truth of this shape."""
        noise = np.zeros((shape[0] // scale, shape[1] // scale, shape[2]), np.float32)
        height, width = (max(1, round(side * self.resolution)) for side in noise.shape[:2])
        for deviation, channels in ((self.noise, 1), (self.colour_noise, shape[2])):
            if deviation:
                noise[:height, :width] += rng.normal(0, deviation, (height, width, channels))
        taken = noise[:height, :width]
        if self.grain:
            taken += self.grain * textures.grain(
                taken.shape, self.grain_size, self.grain_colour, rng
            )
        if self.paper:
            taken += self.paper * textures.paper(
                taken.shape, self.paper_pitch, self.paper_axes, rng
            )
        if self.stripes:
            taken += self.stripes * textures.stripes(taken.shape, rng)
        direction = math.radians(self.shake_degrees)
        shot = Shot(
            scale * self.defocus,
            scale * self.shake * math.sin(direction),
            scale * self.shake * math.cos(direction),
            GAUSSIAN if self.resampler is None else self.resampler,
            self.blur,
            height,
            width,
            self.sharpening,
            self.jpeg_quality or 0,
            self.jpeg_offset[0] % JPEG_BLOCK,
            self.jpeg_offset[1] % JPEG_BLOCK,
            self.halftone,
            math.radians(self.halftone_degrees),
            self.halftone_blur,
        )
        return shot, noise


class Exposure(NamedTuple):
    """8-bit ground truth, and what `Camera.prepare` gave for it."""

    ground_truth: np.ndarray
    shot: Shot
    noise: np.ndarray


def develop(exposures: Iterable[Exposure]) -> list[np.ndarray]:
    """The low-resolution 8-bit pictures. Neighbours of one shape are made together."""
    pictures: list[np.ndarray] = []
    for _, alike in groupby(exposures, lambda each: (each.ground_truth.shape, each.noise.shape)):
        batch = (np.array(part, np.float32) for part in zip(*alike, strict=True))
        pictures += list(photograph(*batch).numpy().astype(np.uint8))
    return pictures


TWO_STEP_CAMERA = Camera(blur=0.4)  # sigma 1.6 at x4

CameraSource = Callable[[np.random.Generator], Camera]


def paper_camera(rng: np.random.Generator) -> Camera:
    """Always the paper's Gaussian blur."""
    return Camera()


def two_step_camera(rng: np.random.Generator) -> Camera:
    """Always the second paper's Gaussian blur."""
    return TWO_STEP_CAMERA


def random_camera(rng: np.random.Generator) -> Camera:
    """Mild or harsh, as the presets' cameras were."""
    return harsh_camera(rng) if rng.random() < HARSH_SHARE else mild_camera(rng)


def mild_camera(rng: np.random.Generator) -> Camera:
    """A picture that is in focus, and at worst a little noisy or compressed."""
    return Camera(
        *_sampling(rng),
        noise=rng.triangular(0, 4, 11) if rng.random() < 0.3 else 0,
        jpeg_quality=round(rng.triangular(40, 80, 100)) if rng.random() < 0.3 else None,
        jpeg_offset=_jpeg_offset(rng, 0.3),
    )


def harsh_camera(rng: np.random.Generator) -> Camera:
    """Several of a real camera's degradations at once."""
    defocus, shake = rng.uniform(0.1, 1) if rng.random() < 0.6 else 0, 0.0
    if defocus and rng.random() < 0.25:
        defocus, shake = defocus / 2, rng.uniform(1, 4)
    noise = 18 * rng.random() ** 2 if rng.random() < 0.7 else 0
    is_coloured = rng.random() < 0.5
    return Camera(
        *_sampling(rng),
        noise=0 if is_coloured else noise,
        colour_noise=noise if is_coloured else 0,
        jpeg_quality=round(rng.uniform(25, 96)) if rng.random() < 0.85 else None,
        jpeg_offset=_jpeg_offset(rng, 0.8),
        resolution=rng.uniform(0.5, 1) if rng.random() < 0.25 else 1,
        defocus=defocus,
        shake=shake,
        shake_degrees=rng.uniform(0, 180),
        sharpening=rng.uniform(0.2, 1.2) if rng.random() < 0.25 else 0,
    )


def scan_camera(rng: np.random.Generator) -> Camera:
    """A scanned print, a soft or once enlarged copy, or a picture taken in the dark."""

    def between(low: float, high: float) -> float:
        return low * (high / low) ** rng.random()

    kind = rng.choice(list(SCAN_KINDS), p=list(SCAN_KINDS.values()))

    def amount(of: str, low: float, high: float) -> float:
        """The degradation that gives the scan its kind is plain. The others are faint or absent."""
        return (
            between(low, high) if of == kind else between(0.4 * low, 2 * low) * (rng.random() < 0.2)
        )

    is_soft = kind == "soft" or rng.random() < (0.25 if kind in ("halftone", "enlarged") else 0.6)
    defocus = (
        between(1.15, 6) if kind == "soft" else between(0.6, 3.2) if is_soft else 0.5 * rng.random()
    )
    noise, pitch = amount("noise", 3.5, 24), between(1.8, 10)
    is_coloured = rng.random() < 0.5
    return Camera(
        defocus=0 if kind == "enlarged" else defocus,
        shake=defocus * rng.uniform(1, 3) * (rng.random() < 0.1),
        shake_degrees=rng.uniform(0, 180),
        resolution=1 / between(1.8, 9) if kind == "enlarged" else 1,
        resampler=Resampling.BICUBIC,
        sharpening=rng.uniform(0.2, 1.5) * (rng.random() < 0.2),
        halftone=pitch * (kind == "halftone"),
        halftone_degrees=rng.choice([45, 15, rng.uniform(0, 90)]) + rng.normal(0, 1.5),
        halftone_blur=rng.uniform(0.1, 0.5 + 0.12 * pitch),
        grain=amount("grain", 2.5, 20),
        grain_size=between(0.35, 1.1 + 0.3 * defocus),
        grain_colour=rng.random() ** 2,
        paper=amount("paper", 2.5, 16),
        paper_pitch=between(2.1, 9),
        paper_axes=int(rng.choice([0, 1, 2, 3], p=[0.25, 0.1, 0.3, 0.35])),
        stripes=amount("stripes", 2.5, 9),
        noise=0 if is_coloured else noise,
        colour_noise=noise if is_coloured else 0,
        jpeg_quality=round(rng.triangular(40, 95, 98)) if rng.random() < 0.65 else None,
        jpeg_offset=_jpeg_offset(rng, 0.8),
    )


def _sampling(rng: np.random.Generator) -> tuple[float, Resampling | None]:
    blur = rng.uniform(0.1, 0.45) if rng.random() < 0.25 else rng.normal(PAPER_BLUR, 0.015)
    return blur, RESAMPLERS[rng.integers(len(RESAMPLERS))] if rng.random() < 0.57 else None


def _jpeg_offset(rng: np.random.Generator, share: float) -> tuple[int, int]:
    return divmod(int(rng.integers(JPEG_BLOCK**2)) if rng.random() < share else 0, JPEG_BLOCK)
