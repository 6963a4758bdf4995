"""Scores the whole-photo pipeline on mosaics of portraits, where each face's place is known."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from keras_gln.api import PhotoUpscaler
from keras_gln.data.portraits import Portrait, middle
from keras_gln.evaluate.metrics import psnr
from keras_gln.faces.heads import Head
from keras_gln.media.pictures import to_picture
from keras_gln.media.pixels import BICUBIC

HEAD_SIDES = (16, 20, 24, 32, 40, 48, 64)
FACES_IN_A_MOSAIC = 36


@dataclass(frozen=True)
class MosaicScore:
    head_side: int
    found: Sequence[bool]
    gains: Sequence[float]  # RGB PSNR over bicubic's, in each head's square

    def row(self) -> dict[str, str]:
        return {
            "head, pixels": str(self.head_side),
            "faces": str(len(self.found)),
            "found": f"{np.mean(self.found):.1%}",
            "over bicubic": f"{np.mean(self.gains):+.2f}",
            "worst face": f"{min(self.gains):+.2f}",
        }


def score_mosaics(paths: Sequence[Path], upscaler: PhotoUpscaler) -> Iterator[MosaicScore]:
    """The pictures are dealt out among the head sizes."""
    for number, head_side in enumerate(HEAD_SIDES[: len(paths)]):
        own = paths[number :: len(HEAD_SIDES)]
        faces = [
            face
            for start in range(0, len(own), FACES_IN_A_MOSAIC)
            for face in _score_mosaic(
                [Portrait.read(path, True) for path in own[start : start + FACES_IN_A_MOSAIC]],
                head_side,
                upscaler,
            )
        ]
        yield MosaicScore(head_side, *zip(*faces, strict=True))


def mosaic(
    portraits: Sequence[Portrait], head_side: int, scale: int
) -> tuple[Image.Image, Image.Image, list[Head]]:
    """The ground truth, the photo that it reduces to, and where the heads are in that.

    A tile has as much around its head as all of the portraits have.
    """
    heads_across = min(min(each.levels.shape[:2]) / each.head for each in portraits)
    tile, columns = round(head_side * heads_across), math.isqrt(len(portraits) - 1) + 1
    size = columns * tile, math.ceil(len(portraits) / columns) * tile
    ground_truth = Image.new("RGB", (scale * size[0], scale * size[1]))
    heads = []
    for number, portrait in enumerate(portraits):
        top, left = (tile * place for place in divmod(number, columns))
        picture = to_picture(middle(portrait.levels, round(heads_across * portrait.head)))
        ground_truth.paste(
            picture.resize((scale * tile,) * 2, BICUBIC), (scale * left, scale * top)
        )
        heads.append(Head(left + tile / 2, top + tile / 2, head_side))
    return ground_truth, ground_truth.resize(size, BICUBIC), heads


def _score_mosaic(
    portraits: Sequence[Portrait], head_side: int, upscaler: PhotoUpscaler
) -> Iterator[tuple[bool, float]]:
    """For each picture, whether its face was found, and its gain."""
    scale = upscaler.scale
    ground_truth, photo, heads = mosaic(portraits, head_side, scale)
    wanted, bicubic = np.asarray(ground_truth), np.asarray(photo.resize(ground_truth.size, BICUBIC))
    (result,) = upscaler.results([photo])
    found, restored = list(map(Head.around, result.faces)), np.asarray(result.image)
    for head in heads:
        square = Head(scale * head.x, scale * head.y, 0).window(scale * head_side, wanted.shape)
        ours, theirs = (psnr(wanted[square], each[square]) for each in (restored, bicubic))
        yield any(map(head.overlaps, found)), ours - theirs
