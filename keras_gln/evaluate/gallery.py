"""Picks faces to look at from a stream of trials, keeping only a few at a time."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from keras_gln.evaluate.baselines import BASELINES
from keras_gln.evaluate.metrics import psnr
from keras_gln.evaluate.sheet import spread
from keras_gln.evaluate.trials import Trial

SHOWN = 3  # of each kind

Key = tuple[int, str, str]  # a scale, a condition and a method


@dataclass(frozen=True)
class Example:
    name: str
    gain: float  # PSNR over bicubic's
    pictures: tuple[np.ndarray, ...]  # bicubic, the result and the truth


class Gallery:
    def __init__(self) -> None:
        self.samples: dict[Key, list[np.ndarray]] = {}  # the same faces by every method
        self._first: dict[Key, list[Example]] = {}
        self._extremes: dict[Key, list[Example]] = defaultdict(list)
        self._gains: dict[Key, list[float]] = defaultdict(list)

    def add(self, trial: Trial) -> None:
        for method, results in {**trial.results, "truth": trial.truths}.items():
            key = trial.scale, trial.condition, method
            self.samples.setdefault(key, [results[index] for index in spread(len(results))])
            if method in (*BASELINES, "truth"):
                continue
            faces = zip(trial.paths, trial.results["bicubic"], results, trial.truths, strict=True)
            examples = [
                Example(path.name, psnr(truth, ours) - psnr(truth, bicubic), (bicubic, ours, truth))
                for path, bicubic, ours, truth in faces
            ]
            self._first.setdefault(key, examples)
            self._gains[key] += [example.gain for example in examples]
            ranked = sorted(self._extremes[key] + examples, key=lambda example: example.gain)
            del ranked[SHOWN:-SHOWN]
            self._extremes[key] = ranked

    def one_face(self, scale: int, condition: str) -> dict[str, np.ndarray]:
        """The first face by every method, and then its truth."""
        return {
            key[2]: row[0] for key, row in self.samples.items() if key[:2] == (scale, condition)
        }

    def examples(self, key: Key) -> dict[str, list[Example]]:
        """A model's best, typical and worst faces."""
        median = np.median(self._gains[key])
        typical = sorted(self._first[key], key=lambda example: abs(example.gain - median))
        ranked = self._extremes[key]
        return {"best": ranked[::-1][:SHOWN], "typical": typical[:SHOWN], "worst": ranked[:SHOWN]}
