"""Times a model over gRPC on loopback, with the embedded server in a process of its own."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from keras_gln.evaluate.speed import new_process, noise, time_in_turn
from keras_gln.media.pixels import to_8_bits
from keras_gln.presets.loading import load
from keras_gln.runtime.engine import BATCH_SIZE, LocalEngine
from keras_gln.serve.client import Client
from keras_gln.serve.export import export
from keras_gln.serve.server import Server

CLIENTS = (1, 8, 32)
SERVED_NAME = "timed"


@dataclass(frozen=True)
class ServedSpeed:
    batch_size: int
    clients: int
    faces_per_second: float
    share_of_local: float  # of the bare float32 network's throughput, at the same batch size
    p50_ms: float
    p99_ms: float


def measure_served(name: str, seconds: float) -> list[ServedSpeed]:
    """Colour faces through the `raw` signature, from clients that each wait for their answer."""
    local = LocalEngine(load(name), bfloat16=False)
    speeds = []
    with tempfile.TemporaryDirectory() as root, new_process() as process:
        export(name, root, SERVED_NAME)
        try:
            with Client(process.submit(_server_address, root).result(), timeout=600) as client:
                for batch_size in (1, BATCH_SIZE):
                    run_locally = partial(local, noise(batch_size, local.scale))
                    call = partial(
                        client.predict, to_8_bits(noise(batch_size, local.scale, 3)), SERVED_NAME
                    )
                    for clients in CLIENTS:
                        local_seconds = time_in_turn({"local": run_locally}, seconds / 2)["local"]
                        calls_per_second, latencies = _under_load(call, clients, seconds)
                        p50, p99 = np.percentile(latencies, [50, 99]) * 1000
                        share = calls_per_second * local_seconds
                        speeds.append(
                            ServedSpeed(
                                batch_size, clients, batch_size * calls_per_second, share, p50, p99
                            )
                        )
        finally:
            process.submit(_stop_server, root).result()
    return speeds


def _under_load(
    call: Callable[[], object], clients: int, seconds: float
) -> tuple[float, list[float]]:
    def keep_calling(_: int) -> list[float]:
        latencies: list[float] = []
        while (sent := time.perf_counter()) < start + seconds or not latencies:
            call()
            latencies.append(time.perf_counter() - sent)
        return latencies

    call()
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        latencies = [latency for some in pool.map(keep_calling, range(clients)) for latency in some]
    return len(latencies) / (time.perf_counter() - start), latencies


@cache
def _server(root: str) -> Server:
    """Lives in the other process."""
    return Server(root, port=0)


def _server_address(root: str) -> str:
    return _server(root).address


def _stop_server(root: str) -> None:
    _server(root).stop()
