"""Times an export over gRPC on loopback, beside the same signature called in this process."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_gln.evaluate.serving_speed import ROUNDS, server_process, under_load
from keras_gln.runtime.engine import BATCH_SIZE
from keras_gln.serve.client import Client
from keras_gln.serve.export import export
from keras_gln.spec import FACE_SIZE, Spec
from keras_gln.startup import reuse_freed_memory
from keras_gln.threads import thread_count

SERVED_NAME = "timed"
MIXED_SIDES = ((12, 12), (24, 20), (32, 32), (45, 37), (64, 64))


class Load(NamedTuple):
    signature: str
    batch_size: int
    clients: int
    is_mixed: bool = False


LOADS = (
    *(Load("raw", size, clients) for size in (1, BATCH_SIZE) for clients in (1, 8, 32)),
    *(Load("raw", BATCH_SIZE, clients, is_mixed=True) for clients in (1, 8)),
    Load("encoded", 1, 1),
    Load("encoded", BATCH_SIZE, 8, is_mixed=True),
    Load("serving_default", 1, 1),
    Load("serving_default", BATCH_SIZE, 8),
)


@dataclass(frozen=True)
class ServedSpeed:
    signature: str
    sizes: str
    batch_size: int
    clients: int
    faces_per_second: float
    share_of_local: float  # of the signature's throughput in this process, on the same inputs
    p50_ms: float
    p99_ms: float


def measure_served(model: str, seconds: float) -> list[ServedSpeed]:
    """Stock clients that each wait for their answer, and `gln serve` in its own process."""
    reuse_freed_memory(one_heap=True)  # as `gln serve` does, so that neither is favoured
    with tempfile.TemporaryDirectory() as root:
        local = tf.saved_model.load(str(export(model, root, SERVED_NAME)))
        with (
            server_process(root) as server,
            Client(server.address) as client,
            grpc.insecure_channel(
                server.address, [("grpc.max_receive_message_length", -1)]
            ) as channel,
        ):
            spec, predict = client.engine(SERVED_NAME).spec, PredictionServiceStub(channel).Predict
            loads = [load for load in LOADS if not (load.is_mixed and spec.fixed)]
            return [_measure(load, spec, local.signatures, predict, seconds) for load in loads]


def _measure(load: Load, spec: Spec, signatures: Any, predict: Any, seconds: float) -> ServedSpeed:
    side = spec.legal(FACE_SIZE // spec.scale)
    alias = "image_bytes" if load.signature == "encoded" else "images"
    local, served = [], []
    for batch in _batches(load, MIXED_SIDES if load.is_mixed else [(side, side)]):
        local.append(partial(_run_locally, signatures[load.signature], {alias: batch}))
        request = PredictRequest(model_spec={"name": SERVED_NAME, "signature_name": load.signature})
        request.inputs[alias].CopyFrom(tf.make_tensor_proto(batch))
        served.append(partial(predict, request))
    for call in local + served:
        call()
    # Taking turns evens out noise. More callers than the server runs at once would only contend.
    local_rates, served_rates, latencies = [], [], []
    for _ in range(ROUNDS):
        local_rates.append(
            under_load(local, min(load.clients, thread_count()), seconds / ROUNDS)[0]
        )
        rate, some = under_load(served, load.clients, seconds / ROUNDS)
        served_rates.append(rate)
        latencies += some
    p50, p99 = np.percentile(latencies, [50, 99]) * 1000
    return ServedSpeed(
        load.signature,
        "12 to 64" if load.is_mixed else str(side),
        load.batch_size,
        load.clients,
        load.batch_size * float(np.mean(served_rates)),
        sum(served_rates) / sum(local_rates),
        p50,
        p99,
    )


def _run_locally(signature: Any, inputs: dict[str, tf.Tensor]) -> list[np.ndarray]:
    return [output.numpy() for output in signature(**inputs).values()]


def _batches(load: Load, sides: Sequence[tuple[int, int]]) -> list[tf.Tensor]:
    """Files differ in size within one call, and pixels from one call to the next."""
    rng = np.random.default_rng(0)
    stacks = [rng.integers(256, size=(load.batch_size, *each, 3), dtype=np.uint8) for each in sides]
    if load.signature != "encoded":
        return [tf.constant(stack) for stack in stacks]
    faces = (stacks[number % len(stacks)][number] for number in range(load.batch_size))
    return [tf.stack([tf.io.encode_png(face) for face in faces])]
