"""Inputs of any size for timing, cut from scikit-image's public-domain photographs."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image
from skimage import data

from keras_gln.media.pixels import BICUBIC

CROWD_TILE = 44  # holds a head of 28 pixels


def heads(count: int) -> Iterator[Image.Image]:
    cut = [each.resize((32, 32), BICUBIC, (45, 45, 205, 205)) for each in _tilted_portraits()]
    return islice(cycle(cut), count)


def crowd(faces: int) -> Image.Image:
    columns = math.isqrt(faces - 1) + 1
    photo = Image.new("RGB", (CROWD_TILE * columns, CROWD_TILE * math.ceil(faces / columns)))
    for number, portrait in enumerate(islice(cycle(_tilted_portraits()), faces)):
        top, left = (CROWD_TILE * place for place in divmod(number, columns))
        photo.paste(portrait.resize((CROWD_TILE, CROWD_TILE)), (left, top))
    return photo


def scene(width: int, height: int) -> Image.Image:
    """Crisp all over, with a face of 40 pixels in each megapixel or so."""
    parts = [data.coffee(), data.rocket(), data.chelsea(), data.coffee()[::-1]]
    block = Image.new("RGB", (1000, 1000))
    for number, part in enumerate(parts):
        block.paste(Image.fromarray(part).resize((500, 500)), (number % 2 * 500, number // 2 * 500))
    block.paste(_tilted_portraits()[0].resize((62, 62)), (100, 80))
    repeats = (height // 1000 + 1, width // 1000 + 1, 1)
    return Image.fromarray(np.tile(np.asarray(block), repeats)[:height, :width])


def write_video(path: Path, frames: Sequence[np.ndarray], rate_factor: int) -> None:
    """As H.264, at 25 frames a second."""
    height, width = frames[0].shape[:2]
    with av.open(path, "w") as video:
        options = {"crf": str(rate_factor), "threads": "1"}
        stream = video.add_stream("libx264", 25, options, width=width, height=height)
        for frame in (*map(av.VideoFrame.from_ndarray, frames), None):
            video.mux(stream.encode(frame))


@cache
def _tilted_portraits() -> list[Image.Image]:
    portrait = Image.fromarray(data.astronaut()).resize((250, 250), box=(95, 0, 355, 260))
    return [portrait.rotate(degrees, BICUBIC) for degrees in (0, -9, -6, -3, 3, 6, 9)]
