"""Faces for the eye to judge: a few picked from a benchmark as it runs, and sheets of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from keras_gln.evaluate.baselines import BASELINES
from keras_gln.evaluate.benchmark import BenchmarkBatch
from keras_gln.evaluate.metrics import psnr
from keras_gln.media.atomic import atomic_path
from keras_gln.media.pictures import to_picture
from keras_gln.spec import FACE_SIZE

GROUND_TRUTH = "ground truth"
SHOWN = 3  # of each kind

Key = tuple[int, str, str]  # a scale, a condition and a method

SHEET_FACES = 8
LABEL_HEIGHT = 22
TILE = FACE_SIZE + 2


@dataclass(frozen=True)
class Example:
    name: str
    gain: float  # PSNR over bicubic's
    pictures: tuple[np.ndarray, ...]  # bicubic, the result and the ground truth


class Gallery:
    def __init__(self) -> None:
        self.samples: dict[Key, list[np.ndarray]] = {}  # the same faces by every method
        self._first: dict[Key, list[Example]] = {}
        self._extremes: dict[Key, list[Example]] = defaultdict(list)
        self._gains: dict[Key, list[float]] = defaultdict(list)

    def add(self, batch: BenchmarkBatch) -> None:
        for method, results in {**batch.results, GROUND_TRUTH: batch.ground_truths}.items():
            key = batch.scale, batch.condition, method
            self.samples.setdefault(key, [results[index] for index in spread(len(results))])
            if method in (*BASELINES, GROUND_TRUTH):
                continue
            faces = zip(
                batch.paths, batch.results["bicubic"], results, batch.ground_truths, strict=True
            )
            examples = [
                Example(
                    path.name,
                    psnr(ground_truth, ours) - psnr(ground_truth, bicubic),
                    (bicubic, ours, ground_truth),
                )
                for path, bicubic, ours, ground_truth in faces
            ]
            self._first.setdefault(key, examples)
            self._gains[key] += [example.gain for example in examples]
            ranked = sorted(self._extremes[key] + examples, key=lambda example: example.gain)
            del ranked[SHOWN:-SHOWN]
            self._extremes[key] = ranked

    def one_face(self, scale: int, condition: str) -> dict[str, np.ndarray]:
        """The first face by every method, and then its ground truth."""
        return {
            key[2]: row[0] for key, row in self.samples.items() if key[:2] == (scale, condition)
        }

    def examples(self, key: Key) -> dict[str, list[Example]]:
        """A model's best, typical and worst faces."""
        median = np.median(self._gains[key])
        typical = sorted(self._first[key], key=lambda example: abs(example.gain - median))
        ranked = self._extremes[key]
        return {"best": ranked[::-1][:SHOWN], "typical": typical[:SHOWN], "worst": ranked[:SHOWN]}


def write_sheet(rows: Mapping[str, Sequence[np.ndarray]], path: Path) -> None:
    """Write one labelled row of 8-bit faces for each entry."""
    row_height = LABEL_HEIGHT + TILE
    sheet = Image.new("RGB", (TILE * SHEET_FACES, row_height * len(rows)), "white")
    for row, (label, faces) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((2, row * row_height + 3), label, "black", font_size=14)
        for column, face in enumerate(faces):
            sheet.paste(
                ImageOps.fit(to_picture(face), (FACE_SIZE, FACE_SIZE)),
                (column * TILE + 1, row * row_height + LABEL_HEIGHT),
            )
    with atomic_path(path) as partial:
        sheet.save(partial, compress_level=3)


def spread(count: int) -> list[int]:
    """Indices for one row, evenly spaced over `count` items."""
    return np.linspace(0, count - 1, min(count, SHEET_FACES)).astype(int).tolist()
