"""Pictures to save beside a result: its faces one by one, and a before-and-after sheet."""

import os
from collections.abc import Iterator

import numpy as np
from PIL import Image

from keras_gln.faces.heads import Window
from keras_gln.media.animation import Frame
from keras_gln.media.pictures import shallow, to_picture
from keras_gln.media.pixels import BICUBIC, to_8_bits
from keras_gln.media.writing import on_white
from keras_gln.pipeline.scene import Restoration
from keras_gln.spec import FACE_SIZE

FACES, SHEET = ".faces", ".sheet.png"  # each kind is known by what follows the result's stem

PAIRS_IN_A_ROW = 5
MOST_PAIRS = 60
GAP = 4
PAIR_WIDTH = 2 * FACE_SIZE + 2 * GAP


def saved_faces(restoration: Restoration) -> Iterator[tuple[str, Frame]]:
    for number, window in enumerate(_face_windows(restoration), start=1):
        ending = os.path.join(FACES, f"{number:03}.png")
        yield ending, (_cut_out(restoration, window), restoration.info)


def sheet(restoration: Restoration) -> Iterator[tuple[str, Frame]]:
    is_grey = restoration.values.shape[-1] < 3  # and then its profile does not fit a sheet
    yield SHEET, (_before_and_after(restoration), {} if is_grey else restoration.info)


EXTRAS = {FACES: saved_faces, SHEET: sheet}  # each yields pictures, with their files' endings


def _face_windows(restoration: Restoration) -> list[Window]:
    """Each head's rows and columns in the source, from left to right."""
    scene = restoration.scene
    height, width = scene.source.colour.shape[:2]
    if scene.is_one_head:
        return [np.s_[0:height, 0:width]]
    heads = sorted(scene.heads, key=lambda head: head.x)
    return [head.window(max(1, round(head.side)), (height, width)) for head in heads]


def _cut_out(restoration: Restoration, window: Window) -> np.ndarray:
    scale = restoration.scale
    rows, columns = (slice(scale * span.start, scale * span.stop) for span in window)
    return restoration.values[rows, columns]


def _before_and_after(restoration: Restoration) -> np.ndarray:
    """Bicubic beside the result: the whole picture, and under it some faces close up."""
    scene = restoration.scene
    source = to_8_bits(np.dstack([scene.source.colour, scene.source.alpha]))
    width = PAIRS_IN_A_ROW * PAIR_WIDTH
    half = width // 2 - GAP
    windows = [] if scene.is_one_head else _face_windows(restoration)
    windows = windows[:: -(-len(windows) // MOST_PAIRS) or 1]
    wholes = [_fitted(levels, half) for levels in (source, restoration.values)]
    top = wholes[0].height + GAP
    rows = -(-len(windows) // PAIRS_IN_A_ROW)

    page = Image.new("RGB", (width, top + rows * (FACE_SIZE + GAP)), "white")
    for side, whole in enumerate(wholes):
        page.paste(whole, (side * (half + GAP), 0))
    for number, window in enumerate(windows):
        row, column = divmod(number, PAIRS_IN_A_ROW)
        for side, levels in enumerate([source[window], _cut_out(restoration, window)]):
            corner = column * PAIR_WIDTH + side * FACE_SIZE, top + row * (FACE_SIZE + GAP)
            page.paste(_fitted(levels, FACE_SIZE), corner)
    return np.asarray(page)


def _fitted(levels: np.ndarray, side: int) -> Image.Image:
    step = max(1, max(levels.shape[:2]) // (4 * side))  # spares a copy of a huge result
    picture = to_picture(shallow(levels[::step, ::step]))
    height, width = (max(1, side * length // max(picture.size)) for length in picture.size[::-1])
    picture = picture.resize((width, height), BICUBIC)
    return on_white(picture) if picture.has_transparency_data else picture
