"""Times `gln serve` with no exports, beside the library. Its clients share the machine with it."""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from PIL import Image

from keras_gln.api import PhotoUpscaler, Upscaler
from keras_gln.errors import ServerError
from keras_gln.runtime.engine import BATCH_SIZE
from keras_gln.runtime.grpc import Connection
from keras_gln.serve.client import Client, photo_request
from keras_gln.threads import thread_count

ROUNDS, CLIENTS_A_CORE = 3, 2
MODEL, HEAD_SIDE = "face-x4", 32
SAMPLES = Path(__file__).parents[1] / "demo/static/samples"
PHOTO, LARGE_PHOTO = (800, 600), (4000, 3000)
PAUSE = 0.02  # seconds between the small calls that go beside a large one
TIMEOUT = 3600


@dataclass
class ServerProcess:
    address: str
    http_address: str
    peak_megabytes: float = 0  # once it has stopped


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str


@contextmanager
def server_process(root: str | Path) -> Iterator[ServerProcess]:
    command = [sys.executable, "-m", "keras_gln", "serve", "--models", str(root), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            lines = [process.stdout.readline() for _ in range(2)]
            if not all(lines):
                raise ServerError("gln serve did not start")
            address, url = (line.split()[-1] for line in lines)
            yield (server := ServerProcess(address, url.removeprefix("http://")))
        finally:
            process.kill()
        usage = os.wait4(process.pid, 0)[2]
        server.peak_megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def under_load(
    calls: Sequence[Callable[[], object]], clients: int, seconds: float
) -> tuple[float, list[float]]:
    """Calls a second, and their latencies. Each client makes every call equally often."""

    def keep_calling(_: int) -> list[float]:
        latencies: list[float] = []
        while time.perf_counter() < start + seconds or not latencies:
            latencies += map(_duration, calls)
        return latencies

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        latencies = [latency for some in pool.map(keep_calling, range(clients)) for latency in some]
    return len(latencies) / (time.perf_counter() - start), latencies


def measure_server(seconds: float) -> Iterator[Figure]:
    photo = _photo(PHOTO)
    with tempfile.TemporaryDirectory() as empty:
        yield from _start(empty, photo)
        with (
            server_process(empty) as server,
            Client(server.address, TIMEOUT) as client,
            closing(Connection(server.address, TIMEOUT)) as connection,
        ):
            ports: dict[str, Callable[[bytes], object]] = {
                "gRPC": lambda file: connection.call("Predict", **photo_request(file)),
                "HTTP": partial(_post, server),
            }
            yield _heads(client, seconds)
            for port, send in ports.items():
                yield _photos(port, send, photo, seconds)
            for port, send in ports.items():
                yield _beside_a_large_photo(port, send)


def _start(root: str, photo: bytes) -> Iterator[Figure]:
    start = time.perf_counter()
    with server_process(root) as server:
        _post(server, photo)
        seconds = time.perf_counter() - start
    yield Figure("From start to the first photo's answer", f"{seconds:.1f} s", "3 s")
    yield Figure("Peak memory until then", f"{server.peak_megabytes:.0f} MB", "500 MB")


def _heads(client: Client, seconds: float) -> Figure:
    shape = BATCH_SIZE, HEAD_SIDE, HEAD_SIDE, 3
    batch = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    send = partial(client.predict, batch, MODEL)
    measured = _beside_map(send, Upscaler(model=MODEL), list(batch), seconds)
    return Figure(f"{MODEL} by raw, {BATCH_SIZE} a call, of Upscaler.map", measured, "75%")


def _photos(port: str, send: Callable[[bytes], object], photo: bytes, seconds: float) -> Figure:
    """The server also encodes each result as PNG, which `map` does not."""
    measured = _beside_map(partial(send, photo), PhotoUpscaler(), [photo], 4 * seconds)
    return Figure(f"Whole photos by {port}, of PhotoUpscaler.map", measured, "90%")


def _beside_map(
    send: Callable[[], object], upscaler: Upscaler | PhotoUpscaler, batch: list, seconds: float
) -> str:
    """`send` holds the pictures in `batch`. The two take turns at the same amount of work."""
    clients = max(1, CLIENTS_A_CORE * thread_count())

    def served(calls: int) -> None:
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(_duration, [send] * calls))

    def local(calls: int) -> None:
        deque(upscaler.map(batch * calls), maxlen=0)

    served(clients)
    local(clients)
    calls = clients * max(1, round(seconds / ROUNDS / _duration(partial(local, clients))))
    turns = [[_duration(partial(run, calls)) for run in (served, local)] for _ in range(ROUNDS)]
    served_rate, local_rate = calls * len(batch) / np.mean(turns, axis=0)
    return f"{served_rate / local_rate:.0%} ({served_rate:.1f} of {local_rate:.1f} a second)"


def _beside_a_large_photo(port: str, send: Callable[[bytes], object]) -> Figure:
    large, head = _photo(LARGE_PHOTO), (SAMPLES / "astronaut.png").read_bytes()
    send(head)
    with ThreadPoolExecutor(1) as pool:
        under_way = pool.submit(_duration, partial(send, large))
        latencies: list[float] = []
        while not latencies or not under_way.done():
            time.sleep(PAUSE)
            latencies.append(_duration(partial(send, head)))
    megapixels = np.prod(LARGE_PHOTO) / 1e6
    return Figure(
        f"p99 of a small head by {port}, beside {megapixels:g} megapixels",
        f"{np.percentile(latencies, 99):.2f} s (the photo took {under_way.result():.0f} s)",
        "1 s",
    )


def _post(server: ServerProcess, file: bytes) -> bytes:
    with closing(HTTPConnection(server.http_address, timeout=TIMEOUT)) as connection:
        connection.request("POST", "/v1/upscale", file)
        response = connection.getresponse()
        if response.status != 200:
            raise ServerError(f"gln serve answered {response.status}: {response.read().decode()}")
        return response.read()


def _photo(size: tuple[int, int]) -> bytes:
    """Five small heads on a textured ground, which like a real photo's is most of the work."""
    rng, (width, height) = np.random.default_rng(0), size
    blotches = Image.fromarray(rng.integers(200, size=(height // 8, width // 8, 3), dtype=np.uint8))
    grain = rng.integers(24, size=(height, width, 1), dtype=np.uint8)
    photo = Image.fromarray(np.asarray(blotches.resize(size)) + grain)
    photo.paste(Image.open(SAMPLES / "group.jpg"))
    photo.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def _duration(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
