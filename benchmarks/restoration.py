"""Measures how well once enlarged, soft and turned faces are restored.

python benchmarks/restoration.py FACES [COUNT]

FACES holds sharp colour heads of 256x256, such as FFHQ's. Gains are in dB over the picture that was
given, at `--scale 1 --strength 0`, over the head's square.
"""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from skimage import data

from keras_gln.api import PhotoUpscaler, Upscaler
from keras_gln.cli.terminal import print_table
from keras_gln.evaluate.metrics import psnr
from keras_gln.faces.heads import Head

SIDE = 256
SQUARE = (150, 70, 150 + SIDE, 70 + SIDE)  # where a head is pasted
ANGLES = (0, 30, 45, 90, 135, 180, 240, 315)
BICUBIC, NEAREST = Image.Resampling.BICUBIC, Image.Resampling.NEAREST

Row = dict[str, str]
Degradation = Callable[
    [Image.Image, int], Image.Image
]  # from a head, and the size that it really has


def compressed(picture: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


def low_res(head: Image.Image, size: int) -> Image.Image:
    return compressed(head.resize((size, size), BICUBIC), 92)


def smooth(head: Image.Image, size: int) -> Image.Image:
    return low_res(head, size).resize(head.size, BICUBIC)


def soft(head: Image.Image, size: int) -> Image.Image:
    blurred = np.asarray(head.filter(ImageFilter.GaussianBlur(SIDE / size / 2)))
    grain = np.random.default_rng(size).normal(0, 4, (SIDE, SIDE, 1))
    return compressed(Image.fromarray((blurred + grain).clip(0, 255).astype(np.uint8)), 90)


DEGRADATIONS: dict[str, Degradation] = {
    "enlarged smoothly": smooth,
    "enlarged in blocks": lambda head, size: low_res(head, size).resize(head.size, NEAREST),
    "enlarged, then JPEG 80": lambda head, size: compressed(smooth(head, size), 80),
    "out of focus, with grain": soft,
}


def true_sizes(heads: Sequence[Image.Image]) -> list[int]:
    return np.random.default_rng(0).integers(24, 65, len(heads)).tolist()


def pasted(head: Image.Image) -> Image.Image:
    photo = Image.fromarray(data.coffee())
    photo.paste(head, SQUARE)
    return photo


def restored(heads: Sequence[Image.Image], way: str) -> Iterator[tuple[np.ndarray, bool]]:
    """Each head's result, and whether a face was found in it."""
    upscaler = (Upscaler if way == "--aligned" else PhotoUpscaler)(1, strength=0)
    pictures = map(pasted, heads) if way == "in a photo" else heads
    for result in upscaler.results(pictures):
        left, top, right, bottom = SQUARE if way == "in a photo" else (0, 0, SIDE, SIDE)
        found = any(
            left < h.x < right and top < h.y < bottom for h in map(Head.around, result.faces)
        )
        yield np.asarray(result.image)[top:bottom, left:right], found


def gains(heads: Sequence[Image.Image], degrade: Degradation, way: str) -> tuple[float, float]:
    """The mean gain, and the share of the faces that were found."""
    given = list(map(degrade, heads, true_sizes(heads)))
    rows = [
        (psnr(np.asarray(head), result) - psnr(np.asarray(head), np.asarray(degraded)), found)
        for head, degraded, (result, found) in zip(heads, given, restored(given, way), strict=True)
    ]
    return tuple(np.mean(rows, axis=0))


def by_degradation(heads: Sequence[Image.Image]) -> Iterator[Row]:
    ways = ("--aligned", "alone", "in a photo")
    for name, degrade in DEGRADATIONS.items():
        yield {"heads": name} | {way: f"{gains(heads, degrade, way)[0]:+.2f}" for way in ways}

    def least_psnr(way: str) -> str:
        results = (result for result, _ in restored(heads, way))
        return f"{min(map(psnr, map(np.asarray, heads), results)):.1f}"

    yield {"heads": "sharp: the least PSNR"} | {way: least_psnr(way) for way in ways}

    upscaler, told = Upscaler(8, strength=0), []
    for head, size in zip(heads, true_sizes(heads), strict=True):
        result = Image.fromarray(np.asarray(upscaler(low_res(head, size)))).resize(
            head.size, BICUBIC
        )
        truth = np.asarray(head)
        told.append(psnr(truth, np.asarray(result)) - psnr(truth, np.asarray(smooth(head, size))))
    yield {"heads": "enlarged smoothly, told the size", "--aligned": f"{np.mean(told):+.2f}"}


def by_angle(heads: Sequence[Image.Image]) -> Iterator[Row]:
    def turned(head: Image.Image, angle: int) -> Image.Image:
        """About its centre, with mirrored surroundings in the corners."""
        around = np.pad(np.asarray(head), ((64, 64), (64, 64), (0, 0)), "symmetric")
        return Image.fromarray(around).rotate(angle, BICUBIC).crop((64, 64, 64 + SIDE, 64 + SIDE))

    for angle in ANGLES:
        gain, found = gains([turned(head, angle) for head in heads], smooth, "alone")
        yield {"degrees": str(angle), "found": f"{found:.0%}", "gain": f"{gain:+.2f}"}


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).iterdir())[: int(sys.argv[2]) if sys.argv[2:] else None]
    faces = [Image.open(path).convert("RGB") for path in paths]
    print_table(by_degradation(faces))
    print_table(by_angle(faces[: len(faces) // 3]))
