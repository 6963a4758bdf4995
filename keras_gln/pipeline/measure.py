"""Measure: how much detail a picture really holds, as a whole and in each head."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from keras_gln.errors import InputError
from keras_gln.faces.extent import captions
from keras_gln.faces.grid import PIXELS, Grid
from keras_gln.faces.heads import Head
from keras_gln.faces.reduction import best_reduction
from keras_gln.faces.resolution import (
    COARSEST_DIRECT,
    SMALLEST_MEASURED,
    enlargement,
    is_coarse,
    measured,
)
from keras_gln.media.source import Source
from keras_gln.pipeline.scene import Scene

LEAST_REDUCTION = 1.15  # any less would only add the blur of resampling
MOST_REDUCTION = 64
OF_ENLARGEMENT = 0.8  # the share to undo, since the new pixels will not lie on the source's own
THUMBNAIL = 96  # up to this side, a picture is like those that the networks learned to restore
SMALL_HEAD = 72
COARSER = 1.9  # times its picture's reduction, from which a head is reduced by its own
NEARER = 1.1  # times the side of a head that is behind it


def measure_picture(source: Source) -> float | None:
    """The factor to restore all of it from, or None if it is sharp."""
    if min(source.colour.shape[:2]) < SMALLEST_MEASURED:
        return None
    factor = best_reduction(source.colour)
    if factor and factor >= LEAST_REDUCTION:
        factor = max(factor, OF_ENLARGEMENT * (enlargement(source.colour, factor) or 0))
    least = COARSEST_DIRECT if source.side <= THUMBNAIL else LEAST_REDUCTION
    return 1.0 if factor and factor < least else factor


def measure_parts(scene: Scene, given: Sequence[Head] = ()) -> Scene:
    """Finds what differs from the picture as a whole: coarser heads, and sharper captions.

    Args:
        given: Heads that the user asked for, which are restored even if they are out of focus.
    """
    source, picture, reduction = scene.source, scene.source.colour, scene.reduction
    known = None  # or the head's reduction, if it would only be measured again
    if scene.is_one_head and (reduction or source.side <= THUMBNAIL):
        known = reduction or 1
    heads = [_matched(measured(head, picture, known), reduction) for head in scene.heads]
    in_focus = max((head.side for head in heads if not _is_soft(head, reduction)), default=0)
    for number, head in enumerate(heads):
        is_behind = NEARER * head.side < in_focus and scene.heads[number] not in given
        if is_behind and _is_soft(head, reduction) and not head.grid.is_traced:
            heads[number] = replace(head, weight=0)  # depth of field, which was meant
    if reduction is None:
        is_plain = source.side > THUMBNAIL and not source.is_harsh_jpeg and not given
        return Scene(source, heads, is_sharp=is_plain)
    kept = captions(picture, reduction) if reduction >= COARSEST_DIRECT else None
    return Scene(source, heads, reduction, kept)


def with_reduction(scene: Scene, factor: float) -> Scene:
    """The user's own factor, for the picture and every head. 1 takes them as they are."""
    heads = [replace(head, grid=Grid(factor)) for head in scene.heads]
    return Scene(scene.source, heads, factor if factor > 1 else None)


def check_reduction(factor: float | None) -> float | None:
    if factor is not None and not (isinstance(factor, Real) and 1 <= factor <= MOST_REDUCTION):
        raise InputError(f"reduce must be a factor from 1 to {MOST_REDUCTION}, not {factor!r}")
    return None if factor is None else float(factor)


def _matched(head: Head, reduction: float | None) -> Head:
    """A head that is restored from the same size as its surroundings looks like them."""
    if reduction is None or _is_soft(head, reduction) or (head.grid.is_traced and is_coarse(head)):
        return head
    if head.side <= SMALL_HEAD and reduction < COARSEST_DIRECT:
        return replace(head, grid=PIXELS)  # it has none to spare, and its network copes
    return replace(head, grid=Grid(reduction))


def _is_soft(head: Head, reduction: float | None) -> bool:
    """Whether it is much coarser than the picture as a whole."""
    return is_coarse(head) and head.grid.period > COARSER * (reduction or 1)
