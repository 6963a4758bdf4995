"""Pictures for judging a result: its faces one by one, and a before-and-after sheet."""

import numpy as np
from PIL import Image

from keras_gln.media.pictures import shallow, to_picture
from keras_gln.media.pixels import BICUBIC, to_8_bits
from keras_gln.media.writing import on_white
from keras_gln.pipeline.scene import Restoration
from keras_gln.spec import FACE_SIZE

PAIRS_IN_A_ROW = 5
MOST_PAIRS = 60
GAP = 4
PAIR_WIDTH = 2 * FACE_SIZE + 2 * GAP


def face_windows(result: Restoration) -> list[tuple[slice, slice]]:
    """Each head's rows and columns in the source, from left to right."""
    height, width = result.scene.source.colour.shape[:2]
    if result.scene.is_one_head:
        return [np.s_[0:height, 0:width]]
    heads = sorted(result.scene.heads, key=lambda head: head.x)
    return [head.window(max(1, round(head.side)), (height, width)) for head in heads]


def cut_out(result: Restoration, window: tuple[slice, slice]) -> np.ndarray:
    rows, columns = (slice(result.scale * span.start, result.scale * span.stop) for span in window)
    return result.values[rows, columns]


def before_and_after(result: Restoration) -> np.ndarray:
    """Bicubic beside the result: the whole picture, and under it some faces close up."""
    source = to_8_bits(np.dstack([result.scene.source.colour, result.scene.source.alpha]))
    width = PAIRS_IN_A_ROW * PAIR_WIDTH
    half = width // 2 - GAP
    windows = [] if result.scene.is_one_head else face_windows(result)
    windows = windows[:: -(-len(windows) // MOST_PAIRS) or 1]
    wholes = [_fitted(levels, half) for levels in (source, result.values)]
    top = wholes[0].height + GAP
    rows = -(-len(windows) // PAIRS_IN_A_ROW)

    sheet = Image.new("RGB", (width, top + rows * (FACE_SIZE + GAP)), "white")
    for side, whole in enumerate(wholes):
        sheet.paste(whole, (side * (half + GAP), 0))
    for number, window in enumerate(windows):
        row, column = divmod(number, PAIRS_IN_A_ROW)
        for side, levels in enumerate([source[window], cut_out(result, window)]):
            corner = column * PAIR_WIDTH + side * FACE_SIZE, top + row * (FACE_SIZE + GAP)
            sheet.paste(_fitted(levels, FACE_SIZE), corner)
    return np.asarray(sheet)


def _fitted(levels: np.ndarray, side: int) -> Image.Image:
    step = max(1, max(levels.shape[:2]) // (4 * side))  # spares a copy of a huge result
    picture = to_picture(shallow(levels[::step, ::step]))
    height, width = (max(1, side * length // max(picture.size)) for length in picture.size[::-1])
    picture = picture.resize((width, height), BICUBIC)
    return on_white(picture) if picture.has_transparency_data else picture
