"""Times whole jobs through each interface, beside a floor that they cannot go under."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import keras
import numpy as np
from PIL import Image

from keras_gln.data.dataset import face_dataset
from keras_gln.evaluate import workloads
from keras_gln.evaluate.processes import Cost, run_python
from keras_gln.evaluate.speed import noise, time_in_turn
from keras_gln.extras import import_extra
from keras_gln.presets.cards import DEFAULT_PRESETS, GENERAL_PRESET
from keras_gln.presets.loading import load
from keras_gln.runtime.engine import BATCH_SIZE, local_engine
from keras_gln.serve.client import Client
from keras_gln.serve.export import export
from keras_gln.serve.server import Server
from keras_gln.upscaling.photo import upscale

MODEL = DEFAULT_PRESETS[4]
IMPORT, NETWORK, BOTH = "import", "network", "import + network"
START_UP_ROUNDS = 5


@dataclass(frozen=True)
class Timing:
    job: str
    interface: str
    cost: Cost
    floor: str
    floor_seconds: float

    def row(self) -> dict[str, str]:
        return {
            "job": self.job,
            "interface": self.interface,
            "seconds": f"{self.cost.seconds:.3g}",
            "floor": self.floor,
            "floor, seconds": f"{self.floor_seconds:.3g}",
            "times the floor": f"{self.cost.seconds / self.floor_seconds:.2f}",
            "peak, MB": f"{self.cost.peak_mb:.0f}" if self.cost.peak_mb else "",
        }


class Jobs:
    """Each public method times one kind of job, on inputs that it writes into `folder`."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder, self._seconds = folder, seconds

    def start(self) -> Iterator[Timing]:
        self._save(workloads.heads(1), "one")
        commands: dict[str, Callable[[], Cost]] = {
            "help": partial(self._gln, "--help"),
            "models": partial(self._gln, "models"),
            "argument error": partial(self._gln, "upscale", "--scale", 5, status=2),
            "one face": partial(self._gln, "upscale", "one", "-o", "one-out"),
            IMPORT: self._import_tensorflow,
        }
        rounds = [[run() for run in commands.values()] for _ in range(START_UP_ROUNDS)]
        *costs, floor = map(statistics.median_low, zip(*rounds, strict=True))
        for job, cost in zip(commands, costs, strict=False):
            yield Timing(job, "CLI", cost, IMPORT, floor.seconds)

    def face(self) -> Iterator[Timing]:
        (head,) = workloads.heads(1)
        with Server(self._exported, port=0) as server, Client(server.address) as client:
            calls: dict[str, Callable[[], object]] = {
                NETWORK: partial(local_engine(MODEL), noise(1, 4)),
                "Python": partial(upscale, head),
                "gRPC": partial(client.upscale, head),
            }
            seconds = time_in_turn(calls, self._seconds)
        for interface in ("Python", "gRPC"):
            yield Timing(
                "one face, warm", interface, Cost(seconds[interface]), NETWORK, seconds[NETWORK]
            )

    def folder(self) -> Iterator[Timing]:
        for count in (1000, 10_000):
            name = self._save(workloads.heads(count), f"{count}-heads")
            cost = self._gln("upscale", name, "-o", f"{name}-out", "--aligned")
            yield Timing(f"{count:,} faces", "CLI", cost, NETWORK, self._network(faces=count))
        with Server(self._exported, port=0) as server:
            remote = ("--aligned", "--server", server.address)
            cost = self._gln("upscale", "1000-heads", "-o", "served", *remote)
        yield self._beside_both("1,000 faces", "CLI, gRPC", cost, faces=1000)

    def photo(self) -> Iterator[Timing]:
        for width, height in ((2000, 1500), (4000, 3000)):
            name = self._save([workloads.scene(width, height)], f"{width}-photo", ".jpg")
            cost = self._gln("upscale", name, "-o", f"{name}-out")
            yield self._beside_both(f"{width}x{height} photo", "CLI", cost, pixels=width * height)

    def crowd(self) -> Iterator[Timing]:
        upscale(workloads.crowd(4))
        for faces in (100, 1000):
            crowd = workloads.crowd(faces)
            floor = self._network(faces, crowd.width * crowd.height)
            cost = _timed(partial(upscale, crowd))
            yield Timing(f"crowd of {faces:,}", "Python", cost, NETWORK, floor)

    def clip(self) -> Iterator[Timing]:
        width, height = workloads.CLIP_SIZE
        for frames in (25, 250):
            workloads.write_clip(self._folder / f"{frames}.mp4", frames)
            cost = self._gln("upscale", f"{frames}.mp4", "-o", "clips")
            job = f"{frames} frames of {width}x{height}"
            yield self._beside_both(job, "CLI", cost, frames, frames * width * height)

    def demo(self) -> Iterator[Timing]:
        gradio_client = import_extra("gradio_client", "demo")
        from keras_gln.demo.page import launch

        path = self._folder / "demo.jpg"
        workloads.scene(800, 600).save(path)
        demo = launch(port=None, open_browser=False)
        try:
            client = gradio_client.Client(
                demo.local_url, verbose=False, analytics_enabled=False, download_files=self._folder
            )
            call = partial(
                client.predict, gradio_client.handle_file(path), 4, 0, api_name="/upscale"
            )
            call()
            yield Timing(
                "800x600 photo", "demo", _timed(call), NETWORK, self._network(1, 800 * 600)
            )
        finally:
            demo.close(verbose=False)

    def evaluation(self, faces: int = 500) -> Iterator[Timing]:
        cost = self._gln(
            "evaluate", "--data", self._save(workloads.portraits(faces), "scored", ".jpg")
        )
        yield self._beside_both(f"evaluation of {faces}", "CLI", cost, faces=faces)

    def epoch(self) -> Iterator[Timing]:
        name = self._save(workloads.portraits(1200), "trained", ".jpg")
        dataset, model = face_dataset(self._folder / name), load(MODEL)
        model.compile(keras.optimizers.Adam(1e-4), "mse")
        fit = partial(model.fit, verbose=0, shuffle=False)
        ready = dataset.take(1).cache().repeat(len(dataset))
        fit(ready.take(1))
        cost, floor = (_timed(partial(fit, batches)) for batches in (dataset, ready))
        job = f"epoch of {len(dataset)} batches"
        yield Timing(job, "model.fit", cost, "batches in memory", floor.seconds)

    def _beside_both(
        self, job: str, interface: str, cost: Cost, faces: int = 0, pixels: int = 0
    ) -> Timing:
        return Timing(
            job, interface, cost, BOTH, self._import_seconds + self._network(faces, pixels)
        )

    def _network(self, faces: int = 0, pixels: int = 0) -> float:
        """Seconds in the bare networks, on luma, at the speed that they run just now."""
        work = {
            MODEL: (noise(BATCH_SIZE, 4), faces / BATCH_SIZE),
            GENERAL_PRESET: (np.zeros((1, 256, 256, 1), np.float32), pixels / 256**2),
        }
        calls = {name: partial(local_engine(name), batch) for name, (batch, n) in work.items() if n}
        seconds = time_in_turn(calls, self._seconds)
        return sum(seconds[name] * work[name][1] for name in calls)

    @cached_property
    def _import_seconds(self) -> float:
        return self._import_tensorflow().seconds

    @cached_property
    def _exported(self) -> Path:
        return export(MODEL, self._folder / "models").parents[1]

    def _import_tensorflow(self) -> Cost:
        return run_python(["-c", "import tensorflow"], self._folder)

    def _gln(self, *arguments: object, status: int = 0) -> Cost:
        return run_python(["-m", "keras_gln", *arguments], self._folder, status)

    def _save(self, pictures: Iterable[Image.Image], name: str, suffix: str = ".png") -> str:
        (self._folder / name).mkdir()
        for number, picture in enumerate(pictures):
            picture.save(self._folder / name / f"{number}{suffix}")
        return name


def _timed(call: Callable[[], object]) -> Cost:
    start = time.perf_counter()
    call()
    return Cost(time.perf_counter() - start)
