"""Picks faces to look at from a stream of trials, keeping only a few at a time."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from keras_gln.evaluate.baselines import BASELINES
from keras_gln.evaluate.metrics import psnr
from keras_gln.evaluate.sheet import spread
from keras_gln.evaluate.trials import Trial

SHOWN = 3  # of each kind


@dataclass(frozen=True)
class Example:
    name: str
    gain: float  # PSNR over bicubic's
    pictures: tuple[np.ndarray, ...]  # bicubic, the result and the truth


class Gallery:
    def __init__(self) -> None:
        self.samples: dict[str, list[np.ndarray]] = {}  # the same faces by every method
        self._first: dict[str, list[Example]] = {}
        self._extremes: dict[str, list[Example]] = defaultdict(list)
        self._gains: dict[str, list[float]] = defaultdict(list)

    def add(self, trial: Trial) -> None:
        for method, results in {**trial.results, "truth": trial.truths}.items():
            label = f"x{trial.scale}, {trial.condition}: {method}"
            self.samples.setdefault(label, [results[index] for index in spread(len(results))])
            if method in (*BASELINES, "truth"):
                continue
            faces = zip(trial.paths, trial.results["bicubic"], results, trial.truths, strict=True)
            examples = [
                Example(path.name, psnr(truth, ours) - psnr(truth, bicubic), (bicubic, ours, truth))
                for path, bicubic, ours, truth in faces
            ]
            self._first.setdefault(label, examples)
            self._gains[label] += [example.gain for example in examples]
            ranked = sorted(self._extremes[label] + examples, key=lambda example: example.gain)
            del ranked[SHOWN:-SHOWN]
            self._extremes[label] = ranked

    def examples(self) -> dict[str, dict[str, list[Example]]]:
        """For each model and condition: the best, typical and worst faces."""
        return {
            label: {
                "best": ranked[::-1][:SHOWN],
                "typical": self._nearest(label, float(np.median(self._gains[label]))),
                "worst": ranked[:SHOWN],
            }
            for label, ranked in self._extremes.items()
        }

    def _nearest(self, label: str, gain: float) -> list[Example]:
        return sorted(self._first[label], key=lambda example: abs(example.gain - gain))[:SHOWN]
