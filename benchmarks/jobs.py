"""Times whole jobs through each interface, beside a floor that they cannot go under.

python benchmarks/jobs.py [start] [face] [folder] [photo] [crowd] [cluster] [scheduler]
"""

import statistics
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import workloads
from loopback_cluster import LoopbackCluster
from PIL import Image
from processes import Cost, run_python

from keras_gln.api import PhotoUpscaler, upscale
from keras_gln.batch.cluster import run_on_cluster
from keras_gln.batch.job import run_job
from keras_gln.batch.plan import Plan, Task
from keras_gln.batch.settings import Settings
from keras_gln.cli.terminal import print_table
from keras_gln.evaluate.speed import time_in_turn
from keras_gln.faces.mtcnn.detection import find_faces
from keras_gln.media.writing import write_picture
from keras_gln.runtime.litert import LiteEngine
from keras_gln.threads import in_parallel

IMPORT, NETWORKS, PARTS = "import tensorflow", "networks", "networks, detector, encoder"
LOCAL = "the local run"
START_UP_ROUNDS = 5


@dataclass(frozen=True)
class Timing:
    job: str
    interface: str
    cost: Cost
    floor: str = ""
    floor_seconds: float | None = None

    def row(self) -> dict[str, str]:
        ratio = self.floor_seconds and self.cost.seconds / self.floor_seconds
        return {
            "job": self.job,
            "interface": self.interface,
            "seconds": f"{self.cost.seconds:.3g}",
            "floor": self.floor,
            "times the floor": f"{ratio:.2f}" if ratio else "",
            "peak, MB": f"{self.cost.peak_mb:.0f}" if self.cost.peak_mb else "",
        }


def start(folder: Path) -> Iterator[Timing]:
    save(workloads.heads(1), folder / "face")
    save([workloads.scene(320, 240)], folder / "photo", ".jpg")
    commands = {
        "help": partial(run_python, ["-m", "keras_gln", "--help"], folder),
        "one face": partial(upscaled, folder, "face"),
        "320x240 photo": partial(upscaled, folder, "photo"),
        IMPORT: partial(run_python, ["-c", IMPORT], folder),
    }
    rounds = [[run() for run in commands.values()] for _ in range(START_UP_ROUNDS)]
    *costs, floor = map(statistics.median_low, zip(*rounds, strict=True))
    for job, cost in zip(commands, costs, strict=False):
        yield Timing(job, "CLI", cost, IMPORT, floor.seconds)


def face(folder: Path) -> Iterator[Timing]:
    (head,) = workloads.heads(1)
    for fast in (False, True):
        job = partial(upscale, head, fast=fast)
        seconds = time_in_turn({"job": job, NETWORKS: networks_of(job)}, 1)
        name = "one face, warm" + ", fast" * fast
        yield Timing(name, "Python", Cost(seconds["job"]), NETWORKS, seconds[NETWORKS])


def many_faces(folder: Path) -> Iterator[Timing]:
    for count in (1000, 10_000):
        save(workloads.heads(count), folder / str(count))
        for fast in (False, True):
            upscaler = PhotoUpscaler(fast=fast)
            networks = networks_of(lambda: list(upscaler.map(workloads.heads(1000))))  # noqa: B023
            floor = seconds_of(networks) * count / 1000
            options = ["--aligned", *["--fast"] * fast]
            cost = upscaled(folder, count, *options)
            yield Timing(f"{count:,} faces" + ", fast" * fast, "CLI", cost, NETWORKS, floor)


def photo(folder: Path) -> Iterator[Timing]:
    for width, height in ((2000, 1500), (4000, 3000)):
        yield photo_timing(
            f"{width}x{height} photo to JPEG", workloads.scene(width, height), folder
        )


def crowd(folder: Path) -> Iterator[Timing]:
    for faces in (100, 1000):
        yield photo_timing(f"crowd of {faces:,}", workloads.crowd(faces), folder)


def cluster(folder: Path) -> Iterator[Timing]:
    """Both get two cores. At 85% of the local rate, a cluster would take 1.18 times the floor."""
    count, picture = 48, workloads.scene(1000, 750)
    save([picture] * 2, folder / "warm-up", ".jpg")
    save([picture] * count, folder / "photos", ".jpg")
    local = upscaled(folder, "photos", "--threads", 2)
    with LoopbackCluster(folder) as workers:
        workers.scale_to(2)
        upscaled(folder, "warm-up", "--cluster", workers.address)
        cost = upscaled(folder, "photos", "--cluster", workers.address)
    yield Timing(f"{count} photos of 1000x750", "two workers", cost, LOCAL, local.seconds)


def scheduler(folder: Path) -> Iterator[Timing]:
    """A new scheduler's memory after the job. Its inputs are missing, so the workers are quick."""
    for count in (10_000, 100_000):
        tasks = [Task(f"in/{n}.png", problem=f"in/{n}.png: no such file") for n in range(count)]
        with LoopbackCluster(folder) as workers:
            workers.scale_to(2)
            runner = partial(run_on_cluster, workers.address)
            outcomes = run_job(Plan(folder, tasks=tasks), Settings(fast=True), runner=runner)
            seconds = seconds_of(partial(deque, outcomes, maxlen=0))
            memory = psutil.Process(workers.scheduler.pid).memory_info().rss / 1e6
        yield Timing(f"{count:,} files", "scheduler", Cost(seconds, memory))


def photo_timing(job: str, picture: Image.Image, folder: Path) -> Timing:
    picture.save(folder / "photo.jpg", quality=95)
    cost = upscaled(folder, "photo.jpg", "--format", "jpg")
    levels, results = np.asarray(Image.open(folder / "photo.jpg")), []
    networks = networks_of(lambda: results.append(np.asarray(upscale(levels))))
    encoder = partial(write_picture, results[0], folder / "floor.jpg")
    floor = seconds_of(networks, partial(find_faces, levels), encoder)
    return Timing(job, "CLI", cost, PARTS, floor)


def networks_of(job: Callable[[], object]) -> Callable[[], object]:
    """Runs the job, and returns what makes its calls of the networks again, on every core."""
    calls, run = [], LiteEngine.__call__

    def note(engine: LiteEngine, small: np.ndarray) -> np.ndarray:
        calls.append((engine, small))
        return run(engine, small)

    with patch.object(LiteEngine, "__call__", note):
        job()
    return lambda: deque(in_parallel(lambda call: run(*call), calls), maxlen=0)


def upscaled(folder: Path, *arguments: object) -> Cost:
    """Into a new folder each time, since the command skips what it has done."""
    with tempfile.TemporaryDirectory(dir=folder) as out:
        return run_python(["-m", "keras_gln", "upscale", *arguments, "-o", out], folder)


def save(pictures: Iterable[Image.Image], folder: Path, suffix: str = ".png") -> None:
    folder.mkdir()
    for number, picture in enumerate(pictures):
        picture.save(folder / f"{folder.name}-{number}{suffix}")


def seconds_of(*calls: Callable[[], object]) -> float:
    began = time.perf_counter()
    for call in calls:
        call()
    return time.perf_counter() - began


JOBS = {
    "start": start,
    "face": face,
    "folder": many_faces,
    "photo": photo,
    "crowd": crowd,
    "cluster": cluster,
    "scheduler": scheduler,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        jobs = (JOBS[name] for name in sys.argv[1:] or JOBS)
        print_table(timing.row() for job in jobs for timing in job(Path(scratch)))
