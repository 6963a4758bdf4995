"""From a picture on disk to the 128x128 grey face that a model should produce."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from keras_gln.media.files import read_picture
from keras_gln.media.pictures import shallow, split_alpha, to_levels, to_picture
from keras_gln.media.pixels import BICUBIC, from_levels, luma, to_8_bits
from keras_gln.spec import FACE_SIZE

LFW_SIZE = (250, 250)
LFW_HEAD = 160
ENOUGH_PIXELS = 2 * FACE_SIZE


@dataclass(frozen=True)
class Portrait:
    """A grey picture whose central square of side `head` holds the head."""

    picture: Image.Image
    head: int

    @classmethod
    def read(cls, path: Path) -> "Portrait":
        """LFW's 250x250 pictures have a wide margin. Any other picture is one cropped head."""
        picture = read_picture(path, _modest_grey)
        return cls(picture, LFW_HEAD if picture.size == LFW_SIZE else min(picture.size))

    def framed(self) -> np.ndarray:
        """The head, exactly as the benchmark frames it."""
        left, top = ((side - self.head) // 2 for side in self.picture.size)
        head = self.picture.crop((left, top, left + self.head, top + self.head))
        return np.asarray(head.resize((FACE_SIZE, FACE_SIZE), BICUBIC))

    def reframed(self, zoom: float, shift: np.ndarray, degrees: float = 0.0) -> np.ndarray:
        """A tilted square of `zoom` heads, moved by `shift` heads (x, y). Edges are mirrored."""
        half = zoom * self.head / 2
        centre = np.array(self.picture.size) / 2 + shift * self.head
        tilt = math.radians(abs(degrees))
        # Only this much is needed, and rotating is the dearest step of the pipeline.
        reach = math.ceil(half * (math.cos(tilt) + math.sin(tilt))) + 4
        pixel = centre.astype(int)
        margin = max(0, *(reach - pixel), *(pixel + reach - self.picture.size))
        left, top = pixel + margin - reach
        mirrored = np.pad(np.asarray(self.picture), margin, "symmetric")
        around = Image.fromarray(mirrored[top : top + 2 * reach, left : left + 2 * reach])
        x, y = centre - pixel + reach
        box = (x - half, y - half, x + half, y + half)
        return np.asarray(
            around.rotate(degrees, BICUBIC).resize((FACE_SIZE, FACE_SIZE), BICUBIC, box)
        )


Framing = Callable[[Portrait, np.random.Generator], np.ndarray]


def aligned_framing(portrait: Portrait, rng: np.random.Generator) -> np.ndarray:
    """A flip and a few pixels of jitter."""
    face = portrait.reframed(rng.uniform(0.94, 1.08), rng.uniform(-0.03, 0.03, 2))
    return _maybe_flipped(face, rng)


def varied_framing(portrait: Portrait, rng: np.random.Generator) -> np.ndarray:
    """Heads as people crop, light and focus them, and parts of heads too large for one pass."""
    kind = rng.choice(["aligned", "loose", "wide", "part"], p=[0.58, 0.3, 0.06, 0.06])
    if kind == "aligned":
        face = aligned_framing(portrait, rng)
    elif kind == "loose":
        zoom, shift = rng.uniform(0.82, 1.2), rng.uniform(-0.08, 0.08, 2)
        face = portrait.reframed(zoom, shift, rng.triangular(-20, 0, 20))
    elif kind == "wide":
        face = portrait.reframed(rng.uniform(1.15, 1.55), rng.uniform(-0.12, 0.12, 2))
    else:
        zoom = rng.uniform(0.55, 0.9)
        face = portrait.reframed(zoom, rng.uniform(-0.6, 0.6, 2) * (1 - zoom))
    focus = rng.random()
    if focus < 0.05:  # LFW is softer than today's cameras
        face = _filtered(face, ImageFilter.UnsharpMask(1, int(rng.integers(40, 150)), threshold=0))
    elif focus < 0.11:  # a face that is out of focus should stay so
        face = _filtered(face, ImageFilter.GaussianBlur(rng.uniform(0.8, 2.4)))
    if rng.random() < 0.4:
        gamma, gain, lift = rng.lognormal(0, 0.2), rng.uniform(0.55, 1.15), rng.uniform(-0.04, 0.15)
        face = to_8_bits(np.linspace(0, 1, 256) ** gamma * gain + lift)[face]
    return _maybe_flipped(face, rng)


def patch_framing(portrait: Portrait, rng: np.random.Generator) -> np.ndarray:
    """Any part of the picture, pixel for pixel."""
    return _patch(portrait.picture, FACE_SIZE, rng)


def scene_framing(portrait: Portrait, rng: np.random.Generator) -> np.ndarray:
    """Any part of the picture, any way up, and mostly reduced, to be as crisp as a photo."""
    side = round(rng.uniform(FACE_SIZE, max(FACE_SIZE, min(portrait.picture.size))))
    patch = np.rot90(_patch(portrait.picture, side, rng), int(rng.integers(4)))
    return 255 - patch if rng.random() < 0.25 else patch


def _patch(picture: Image.Image, side: int, rng: np.random.Generator) -> np.ndarray:
    side = min(side, *picture.size)
    left, top = (int(rng.integers(length - side + 1)) for length in picture.size)
    patch = picture.resize((FACE_SIZE, FACE_SIZE), BICUBIC, (left, top, left + side, top + side))
    return _maybe_flipped(np.asarray(patch), rng)


def _modest_grey(picture: Image.Image) -> Image.Image:
    """Luma, with no more pixels than framing needs. A JPEG is not even decoded at full size."""
    picture.draft(None, (ENOUGH_PIXELS, ENOUGH_PIXELS))
    levels, _ = split_alpha(to_levels(picture))
    reduced = to_picture(shallow(levels)).reduce(max(1, min(picture.size) // ENOUGH_PIXELS))
    if reduced.mode == "L":
        return reduced
    return to_picture(to_8_bits(luma(from_levels(np.asarray(reduced)))))


def _filtered(face: np.ndarray, effect: ImageFilter.Filter) -> np.ndarray:
    return np.asarray(Image.fromarray(face).filter(effect))


def _maybe_flipped(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return face[:, ::-1] if rng.random() < 0.5 else face
