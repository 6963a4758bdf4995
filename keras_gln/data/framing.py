"""Ways of drawing a training truth from a picture. `cutting` carries them out."""

import math
from collections.abc import Callable

import numpy as np

from keras_gln.data.cutting import Frame
from keras_gln.data.portraits import Portrait

SMALLEST_STEP = 0.9  # a picture that was enlarged further would be a soft truth
STEEPEST_TILT = 35

Framing = Callable[[Portrait, int, np.random.Generator], Frame]  # the int is the truth's side


def aligned_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """A flip and a few pixels of jitter."""
    return _around_head(portrait, side, rng, zoom=rng.uniform(0.94, 1.08), wander=0.03)


def varied_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """Heads as people crop, tilt and light them, and parts of heads too large for one pass."""
    kind = rng.random()
    if kind < 0.55:
        frame = aligned_framing(portrait, side, rng)
    elif kind < 0.85:
        frame = _around_head(portrait, side, rng, zoom=rng.uniform(0.82, 1.2), wander=0.08)
        degrees = min(max(rng.normal(0, 13), -STEEPEST_TILT), STEEPEST_TILT)
        frame = frame._replace(tilt=math.radians(degrees))
    else:
        zoom = math.exp(rng.uniform(math.log(0.55), math.log(1.55)))
        frame = _around_head(portrait, side, rng, zoom, wander=max(0.12, 0.6 * (1 - zoom)))
    return _relit(frame, portrait, rng)


def patch_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """Any part of the picture, pixel for pixel."""
    return _patch(portrait, side, side, rng)


def scene_framing(portrait: Portrait, side: int, rng: np.random.Generator) -> Frame:
    """Any part of the picture, either way up, and mostly reduced, to be as crisp as a photo."""
    span = round(rng.uniform(side, max(side, min(portrait.levels.shape[:2]))))
    frame = _patch(portrait, side, span, rng)
    frame = frame._replace(step_down=_maybe_flipped(frame.step_down, rng))
    if rng.random() < 0.15:  # a negative, as light text on a dark ground is
        return frame._replace(lift=1, red=-1, green=-1, blue=-1)
    return _relit(frame, portrait, rng)


def _around_head(
    portrait: Portrait, side: int, rng: np.random.Generator, zoom: float, wander: float
) -> Frame:
    """A square of `zoom` heads, whose centre is off by up to `wander` heads."""
    y, x = (
        length / 2 + portrait.head * rng.uniform(-wander, wander)
        for length in portrait.levels.shape[:2]
    )
    step = max(zoom * portrait.head / side, SMALLEST_STEP)
    return Frame(x, y, _maybe_flipped(step, rng), step)


def _patch(portrait: Portrait, side: int, span: int, rng: np.random.Generator) -> Frame:
    y, x = (
        span / 2 + int(rng.integers(min(0, length - span), max(0, length - span) + 1))
        for length in portrait.levels.shape[:2]
    )
    return Frame(x, y, _maybe_flipped(span / side, rng), span / side)


def _relit(frame: Frame, portrait: Portrait, rng: np.random.Generator) -> Frame:
    """Some pictures lose their colour, and some get another exposure and white balance."""
    frame = frame._replace(is_grey=rng.random() < 0.1 and portrait.has_colour)
    if rng.random() > 0.35:
        return frame
    cast = 0.05 if portrait.has_colour and not frame.is_grey else 0
    red, green, blue = rng.triangular(0.35, 1, 1.15) * rng.normal(1, cast, 3)
    gamma, lift = rng.lognormal(0, 0.22), rng.triangular(-0.04, 0, 0.2)
    return frame._replace(gamma=gamma, lift=lift, red=red, green=green, blue=blue)


def _maybe_flipped(step: float, rng: np.random.Generator) -> float:
    return -step if rng.random() < 0.5 else step
