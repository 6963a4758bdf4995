"""Scores the whole-photo pipeline on mosaics of portraits, where each face's place is known."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from keras_gln.data.framing import LFW_HEAD, LFW_SIZE
from keras_gln.errors import InputError
from keras_gln.evaluate.metrics import psnr
from keras_gln.faces.heads import Head
from keras_gln.media.files import read_picture
from keras_gln.media.pixels import BICUBIC, from_levels, luma, to_8_bits
from keras_gln.upscaling.photo import PhotoUpscaler

HEAD_SIDES = (16, 20, 24, 32, 40, 48, 64)
FACES_IN_A_MOSAIC = 36


@dataclass(frozen=True)
class MosaicScore:
    head_side: int
    found: Sequence[bool]
    gains: Sequence[float]  # luma PSNR over bicubic's, in each head's square

    def row(self) -> dict[str, str]:
        return {
            "head, pixels": str(self.head_side),
            "faces": str(len(self.found)),
            "found": f"{np.mean(self.found):.1%}",
            "over bicubic": f"{np.mean(self.gains):+.2f}",
            "worst face": f"{min(self.gains):+.2f}",
        }


def score_mosaics(paths: Sequence[Path], upscaler: PhotoUpscaler) -> Iterator[MosaicScore]:
    """The pictures, which are framed like LFW's, are dealt out among the head sizes."""
    for number, head_side in enumerate(HEAD_SIDES[: len(paths)]):
        own = paths[number :: len(HEAD_SIDES)]
        faces = [
            face
            for start in range(0, len(own), FACES_IN_A_MOSAIC)
            for face in _score_mosaic(
                [read_picture(path, _like_lfw) for path in own[start : start + FACES_IN_A_MOSAIC]],
                head_side,
                upscaler,
            )
        ]
        yield MosaicScore(head_side, *zip(*faces, strict=True))


def mosaic(
    pictures: Sequence[Image.Image], head_side: int, scale: int
) -> tuple[Image.Image, Image.Image, list[Head]]:
    """The truth, the photo that it reduces to, and where the heads are in that."""
    tile, columns = round(head_side * LFW_SIZE[0] / LFW_HEAD), math.isqrt(len(pictures) - 1) + 1
    size = columns * tile, math.ceil(len(pictures) / columns) * tile
    truth = Image.new("RGB", (scale * size[0], scale * size[1]))
    heads = []
    for number, picture in enumerate(pictures):
        top, left = (tile * place for place in divmod(number, columns))
        truth.paste(picture.resize((scale * tile,) * 2, BICUBIC), (scale * left, scale * top))
        heads.append(Head(left + tile / 2, top + tile / 2, head_side))
    return truth, truth.resize(size, BICUBIC), heads


def _like_lfw(picture: Image.Image) -> Image.Image:
    if picture.size != LFW_SIZE:
        raise InputError("mosaics are made of 250x250 pictures, framed like LFW's")
    return picture.convert("RGB")


def _score_mosaic(
    pictures: Sequence[Image.Image], head_side: int, upscaler: PhotoUpscaler
) -> Iterator[tuple[bool, float]]:
    """For each picture, whether its face was found, and its gain."""
    scale = upscaler.scale
    truth, photo, heads = mosaic(pictures, head_side, scale)
    (result,) = upscaler.results([upscaler.read(photo)])
    wanted, ours, bicubic = (
        to_8_bits(luma(from_levels(np.asarray(each))))
        for each in (truth, result.values, photo.resize(truth.size, BICUBIC))
    )
    for head in heads:
        square = Head(scale * head.x, scale * head.y, 0).window(scale * head_side, wanted.shape)
        gain = psnr(wanted[square], ours[square]) - psnr(wanted[square], bicubic[square])
        yield any(map(head.overlaps, result.heads)), gain
