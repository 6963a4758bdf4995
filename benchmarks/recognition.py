"""How well upscaled faces are recognised against sharp ones, by their resolution and quality.

    python benchmarks/recognition.py LFW_FOLDER --limit 200

The gallery is one sharp picture of each person, and the probes are other pictures of them.
"""

import argparse
import io
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, product, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

from keras_gln import Upscaler
from keras_gln.cli.terminal import print_table
from keras_gln.data.folders import list_splits
from keras_gln.data.portraits import Portrait, as_array
from keras_gln.evaluate.baselines import interpolate
from keras_gln.evaluate.recogniser import Recogniser
from keras_gln.media.pictures import to_picture
from keras_gln.media.pixels import BICUBIC

RESOLUTIONS = (12, 16, 20, 24, 32, 48)
QUALITIES = (None, 75, 50)
FALSE_ACCEPTS = 0.001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("faces", type=Path, help="one folder for each person")
    parser.add_argument("--limit", type=int, default=200, help="probes; default: %(default)s")
    parser.add_argument("--resolution", type=int, nargs="+", default=RESOLUTIONS)
    arguments = parser.parse_args()
    gallery, probes = gallery_and_probes(arguments.faces, arguments.limit)
    is_same = np.array([[probe.parent == known.parent for known in gallery] for probe in probes])
    ground_truths, upscaler = sharp_faces(probes), Upscaler()
    with Recogniser() as recogniser:
        known = recogniser.embed(sharp_faces(gallery))

        def scores(method: str, faces: Sequence[np.ndarray]) -> dict[str, str]:
            distances = cdist(recogniser.embed(faces), known)
            first = is_same[np.arange(len(faces)), distances.argmin(axis=1)]
            accepted = distances[is_same] < np.quantile(distances[~is_same], FALSE_ACCEPTS)
            return {
                f"{method}: first": f"{first.mean():.1%}",
                f"{method}: accepted": f"{accepted.mean():.1%}",
            }

        print(f"{len(probes)} probes, {len(gallery)} people; accepts at {FALSE_ACCEPTS:.1%} false")
        print_table([scores("sharp", ground_truths)])
        rows = []
        for resolution, quality in product(arguments.resolution, QUALITIES):
            low_res = [
                degraded(ground_truth, resolution, quality) for ground_truth in ground_truths
            ]
            rows.append(
                {"head, pixels": str(resolution), "JPEG": str(quality or "none")}
                | scores("bicubic", interpolate(low_res, upscaler.scale, "bicubic"))
                | scores("default", list(map(np.asarray, upscaler.map(low_res))))
            )
        print_table(rows)


def gallery_and_probes(folder: Path, limit: int) -> tuple[list[Path], list[Path]]:
    """Everyone's second picture is a probe before anyone's third is."""
    people = defaultdict(list)
    for path in list_splits(folder, ["test"])[0]:
        people[path.parent].append(path)
    in_turn = chain(*zip_longest(*(paths[1:] for paths in people.values())))
    return [paths[0] for paths in people.values()], list(filter(None, in_turn))[:limit]


def sharp_faces(paths: Sequence[Path]) -> list[np.ndarray]:
    return [Portrait.read(path, colour=True).framed() for path in paths]


def degraded(ground_truth: np.ndarray, resolution: int, quality: int | None) -> np.ndarray:
    """By Pillow, since a `Camera` reduces only by 4 or 8."""
    low_res = to_picture(ground_truth).resize((resolution, resolution), BICUBIC)
    if quality:
        low_res.save(file := io.BytesIO(), "JPEG", quality=quality)
        low_res = Image.open(file)
    return as_array(low_res)


if __name__ == "__main__":
    main()
