"""Runs an exported model on a TensorFlow Serving or `gln serve` server."""

import json
from collections.abc import Mapping
from typing import Any

import grpc
import numpy as np

from keras_gln.errors import InputError, ServerError
from keras_gln.media.pixels import from_levels, to_8_bits
from keras_gln.runtime.engine import Network
from keras_gln.runtime.wire import CLASSES
from keras_gln.spec import FACE_SIZE, Spec

SPEC_SIGNATURE = "spec"  # the name of its one output is the spec in JSON, so metadata shows it
PRESET_MARK = "preset"  # that output's tensor name, where a server has a preset and no export
MAX_MESSAGE_BYTES = 80 * 2**20  # of a request: all the files that a call may hold, and some room
RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.2s",  # with only milliseconds, a race in gRPC can hang the call
    "maxBackoff": "1.6s",
    "backoffMultiplier": 2,
    # A server that is stopping cancels the calls that it has not begun.
    "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"],
}
HINTS = {
    "UNAVAILABLE": "is down, or differs from this client about TLS",
    "DEADLINE_EXCEEDED": "did not answer in time",
    "NOT_FOUND": "does not have the model",
}


class Connection:
    """A channel that threads may share. A call's `timeout` includes its retries.

    With `wait_for_ready`, a call waits that long for a server that is down.
    """

    def __init__(
        self,
        address: str,
        timeout: float,
        credentials: grpc.ChannelCredentials | None = None,
        wait_for_ready: bool = False,
    ) -> None:
        self.address, self._timeout, self._credentials = address, timeout, credentials
        self._waits = wait_for_ready
        options = {
            "grpc.service_config": json.dumps(
                {"methodConfig": [{"name": [{}], "retryPolicy": RETRY_POLICY}]}
            ),
            "grpc.per_rpc_retry_buffer_size": MAX_MESSAGE_BYTES,  # a larger one is sent only once
            "grpc.max_receive_message_length": -1,
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 1000,
        }
        if credentials is None:
            self._channel = grpc.insecure_channel(address, list(options.items()))
        else:
            self._channel = grpc.secure_channel(address, credentials, list(options.items()))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        if self._credentials is not None:
            raise InputError("gRPC cannot pickle TLS credentials; make a Client in each process")
        return Connection, (self.address, self._timeout, None, self._waits)

    def call(self, method: str, **request: object) -> Any:
        message = CLASSES[f"{method}Request"](**request).SerializeToString()
        send = self._channel.unary_unary(f"/tensorflow.serving.PredictionService/{method}")
        try:
            response = send(message, timeout=self._timeout, wait_for_ready=self._waits)
        except grpc.RpcError as error:
            code = error.code().name
            hint = HINTS.get(code, "refused the call")
            raise self.error(f"{hint} ({code}: {error.details()})", code) from None
        return CLASSES[f"{method}Response"].FromString(response)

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
        packed = described.metadata["signature_def"].value
        signatures = CLASSES["SignatureDefMap"].FromString(packed).signature_def
        if list(signatures["raw"].inputs) != ["images"]:
            raise connection.error(f"has a {name} that `gln export` did not make")
        self.spec = spec_in(signatures)
        is_preset = any(
            each.name == PRESET_MARK for each in signatures[SPEC_SIGNATURE].outputs.values()
        )
        # As it was when opened. A preset is served as 1, and so is the export that replaces it.
        self.version: int = 0 if is_preset else described.model_spec.version.value

    def __call__(self, low_res: np.ndarray) -> np.ndarray:
        return from_levels(self.predict(to_8_bits(low_res)))

    def predict(self, images: np.ndarray) -> np.ndarray:
        """One call of the `raw` signature, from uint8 RGB to uint8 RGB."""
        tensor = {
            "dtype": "DT_UINT8",
            "tensor_shape": {"dim": [{"size": size} for size in images.shape]},
            "tensor_content": images.tobytes(),
        }
        output = self._connection.call(
            "Predict",
            model_spec={"name": self.name, "signature_name": "raw"},
            inputs={"images": tensor},
        ).outputs["upscaled_bytes"]
        pixels = bytearray().join(output.string_val or [output.tensor_content])
        count, height, scale = *images.shape[:2], self.spec.scale
        # Strings in `tensor_content` follow their lengths, which take up to five bytes each.
        start = len(pixels) - images.size * scale**2
        if not 0 <= start <= 5 * count:
            raise self._connection.error(f"no longer has an x{scale} model as {self.name}")
        return np.frombuffer(pixels, np.uint8)[start:].reshape(count, scale * height, -1, 3)


def spec_in(signatures: Mapping[str, Any]) -> Spec:
    """That of the export which has these."""
    if SPEC_SIGNATURE in signatures:
        (text,) = signatures[SPEC_SIGNATURE].outputs
        return Spec(**json.loads(text))
    side = signatures["raw"].inputs["images"].tensor_shape.dim[1].size  # version 0.1 had one size
    return Spec.fixed_size(FACE_SIZE // side, 3, side)
