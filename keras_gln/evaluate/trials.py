"""Shrinks faces under each condition, and enlarges them again by every method."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path

import numpy as np

from keras_gln.data.framing import Portrait
from keras_gln.evaluate.baselines import BASELINES, interpolate
from keras_gln.evaluate.conditions import benchmark_pairs
from keras_gln.media.pixels import to_8_bits
from keras_gln.runtime.engine import Engine
from keras_gln.upscaling.components import TwoStepEngine
from keras_gln.upscaling.windows import enlarge_each

FACES_AT_ONCE = 64


@dataclass(frozen=True)
class Trial:
    """Some faces under one condition, as 8-bit grey pictures."""

    scale: int
    condition: str
    paths: Sequence[Path]
    truths: Sequence[np.ndarray]
    results: Mapping[str, Sequence[np.ndarray]]  # by method, with the baselines first


def run_trials(
    portraits: Iterable[tuple[Path, Portrait]],
    engines: Mapping[str, Engine],
    conditions: Sequence[str],
) -> Iterator[Trial]:
    """Stream the faces through engines of one scale."""
    (scale,) = {engine.scale for engine in engines.values()}
    engines = dict(_with_first_steps(engines))
    named, ahead = tee(portraits)
    pairs = benchmark_pairs((portrait for _, portrait in ahead), scale, conditions)
    faces = zip((path for path, _ in named), pairs, strict=True)
    while some := dict(islice(faces, FACES_AT_ONCE)):
        for condition in conditions:
            inputs, truths = zip(*(face[condition] for face in some.values()), strict=True)
            results = {name: interpolate(inputs, scale, name) for name in BASELINES}
            for name, engine in engines.items():
                enlarged = enlarge_each(((small, engine) for small in inputs), scale)
                results[name] = [to_8_bits(face[..., 0]) for face in enlarged]
            yield Trial(scale, condition, list(some), truths, results)


def _with_first_steps(engines: Mapping[str, Engine]) -> Iterator[tuple[str, Engine]]:
    for name, engine in engines.items():
        if isinstance(engine, TwoStepEngine):
            yield f"{name}, step 1", engine.step_one
        yield name, engine
