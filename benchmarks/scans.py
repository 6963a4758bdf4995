"""Measures how well whole pictures are restored.

python benchmarks/scans.py scans PICTURES [COUNT]   gains on simulated scans, at scale 1
python benchmarks/scans.py sharp PICTURES [COUNT]   how many sharp pictures are left as they are
python benchmarks/scans.py scenes PICTURES [COUNT]  LPIPS and PSNR at x4, by strength

PICTURES is a folder of sharp colour pictures.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from restoration import BICUBIC, Row, compressed

from keras_gln import Camera, PhotoUpscaler
from keras_gln.cli.terminal import print_table
from keras_gln.evaluate.metrics import psnr
from keras_gln.media.pixels import from_levels, to_8_bits
from keras_gln.models.lpips import lpips

SCENE = 352  # the side of the middle of a picture, which is what is reduced and enlarged again

scanner = partial(Camera, resampler=BICUBIC, jpeg_quality=92)
SCANS: dict[str, Callable[[Callable[..., float]], Camera]] = {
    "grain": lambda between: scanner(
        defocus=between(1.2, 2.4), grain=between(6, 12), grain_size=between(0.6, 1.1)
    ),
    "dots": lambda between: scanner(
        halftone=between(3, 5), halftone_degrees=between(12, 18), halftone_blur=0.6
    ),
    "paper": lambda between: scanner(
        defocus=1.3, paper=between(5, 10), paper_pitch=between(4, 7), grain=3, grain_size=0.6
    ),
    "night": lambda between: scanner(
        defocus=0.6, grain=between(10, 16), grain_size=0.5, jpeg_quality=60
    ),
}


def scans(pictures: Sequence[Image.Image]) -> Iterator[Row]:
    upscaler, rng = PhotoUpscaler(1, strength=0), np.random.default_rng(0)
    for name, camera in SCANS.items():
        scores = []
        for truth in map(np.asarray, pictures):
            scan = to_8_bits(camera(rng.uniform).shoot(truth, 1, rng))
            scores.append([psnr(truth, scan), psnr(truth, np.asarray(upscaler(scan)))])
        before, after = np.mean(scores, axis=0)
        yield {"scan": name, "its PSNR": f"{before:.2f}", "gain": f"{after - before:+.2f}"}


def sharp(pictures: Sequence[Image.Image]) -> Iterator[Row]:
    given = list(map(np.asarray, pictures))
    pairs = list(zip(given, map(np.asarray, PhotoUpscaler(1).map(given)), strict=True))
    yield {
        "pictures": str(len(pairs)),
        "unchanged": str(sum(np.array_equal(*pair) for pair in pairs)),
        "least PSNR": f"{min(psnr(*pair) for pair in pairs):.1f}",
    }


def scenes(pictures: Sequence[Image.Image]) -> Iterator[Row]:
    distance = lpips()
    truths = list(map(middle, pictures))
    small = [compressed(truth.resize((truth.width // 4,) * 2, BICUBIC), 85) for truth in truths]
    for strength in (0, 0.5, 1):
        scores = []
        for pair in zip(truths, PhotoUpscaler(strength=strength).map(small), strict=True):
            levels = [np.asarray(each) for each in pair]
            looks = distance([from_levels(each)[None] for each in levels])
            scores.append([float(looks[0]), psnr(*levels)])
        looks, decibels = np.mean(scores, axis=0)
        yield {"strength": str(strength), "LPIPS": f"{looks:.3f}", "PSNR": f"{decibels:.2f}"}


def middle(picture: Image.Image) -> Image.Image:
    side = min(SCENE, *picture.size) // 4 * 4
    left, top = ((length - side) // 2 for length in picture.size)
    return picture.crop((left, top, left + side, top + side))


if __name__ == "__main__":
    measure = {"scans": scans, "sharp": sharp, "scenes": scenes}[sys.argv[1]]
    paths = sorted(Path(sys.argv[2]).iterdir())[: int(sys.argv[3]) if sys.argv[3:] else None]
    print_table(measure([Image.open(path).convert("RGB") for path in paths]))
