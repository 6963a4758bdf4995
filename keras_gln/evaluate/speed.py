"""Times models beside the baseline: GLN8 as published, float32, in a `tf.function`, batch 16."""

import statistics
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from keras_gln.api import Upscaler
from keras_gln.media.pixels import from_levels
from keras_gln.runtime.engine import BATCH_SIZE
from keras_gln.runtime.local import open_model
from keras_gln.spec import FACE_SIZE

ROUNDS = 5
MOST_FACES = 1024  # in one timed call


@dataclass(frozen=True)
class Speed:
    what: str
    faces_per_second: float
    times_baseline: float
    latency_ms: float | None = None  # for one face


def time_in_turn(calls: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, float]:
    """The median seconds of each call, given about `seconds` each. Taking turns evens out noise."""
    durations: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(ROUNDS):
        for name, call in calls.items():
            end = time.perf_counter() + seconds / ROUNDS * (sum(durations[name]) < 2 * seconds)
            while (start := time.perf_counter()) < end or not durations[name]:
                call()
                durations[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in durations.items()}


def measure(name: str, seconds: float) -> list[Speed]:
    """The baseline, the bare network, and `Upscaler.map` from uint8 colour heads to the same."""
    import tensorflow as tf

    from keras_gln.models.paper import gln

    engine, upscaler = open_model(name), Upscaler(model=name)
    side = engine.spec.legal(FACE_SIZE // engine.spec.scale)
    heads = np.random.default_rng(0).integers(256, size=(MOST_FACES, side, side, 3), dtype=np.uint8)
    floats = from_levels(heads[..., : engine.spec.channels])
    runners: dict[str, Callable[[int], object]] = {
        f"{name}, bare": lambda faces: engine(floats[:faces]),
        f"{name}, Upscaler.map": lambda faces: deque(upscaler.map(heads[:faces]), maxlen=0),
    }
    one = time_in_turn({what: partial(run, 1) for what, run in runners.items()}, seconds / 4)

    faces = int(np.clip(seconds / min(one.values()), BATCH_SIZE, MOST_FACES))
    network, baseline = gln(engine.spec.scale), f"GLN8 x{engine.spec.scale} (baseline)"
    calls = {what: partial(run, faces) for what, run in runners.items()}
    calls[baseline] = partial(
        tf.function(network), tf.random.uniform((BATCH_SIZE, *network.input_shape[1:]))
    )
    many = time_in_turn(calls, seconds)
    baseline_rate = BATCH_SIZE / many[baseline]
    return [Speed(baseline, baseline_rate, 1)] + [
        Speed(what, faces / many[what], faces / many[what] / baseline_rate, 1000 * one[what])
        for what in runners
    ]
