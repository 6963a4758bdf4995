"""Crop: each head as a network wants it, upright and at the resolution that it really has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_gln.faces.extent import coarse_extent, sharp_parts
from keras_gln.faces.grid import Grid
from keras_gln.faces.heads import Head, Window
from keras_gln.faces.reduction import reduce
from keras_gln.faces.resolution import is_coarse
from keras_gln.pipeline.models import Models, NamedEngine
from keras_gln.pipeline.scene import Scene
from keras_gln.threads import in_parallel

LARGEST_CLEANED = 72  # at scale 1, a sharp head of more pixels has nothing to gain
# A larger one is left to the background's tiles: at scale 1, its output would dwarf the result.
LARGEST_RESTORED = 512
# A window's side, in heads. What lies around a coarse head is coarse too, and cheap to restore.
WINDOW, COARSE_WINDOW = 1.25, 1.6
FEATHER = 1 / 8  # of a window's side

Feather = Sequence[tuple[float, float]]  # at the top and bottom, and at the left and right


@dataclass(frozen=True)
class Crop:
    """A head on its way to a network, with what it takes to put the output back.

    Attributes:
        pixels: What the model is given.
        turns: The quarter turns, clockwise, that stood it upright.
        window: The rows and columns of the picture that it shows.
        box: That window's left, top, right and bottom in `pixels`, before they were turned.
        feather: Over how many of the picture's pixels its edges fade out.
        sharp: Where the window has detail that is finer than a coarse head's, such as a caption,
            as a small map from 0 to 1. Those parts are not covered. None if there are none.
        hides_background: It covers all of the picture.
    """

    head: Head
    model: NamedEngine
    pixels: np.ndarray
    turns: int
    window: Window
    box: Sequence[float]
    feather: Feather
    sharp: np.ndarray | None
    hides_background: bool

    @property
    def opaque(self) -> Window:
        """The rows and columns of the picture in which nothing shows through it."""
        if self.sharp is not None or self.head.weight < 1:
            return slice(0, 0), slice(0, 0)
        rows, columns = (
            slice(span.start + math.ceil(at_start), span.stop - math.ceil(at_end))
            for span, (at_start, at_end) in zip(self.window, self.feather, strict=True)
        )
        return rows, columns


def crop_heads(scene: Scene, scale: int, models: Models) -> list[Crop]:
    """Those that a face network can improve, in the order in which they are to be composited."""
    if models.for_whole(scene):
        return []
    wanted = [head for head in reversed(scene.heads) if not _is_left_alone(head, scene, scale)]
    # A large head's window may hold small ones, which need their own treatment and so go on top.
    wanted.sort(key=lambda head: -head.side)
    threads = None if any(map(is_coarse, wanted)) else 1  # the others are only slices
    return list(in_parallel(lambda head: _crop(scene, head, scale, models), wanted, threads))


def _crop(scene: Scene, head: Head, scale: int, models: Models) -> Crop:
    picture, is_one_head = scene.source.colour, scene.is_one_head
    window = framed = head.window(scene.source.side if is_one_head else _side(head), picture.shape)
    if scene.reduction and head.grid == Grid(scene.reduction):  # as its surroundings are
        period, pixels, sharp = scene.reduction, reduce(picture[window], scene.reduction), None
        box: Sequence[float] = 0, 0, pixels.shape[1], pixels.shape[0]
    elif is_coarse(head):
        if not is_one_head:
            window = coarse_extent(head, picture, framed)
        period, fit = head.grid.period, head.grid.within(window).fit(picture[window])
        pixels, box, sharp = (
            fit.source_pixels.clip(0, 1),
            fit.box,
            sharp_parts(fit.unexplained, period),
        )
    else:
        period, pixels, sharp = 1, picture[window], None
        box = 0, 0, pixels.shape[1], pixels.shape[0]
    # A quarter turn loses nothing. Resampling for the rest loses more than being upright gains.
    turns = round(head.angle / 90)
    is_whole = picture[window].shape == picture.shape and head.weight == 1
    return Crop(
        head=head,
        model=models.for_head(head.side / period, scale * period),
        pixels=np.rot90(pixels, -turns) if turns else pixels,
        turns=turns,
        window=window,
        box=box,
        feather=_feather(window, framed, picture.shape, period),
        sharp=sharp,
        hides_background=is_whole and sharp is None,
    )


def _is_left_alone(head: Head, scene: Scene, scale: int) -> bool:
    if not head.weight or (scale == 1 and head.resolution > LARGEST_RESTORED):
        return True
    if scale > 1 or scene.reduction or is_coarse(head):
        return False
    return scene.is_sharp or head.side > LARGEST_CLEANED


def _side(head: Head) -> int:
    """Of its window. It suits every network, so real surroundings take the place of padding."""
    return 4 * max(1, round(head.side * (COARSE_WINDOW if is_coarse(head) else WINDOW) / 4))


def _feather(window: Window, framed: Window, shape: Sequence[int], period: float) -> Feather:
    """The picture's own edge is no seam, and a cut at a sharp line needs only one source pixel."""
    usual = FEATHER * max(span.stop - span.start for span in window)

    def width(end: int, framed_end: int, length: int) -> float:
        if end in (0, length):
            return 0
        return usual if end == framed_end else period

    return [
        (width(span.start, full.start, length), width(span.stop, full.stop, length))
        for span, full, length in zip(window, framed, shape[:2], strict=True)
    ]
