"""Mean scores of each method, beside bicubic's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_gln.evaluate.metrics import psnr, ssim
from keras_gln.evaluate.perceptual import ifc, nqm, wpsnr
from keras_gln.evaluate.trials import Trial

METRICS = {"psnr": psnr, "ssim": ssim, "ifc": ifc, "wpsnr": wpsnr, "nqm": nqm}
HEADINGS = {"psnr": "PSNR, dB", "ssim": "SSIM", "ifc": "IFC", "wpsnr": "WPSNR", "nqm": "NQM"}


@dataclass(frozen=True)
class Score:
    scale: int
    condition: str
    method: str
    faces: int
    means: dict[str, float]  # by metric
    gain: float  # mean PSNR over bicubic's
    worst_gain: float  # the same, for the face where it is least

    def row(self) -> dict[str, str]:
        means = {
            HEADINGS[name]: f"{mean:.{4 if name == 'ssim' else 2}f}"
            for name, mean in self.means.items()
        }
        gains = {"over bicubic": f"{self.gain:+.2f}", "worst face": f"{self.worst_gain:+.2f}"}
        return (
            {"scale": f"x{self.scale}", "condition": self.condition, "method": self.method}
            | means
            | gains
        )


class Scoreboard:
    def __init__(self, metrics: Sequence[str]) -> None:
        self._metrics = {name: METRICS[name] for name in ("psnr", *metrics)}
        self._measured: dict[tuple[int, str, str], list[list[float]]] = defaultdict(list)

    def add(self, trial: Trial) -> None:
        for method, results in trial.results.items():
            self._measured[trial.scale, trial.condition, method] += [
                [metric(*pair) for metric in self._metrics.values()]
                for pair in zip(trial.truths, results, strict=True)
            ]

    def scores(self) -> list[Score]:
        scores = []
        for (scale, condition, method), rows in self._measured.items():
            means = dict(zip(self._metrics, np.mean(rows, axis=0).tolist(), strict=True))
            gains = np.subtract(rows, self._measured[scale, condition, "bicubic"])[:, 0]
            scores.append(
                Score(scale, condition, method, len(rows), means, gains.mean(), gains.min())
            )
        return scores
