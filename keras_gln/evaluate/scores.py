"""Mean scores of each method, beside bicubic's."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_gln.evaluate.benchmark import BenchmarkBatch
from keras_gln.evaluate.metrics import ifc, nqm, psnr, ssim, wpsnr
from keras_gln.media.pixels import from_levels, luma
from keras_gln.threads import in_parallel

Measure = Callable[[np.ndarray, np.ndarray], Any]  # scores a stack of results against ground truth


class Metric(NamedTuple):
    heading: str
    digits: int
    meaning: str
    best: Callable[..., Any] = max


METRICS = {
    "psnr": Metric("PSNR, dB", 2, "How near each pixel is to the ground truth."),
    "ssim": Metric("SSIM", 4, "How well local structure matches, up to 1."),
    "ifc": Metric("IFC", 2, "The information shared with the ground truth, in bits a pixel."),
    "wpsnr": Metric("WPSNR", 2, "PSNR, weighted by the eye's sensitivity to contrast."),
    "nqm": Metric("NQM", 2, "The signal-to-noise ratio of what the eye can see."),
    "lpips": Metric("LPIPS", 3, "How different it looks to VGG-16. Lower is better.", min),
}


@dataclass(frozen=True)
class Score:
    scale: int
    condition: str
    group: str | None  # a subfolder, or None for all the faces
    method: str
    faces: int
    means: dict[str, float]  # by metric
    gain: float  # mean PSNR over bicubic's
    worst_gain: float  # the same, for the face where it is least

    def figures(self) -> dict[str, str]:
        means = {
            METRICS[name].heading: f"{mean:.{METRICS[name].digits}f}"
            for name, mean in self.means.items()
        }
        return means | {
            "over bicubic": f"{self.gain:+.2f}",
            "worst face": f"{self.worst_gain:+.2f}",
        }

    def row(self) -> dict[str, str]:
        names = {"scale": f"x{self.scale}", "condition": self.condition}
        if self.group is not None:
            names |= {"folder": self.group, "faces": str(self.faces)}
        return names | {"method": self.method} | self.figures()


class Scoreboard:
    """Given the `root` of the faces, it also scores each of that folder's subfolders."""

    def __init__(self, metrics: Sequence[str], root: Path | None = None) -> None:
        self._measures = {name: _measure(name) for name in dict.fromkeys(("psnr", *metrics))}
        self._root = root
        self._methods: dict[int, list[str]] = {}
        self._measured: dict[tuple[int, str, str | None], list[np.ndarray]] = defaultdict(list)

    def add(self, batch: BenchmarkBatch) -> None:
        def measure(face: tuple[np.ndarray, ...]) -> np.ndarray:
            ground_truth, results = face[0], np.stack(face[1:])
            return np.array([each(ground_truth, results) for each in self._measures.values()])

        self._methods[batch.scale] = list(batch.results)
        faces = zip(batch.ground_truths, *batch.results.values(), strict=True)
        for path, figures in zip(batch.paths, in_parallel(measure, faces), strict=True):
            self._measured[batch.scale, batch.condition, None].append(figures)
            if self._root:
                group = (*path.parent.relative_to(self._root).parts, ".")[0]
                self._measured[batch.scale, batch.condition, group].append(figures)

    def scores(self) -> list[Score]:
        scores = []
        for (scale, condition, group), faces in self._measured.items():
            by_method = dict(zip(self._methods[scale], np.transpose(faces), strict=True))
            for method, figures in by_method.items():
                means = dict(zip(self._measures, figures.mean(axis=1).tolist(), strict=True))
                gains = figures[0] - by_method["bicubic"][0]
                name = scale, condition, group, method
                scores.append(Score(*name, len(faces), means, gains.mean(), gains.min()))
        return scores


def _measure(name: str) -> Measure:
    """The first paper's three metrics are defined on luma alone."""
    if name == "lpips":
        return _lpips()
    if pairwise := {"psnr": psnr, "ssim": ssim}.get(name):
        return lambda ground_truth, results: [pairwise(ground_truth, result) for result in results]
    on_luma: Mapping[str, Measure] = {"ifc": ifc, "wpsnr": wpsnr, "nqm": nqm}
    return lambda ground_truth, results: on_luma[name](
        luma(ground_truth)[..., 0], luma(results)[..., 0]
    )


def _lpips() -> Measure:
    import tensorflow as tf

    from keras_gln.models.lpips import lpips

    model = lpips()
    distances = tf.function(
        lambda *pair: model(list(pair)), [tf.TensorSpec(model.input_shape[0])] * 2
    )

    def measure(ground_truth: np.ndarray, results: np.ndarray) -> np.ndarray:
        pair = (
            from_levels(each).repeat(3 // each.shape[-1], -1)
            for each in (results, ground_truth[None])
        )
        return distances(*pair).numpy()

    return measure
