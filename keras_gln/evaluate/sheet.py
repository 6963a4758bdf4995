"""Faces side by side, for the eye to judge."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from keras_gln.media.atomic import atomic_path
from keras_gln.media.pictures import to_picture
from keras_gln.spec import FACE_SIZE

SHEET_FACES = 8
LABEL_HEIGHT = 22
CELL = FACE_SIZE + 2


def write_sheet(rows: Mapping[str, Sequence[np.ndarray]], path: Path) -> None:
    """Write one labelled row of 8-bit faces for each entry."""
    row_height = LABEL_HEIGHT + CELL
    sheet = Image.new("RGB", (CELL * SHEET_FACES, row_height * len(rows)), "white")
    for row, (label, faces) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((2, row * row_height + 3), label, "black", font_size=14)
        for column, face in enumerate(faces):
            sheet.paste(
                ImageOps.fit(to_picture(face), (FACE_SIZE, FACE_SIZE)),
                (column * CELL + 1, row * row_height + LABEL_HEIGHT),
            )
    with atomic_path(path) as partial:
        sheet.save(partial, compress_level=3)


def spread(count: int) -> list[int]:
    """Indices for one row, evenly spaced over `count` items."""
    return np.linspace(0, count - 1, min(count, SHEET_FACES)).astype(int).tolist()
