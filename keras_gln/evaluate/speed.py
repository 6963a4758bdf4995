"""Times models beside the baseline: GLN8 as published, float32, in a `tf.function`, batch 16."""

import os
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np
import tensorflow as tf

from keras_gln.evaluate.processes import peak_mb
from keras_gln.models.paper import gln
from keras_gln.presets.loading import load, model_scale
from keras_gln.runtime.engine import BATCH_SIZE, LocalEngine
from keras_gln.spec import input_size
from keras_gln.startup import import_tensorflow_quietly

ROUNDS = 5


@dataclass(frozen=True)
class Speed:
    model: str
    precision: str
    faces_per_second: float
    times_baseline: float
    latency_ms: float  # for one face
    peak_mb: float  # of a new process that loads the model and upscales one batch


def noise(faces: int, scale: int, channels: int = 1) -> np.ndarray:
    size = input_size(scale)
    return np.random.default_rng(0).random((faces, size, size, channels), np.float32)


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
    """The baseline, then the model in float32 and, if `upscale` would pick it, in bfloat16."""
    model = load(name)
    scale = model_scale(model)
    baseline = gln(scale)
    engines = {"float32": LocalEngine(model, bfloat16=False)}
    if (default := LocalEngine(model)).bfloat16:
        engines["bfloat16"] = default

    def timed(baseline: Callable[[np.ndarray], object], faces: int) -> dict[str, float]:
        runners: dict[str, Callable[..., object]] = {"baseline": baseline, **engines}
        calls = {key: partial(run, noise(faces, scale)) for key, run in runners.items()}
        return time_in_turn(calls, seconds)

    batch = timed(tf.function(baseline), BATCH_SIZE)
    one = timed(LocalEngine(baseline, bfloat16=False), 1)  # oneDNN may crawl on its variables
    return [
        Speed(
            model=f"GLN8 x{scale} (baseline)" if key == "baseline" else name,
            precision="float32" if key == "baseline" else key,
            faces_per_second=BATCH_SIZE / batch[key],
            times_baseline=batch["baseline"] / batch[key],
            latency_ms=1000 * one[key],
            peak_mb=_peak_mb(f"paper-x{scale}" if key == "baseline" else name, key == "bfloat16"),
        )
        for key in batch
    ]


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), initializer=import_tensorflow_quietly)


def _peak_mb(name: str, bfloat16: bool) -> float:
    with new_process() as process:
        pid = process.submit(os.getpid).result()
        work = process.submit(_run_one_batch, name, bfloat16)
        peak = peak_mb(pid, work.done)
        work.result()
        return peak


def _run_one_batch(name: str, bfloat16: bool) -> None:
    engine = LocalEngine(load(name), bfloat16)
    engine(noise(BATCH_SIZE, engine.scale))
