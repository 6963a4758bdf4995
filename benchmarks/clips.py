"""Times clips through the command, and scores the best still of each person.

    python benchmarks/clips.py speed VIDEO [--baseline CHECKOUT [--python PATH]]
    python benchmarks/clips.py stills VIDEO GROUND_TRUTH

For `speed`, the video is large and sharp, such as 1920x1080, and small clips are made of it.
For `stills`, the ground truth is the video at four times its size.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
from processes import run_python
from workloads import write_video

from keras_gln.cli.terminal import print_table
from keras_gln.evaluate.recogniser import Recogniser
from keras_gln.faces.heads import Head, Window
from keras_gln.faces.tracks import recorded_face
from keras_gln.media.clip import open_video
from keras_gln.media.opening import any_size
from keras_gln.pipeline.clips import restore_clip
from keras_gln.pipeline.close_ups import CloseUp, around, for_close_ups
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.pipeline.scene import Restoration, Scene

Row = dict[str, str]

RATE_FACTOR = 20
SMALL, SMALLER, PANNING = "480x270", "320x240", "480x270, panning"
# Each clip and its options, and the options that the baseline is timed with.
JOBS = [
    (SMALL, "", ""),
    (SMALL, "--scale 2", ""),
    (SMALL, "--fast", "--fast"),
    (SMALL, "--only-faces", ""),
    (PANNING, "", ""),
    (PANNING, "--fast", "--fast"),
    (SMALLER, "--fast", None),
]
SINGLE_FRAMES = 15  # of each track, evenly spaced


def speed(video: Path, baseline: Path | None, python: str) -> Iterator[Row]:
    baseline_seconds: dict[tuple[str, str], float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        clips = {name: Path(scratch, f"{name}.mp4") for name in (SMALL, SMALLER, PANNING)}
        length = write_small_clips(video, clips)

        def upscale(clip: str, options: str, python: str = sys.executable) -> tuple[float, float]:
            out = tempfile.mkdtemp(dir=scratch)
            command = "-m", "keras_gln", "upscale", clips[clip], "-o", out, *options.split()
            seconds, peak = run_python(command, Path(scratch), python)
            return seconds, peak or 0

        for clip, options, old in JOBS:
            seconds, peak = upscale(clip, options)
            ratio = ""
            if baseline and old is not None:
                if (clip, old) not in baseline_seconds:
                    with patch.dict(os.environ, PYTHONPATH=str(baseline.resolve())):
                        baseline_seconds[clip, old], _ = upscale(clip, old, python)
                ratio = f"{baseline_seconds[clip, old] / seconds:.2f}"
            yield {
                "clip": clip,
                "options": options,
                "frames a second": f"{length / seconds:.1f}",
                "times the baseline's": ratio,
                "peak MB": f"{peak:.0f}",
            }


def write_small_clips(video: Path, paths: dict[str, Path]) -> int:
    """The pan crosses the lower part of the picture. Returns the number of frames."""
    frames: dict[str, list[np.ndarray]] = {name: [] for name in paths}
    with av.open(video) as file:
        for number, frame in enumerate(file.decode(video=0)):
            small, larger = (
                frame.reformat(*size, "rgb24", interpolation="BICUBIC").to_ndarray()
                for size in ((480, 270), (640, 360))
            )
            left = abs(2 * number % 320 - 160)
            frames[SMALL].append(small)
            frames[SMALLER].append(small[30:, 40:360].copy())
            frames[PANNING].append(larger[90:, left : left + 480].copy())
    for name, path in paths.items():
        write_video(path, frames[name], RATE_FACTOR)
    return len(frames[SMALL])


def stills(video: Path, ground_truth: Path) -> Iterator[Row]:
    """Each picture's distance is dlib's, to the same part of the same frame of the ground truth."""
    pipeline, best = for_close_ups(Pipeline()), list[CloseUp]()
    restore_clip(video, None, pipeline, on_still=best.append)
    wanted = {still.number: heads_of(still) for still in best}
    pairs: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {number: [] for number in wanted}
    with (
        open_video(video, 4, any_size, False) as small,
        open_video(ground_truth, 1, any_size, False) as large,
        closing(large.frames()) as sharp_frames,
    ):
        for (number, _, source), sharp in zip(small.frames(), sharp_frames, strict=True):
            levels = np.rint(255 * sharp.source.colour).astype(np.uint8)
            for still in best:
                if still.track and still.track.best == number:
                    truth = head_in(levels, Head.around(still.face))
                    pairs[still.number].insert(0, (own_head(still.restoration), truth))
                if head := wanted[still.number].get(number):
                    (single,) = pipeline.render([around(Scene(source, []), head)])
                    pairs[still.number].append((own_head(single), head_in(levels, head)))
    with Recogniser() as recogniser:
        distances = [pair_distances(recogniser, each) for each in pairs.values()]
    fused, singles = np.array([(each[0], np.median(each[1:])) for each in distances]).T
    yield {
        "tracks": str(len(fused)),
        "best still": f"{fused.mean():.3f}",
        "median single frame": f"{singles.mean():.3f}",
        "the still is nearer": f"{(fused < singles).sum()} ({(fused < singles).mean():.0%})",
    }


def heads_of(still: CloseUp) -> dict[int, Head]:
    assert still.track
    records = still.track.records
    chosen = records[np.linspace(0, len(records) - 1, SINGLE_FRAMES).round().astype(int)]
    return {int(record["frame"]): Head.around(recorded_face(record)) for record in chosen}


def own_head(restoration: Restoration) -> np.ndarray:
    return head_in(restoration.values, Head.around(restoration.faces[0]))


def head_in(levels: np.ndarray, head: Head) -> np.ndarray:
    """In a picture that is four times as large as the head's own."""
    window: Window = head.window(round(head.side), [length // 4 for length in levels.shape])
    return levels[tuple(slice(4 * span.start, 4 * span.stop) for span in window)].copy()


def pair_distances(recogniser: Recogniser, pairs: Sequence[tuple[np.ndarray, ...]]) -> np.ndarray:
    results, truths = (recogniser.embed(faces) for faces in zip(*pairs, strict=True))
    return np.linalg.norm(np.subtract(results, truths), axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["speed", "stills"])
    parser.add_argument("video", type=Path)
    parser.add_argument("ground_truth", type=Path, nargs="?")
    parser.add_argument("--baseline", type=Path, help="a checkout of another version")
    parser.add_argument("--python", default=sys.executable, help="that runs the baseline")
    arguments = parser.parse_args()
    if arguments.measure == "speed":
        print_table(speed(arguments.video, arguments.baseline, arguments.python))
    else:
        print_table(stills(arguments.video, arguments.ground_truth))
