"""Runs an exported model on a TensorFlow Serving or `gln serve` server."""

import json
import random
import time
from typing import Any

import grpc
import numpy as np

from keras_gln.errors import InputError, ServerError
from keras_gln.media.pixels import from_levels, to_8_bits
from keras_gln.runtime.engine import Network
from keras_gln.runtime.wire import CLASSES, UINT8
from keras_gln.spec import FACE_SIZE, Spec

SPEC_SIGNATURE = "spec"  # the name of its one output is the spec in JSON, so metadata shows it
PAUSES = (0.2, 0.4, 0.8, 1.6)  # seconds, before each further attempt
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
HINTS = {
    "UNAVAILABLE": "is down, or differs from this client about TLS",
    "DEADLINE_EXCEEDED": "did not answer in time",
    "NOT_FOUND": "does not have the model",
}


class Connection:
    """A channel that threads may share. A call's `timeout` includes its retries."""

    def __init__(
        self, address: str, timeout: float, credentials: grpc.ChannelCredentials | None = None
    ) -> None:
        self.address, self._timeout, self._credentials = address, timeout, credentials
        if credentials is None:
            self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        else:
            self._channel = grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)

    def __reduce__(self) -> tuple[type, tuple[str, float]]:
        if self._credentials is not None:
            raise InputError("gRPC cannot pickle TLS credentials; make a Client in each process")
        return Connection, (self.address, self._timeout)

    def call(self, method: str, **request: object) -> Any:
        message = CLASSES[f"{method}Request"](**request).SerializeToString()
        send = self._channel.unary_unary(f"/tensorflow.serving.PredictionService/{method}")
        deadline, pauses = time.monotonic() + self._timeout, iter(PAUSES)
        while True:
            try:
                response = send(message, timeout=deadline - time.monotonic())
                return CLASSES[f"{method}Response"].FromString(response)
            except grpc.RpcError as error:
                code, is_busy = error.code().name, _is_overload(error)
                pause = next(pauses, self._timeout)
                if not (is_busy or code == "UNAVAILABLE") or time.monotonic() + pause > deadline:
                    hint = "is overloaded" if is_busy else HINTS.get(code, "refused the call")
                    raise self.error(f"{hint} ({code}: {error.details()})", code) from None
            time.sleep(pause * random.uniform(0.6, 1))  # so refused callers do not return together

    def error(self, what: str, code: str = "FAILED_PRECONDITION") -> ServerError:
        return ServerError(f"the server at {self.address} {what}", code)

    def close(self) -> None:
        self._channel.close()


class RemoteEngine:
    """One served model. Its spec has three channels, whatever the network inside takes."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self.name = connection, name
        self.components: dict[str, Network] = {}
        described = connection.call(
            "GetModelMetadata", model_spec={"name": name}, metadata_field=["signature_def"]
        )
        self.version: int = described.model_spec.version.value  # when it was opened
        self.spec = self._spec_in(described.metadata.value.value.signature_def)

    def __call__(self, low_res: np.ndarray) -> np.ndarray:
        return from_levels(self.predict(to_8_bits(low_res)))

    def predict(self, images: np.ndarray) -> np.ndarray:
        """One call of the `raw` signature, from uint8 RGB to uint8 RGB."""
        tensor = {
            "dtype": UINT8,
            "tensor_shape": {"dim": [{"size": size} for size in images.shape]},
            "tensor_content": images.tobytes(),
        }
        (output,) = self._connection.call(
            "Predict",
            model_spec={"name": self.name, "signature_name": "raw"},
            inputs=[{"key": "images", "value": tensor}],
        ).outputs
        pixels = bytearray().join(output.value.string_val or [output.value.tensor_content])
        count, height, scale = *images.shape[:2], self.spec.scale
        # Strings in `tensor_content` follow their lengths, which take up to five bytes each.
        start = len(pixels) - images.size * scale**2
        if not 0 <= start <= 5 * count:
            raise self._connection.error(f"no longer has an x{scale} model as {self.name}")
        return np.frombuffer(pixels, np.uint8)[start:].reshape(count, scale * height, -1, 3)

    def _spec_in(self, entries: Any) -> Spec:
        signatures = {entry.key: entry.value for entry in entries}
        inputs = signatures["raw"].inputs if "raw" in signatures else []
        if [entry.key for entry in inputs] != ["images"]:
            raise self._connection.error(f"has a {self.name} that `gln export` did not make")
        if SPEC_SIGNATURE in signatures:
            return Spec(**json.loads(signatures[SPEC_SIGNATURE].outputs[0].key))
        side = inputs[0].value.tensor_shape.dim[1].size  # exports of version 0.1 have one size
        return Spec.fixed_size(FACE_SIZE // side, 3, side)


def _is_overload(error: grpc.RpcError) -> bool:
    """A message that is too large gets the same code, and would only be refused again."""
    is_exhausted = error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    return is_exhausted and "larger than max" not in (error.details() or "")
