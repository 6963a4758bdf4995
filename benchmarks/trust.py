"""How far restored faces are from their ground truth, by their size and their compression.

    python benchmarks/trust.py photos FACES     sharp colour heads, such as FFHQ's
    python benchmarks/trust.py clips CLIPS      videos of 160x160, each with a head of 128
    python benchmarks/trust.py pairs LFW        the distance between two real photos of one person

Distances are the medians of dlib's. A face is not to be trusted once it is farther from its ground
truth than another photo of the person would be. Choose thresholds on validation faces.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image
from recognition import degraded, sharp_faces
from workloads import write_video

from keras_gln import Upscaler
from keras_gln.cli.terminal import print_table
from keras_gln.evaluate.recogniser import Recogniser
from keras_gln.faces.detector import no_faces
from keras_gln.faces.heads import face_in_head
from keras_gln.pipeline.clips import restore_clip
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Restoration

Row = dict[str, str]

HEADS, JPEG_QUALITIES = (16, 20, 24, 28, 32, 40, 48), (None, 90, 75, 50)
TILES, RATE_FACTORS = (30, 36, 40, 50, 60), (14, 20, 26, 32)
HEAD_SHARE, COLUMNS, NOISE = 0.8, 6, 2
FRAMES, JUDGED = 12, 6


def photos(folder: Path, recogniser: Recogniser) -> Iterator[Row]:
    faces = [np.asarray(Image.open(path).convert("RGB")) for path in sorted(folder.iterdir())]
    known, upscaler = recogniser.embed(faces), Upscaler()
    for quality in JPEG_QUALITIES:
        row = {"head, pixels": f"JPEG {quality or 'none'}"}
        for side in HEADS:
            results = upscaler.map(degraded(face, side, quality) for face in faces)
            row[str(side)] = distance(recogniser.embed(list(map(np.asarray, results))), known)
        yield row


def clips(folder: Path, recogniser: Recogniser) -> Iterator[Row]:
    people = [first_frames(path) for path in sorted(folder.iterdir())]
    known = recogniser.embed([head_of(np.asarray(frames[JUDGED])) for frames in people])
    for rate_factor in RATE_FACTORS:
        row, quantisers = {"head, pixels": f"CRF {rate_factor}"}, []
        for tile in TILES:
            result = restored_mosaic(people, tile, rate_factor)
            heads = [head_of(result.values[place(n, 4 * tile)]) for n in range(len(people))]
            row[f"{HEAD_SHARE * tile:.0f}"] = distance(recogniser.embed(heads), known)
            quantisers.append(result.scene.source.quantiser or 0)
        yield row | {"quantiser": f"{np.mean(quantisers):.0f}"}


def pairs(folder: Path, recogniser: Recogniser) -> Iterator[Row]:
    people = (sorted(person.iterdir())[:2] for person in sorted(folder.iterdir()))
    both = zip(*islice((paths for paths in people if len(paths) == 2), 150), strict=True)
    first, second = (recogniser.embed(sharp_faces(paths)) for paths in both)
    yield {"two photos of one person": distance(first, second)}


def restored_mosaic(
    people: Sequence[list[Image.Image]], tile: int, rate_factor: int
) -> Restoration:
    """The judged frame, of one video that has everybody side by side."""
    frames = np.zeros((FRAMES, -(-len(people) // COLUMNS) * tile, COLUMNS * tile, 3))
    boxes, results = [], list[Restoration]()
    for number, pictures in enumerate(people):
        rows, columns = place(number, tile)
        frames[:, rows, columns] = np.array([each.resize((tile, tile)) for each in pictures])
        middle = columns.start + tile / 2, rows.start + tile / 2
        boxes.append(face_in_head(*middle, HEAD_SHARE * tile))
    frames += np.random.default_rng(0).normal(0, NOISE, frames.shape)
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "in.mp4"), Path(scratch, "out.mp4")
        write_video(source, list(frames.round().clip(0, 255).astype(np.uint8)), rate_factor)
        restore_clip(source, target, Pipeline(detector=no_faces), boxes, results.append)
    return results[JUDGED]


def first_frames(path: Path) -> list[Image.Image]:
    with av.open(path) as video:
        return [frame.to_image() for frame in islice(video.decode(video=0), FRAMES)]


def place(number: int, tile: int) -> tuple[slice, slice]:
    top, left = (tile * index for index in divmod(number, COLUMNS))
    return slice(top, top + tile), slice(left, left + tile)


def head_of(tile: np.ndarray) -> np.ndarray:
    border = round(len(tile) * (1 - HEAD_SHARE) / 2)
    return tile[border:-border, border:-border]


def distance(embeddings: Sequence[np.ndarray], known: Sequence[np.ndarray]) -> str:
    return f"{np.median(np.linalg.norm(np.subtract(embeddings, known), axis=1)):.2f}"


if __name__ == "__main__":
    measures = {"photos": photos, "clips": clips, "pairs": pairs}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    with Recogniser() as dlib:
        print_table(measures[arguments.measure](arguments.folder, dlib))
