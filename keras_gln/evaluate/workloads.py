"""Inputs of any size for timing, cut from scikit-image's public-domain photographs."""

from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from keras_gln.data.framing import LFW_SIZE
from keras_gln.evaluate.mosaics import mosaic
from keras_gln.extras import import_extra
from keras_gln.media.pixels import BICUBIC

CLIP_SIZE = (320, 240)
CLIP_RATE = 25


def portraits(count: int) -> Iterator[Image.Image]:
    """Framed like LFW's pictures, at various tilts."""
    return islice(cycle(_tilted_portraits()), count)


def heads(count: int) -> Iterator[Image.Image]:
    cut = [each.resize((32, 32), BICUBIC, (45, 45, 205, 205)) for each in _tilted_portraits()]
    return islice(cycle(cut), count)


def crowd(faces: int) -> Image.Image:
    return mosaic(list(portraits(faces)), head_side=28, scale=1)[0]


def scene(width: int, height: int) -> Image.Image:
    """Crisp all over, with a face of 40 pixels in each megapixel or so."""
    parts = [data.coffee(), data.rocket(), data.chelsea(), data.coffee()[::-1]]
    block = Image.new("RGB", (1000, 1000))
    for number, part in enumerate(parts):
        block.paste(Image.fromarray(part).resize((500, 500)), (number % 2 * 500, number // 2 * 500))
    block.paste(_tilted_portraits()[0].resize((62, 62)), (100, 80))
    repeats = (height // 1000 + 1, width // 1000 + 1, 1)
    return Image.fromarray(np.tile(np.asarray(block), repeats)[:height, :width])


def write_clip(path: Path, frames: int) -> None:
    """A slow pan across a scene."""
    av = import_extra("av", "video")
    width, height = CLIP_SIZE
    wide = np.asarray(scene(width + 80, height))
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", CLIP_RATE, width=width, height=height)
        for number in range(frames):
            left = abs(number % 160 - 80)
            video.mux(
                stream.encode(av.VideoFrame.from_ndarray(wide[:, left : left + width].copy()))
            )
        video.mux(stream.encode())


@cache
def _tilted_portraits() -> list[Image.Image]:
    portrait = Image.fromarray(data.astronaut()).resize(LFW_SIZE, box=(95, 0, 355, 260))
    return [portrait.rotate(degrees, BICUBIC) for degrees in (0, -9, -6, -3, 3, 6, 9)]
