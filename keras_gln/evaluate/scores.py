"""Scores models beside nearest and bicubic enlargement."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from keras_gln.data.framing import Portrait
from keras_gln.evaluate.baselines import BASELINES, Method
from keras_gln.evaluate.conditions import benchmark_pairs
from keras_gln.evaluate.metrics import psnr, ssim
from keras_gln.evaluate.sheet import spread, write_sheet
from keras_gln.pipeline.engine import Engine
from keras_gln.pipeline.files import whole_file
from keras_gln.pipeline.pixels import to_8_bits

FACES_AT_ONCE = 64


@dataclass(frozen=True)
class Score:
    scale: int
    condition: str
    method: str
    faces: int
    psnr: float
    ssim: float
    gain: float  # mean PSNR over bicubic's
    worst_gain: float  # the same, for the face where it is least


@dataclass(frozen=True)
class Evaluation:
    scores: list[Score]
    samples: dict[str, list[np.ndarray]]

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(self.scores + other.scores, self.samples | other.samples)

    def write(self, out: Path) -> None:
        with whole_file(out / "scores.json") as partial:
            partial.write_text(
                json.dumps([asdict(score) for score in self.scores], indent=2) + "\n"
            )
        write_sheet(self.samples, out / "sheet.png")


def evaluate(
    portraits: Iterable[Portrait], engines: Mapping[str, Engine], conditions: Sequence[str]
) -> Evaluation:
    """Score engines of one scale. Faces are streamed, and only their scores are kept."""
    (scale,) = {engine.scale for engine in engines.values()}
    methods = BASELINES | {name: _as_method(engine) for name, engine in engines.items()}
    measured: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    samples: dict[str, list[np.ndarray]] = {}
    pairs = benchmark_pairs(portraits, scale)
    while faces := list(islice(pairs, FACES_AT_ONCE)):
        for condition in conditions:
            small, truth = (
                np.stack(part) for part in zip(*(face[condition] for face in faces), strict=True)
            )
            results = {name: method(small) for name, method in methods.items()}
            for name, result in results.items():
                measured[condition, name] += [
                    (psnr(*pair), ssim(*pair)) for pair in zip(truth, result, strict=True)
                ]
            for name, result in (results | {"truth": truth}).items():
                label = f"x{scale}, {condition}: {name}"
                samples.setdefault(label, list(result[spread(len(result))]))

    scores = []
    for (condition, name), rows in measured.items():
        mean_psnr, mean_ssim = np.mean(rows, axis=0).tolist()
        gains = np.subtract(rows, measured[condition, "bicubic"])[:, 0]
        scores.append(
            Score(
                scale, condition, name, len(rows), mean_psnr, mean_ssim, gains.mean(), gains.min()
            )
        )
    return Evaluation(scores, samples)


def _as_method(engine: Engine) -> Method:
    return lambda small: to_8_bits(engine(small)[..., 0])
