"""Upscales on a TensorFlow Serving or `gln serve` server."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, Self

import grpc
import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_gln.errors import InputError, ServerError
from keras_gln.media.pixels import from_levels, to_8_bits
from keras_gln.media.source import Picture
from keras_gln.runtime.engine import BATCH_SIZE
from keras_gln.spec import FACE_SIZE, input_size
from keras_gln.upscaling.upscaler import Upscaler

CALLS_AT_ONCE = 4
RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.2s",
    "maxBackoff": "2s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
CHANNEL_OPTIONS = [
    (
        "grpc.service_config",
        json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": RETRY_POLICY}]}),
    ),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
HINTS = {
    "UNAVAILABLE": "is down, overloaded, or differs from this client about TLS",
    "DEADLINE_EXCEEDED": "did not answer in time",
    "NOT_FOUND": "does not have the model",
}


class Client:
    """A connection that threads may share.

    Args:
        address: HOST:PORT.
        timeout: Seconds for each call of up to 16 faces, retries included.
        credentials: For TLS, from `grpc.ssl_channel_credentials`.
    """

    def __init__(
        self, address: str, timeout: float = 30, credentials: grpc.ChannelCredentials | None = None
    ) -> None:
        self.address, self._timeout = address, timeout
        if credentials is None:
            self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        else:
            self._channel = grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)
        self._stub = PredictionServiceStub(self._channel)
        self.engine = cache(partial(_RemoteEngine, self))

    def upscale(
        self, picture: Picture, scale: int | None = None, *, model: str | None = None
    ) -> Image.Image | np.ndarray:
        """Like `keras_gln.upscale` on one cropped head, with `model` naming a served model."""
        return self.upscaler(scale, model)(picture)

    def upscaler(self, scale: int | None = None, model: str | None = None) -> Upscaler:
        """An `Upscaler` whose network runs on the server."""
        return Upscaler(scale, model, self.engine)

    def predict(self, images: np.ndarray, model: str) -> np.ndarray:
        """Any number of uint8 RGB faces of the model's input size in, 128-pixel ones out."""
        size = self.engine(model).size
        if images.dtype != np.uint8 or images.shape[1:] != (size, size, 3) or not len(images):
            raise InputError(
                f"{model} takes uint8 of shape (faces, {size}, {size}, 3), "
                f"not {images.dtype} of shape {images.shape}"
            )
        if len(images) <= BATCH_SIZE:
            return self._predict_batch(images, model)
        batches = np.split(images, range(BATCH_SIZE, len(images), BATCH_SIZE))
        with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
            return np.concatenate(
                list(pool.map(partial(self._predict_batch, model=model), batches))
            )

    def scale_of(self, model: str) -> int:
        request = GetModelMetadataRequest(
            model_spec={"name": model}, metadata_field=["signature_def"]
        )
        signatures = SignatureDefMap()
        self._call(self._stub.GetModelMetadata, request).metadata["signature_def"].Unpack(
            signatures
        )
        shape = signatures.signature_def["raw"].inputs["images"].tensor_shape.dim
        if len(shape) != 4:
            raise ServerError(
                f"{self.address}: {model} was not made by `gln export`", "FAILED_PRECONDITION"
            )
        return FACE_SIZE // shape[1].size

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _predict_batch(self, images: np.ndarray, model: str) -> np.ndarray:
        request = PredictRequest(model_spec={"name": model, "signature_name": "raw"})
        request.inputs["images"].CopyFrom(tf.make_tensor_proto(images))
        faces = self._call(self._stub.Predict, request).outputs["upscaled_bytes"]
        # Strings in `tensor_content` are preceded by their lengths, so count from the end.
        shape = (len(images), FACE_SIZE, FACE_SIZE, 3)
        pixels = np.frombuffer(
            bytearray().join(faces.string_val or [faces.tensor_content]), np.uint8
        )
        return pixels[-np.prod(shape) :].reshape(shape)

    def _call(self, method: Callable[..., Any], request: Any) -> Any:
        try:
            return method(request, timeout=self._timeout)
        except grpc.RpcError as error:
            code = error.code().name
            hint = HINTS.get(code, "refused the call")
            raise ServerError(
                f"the server at {self.address} {hint} ({code}: {error.details()})", code
            ) from None


class _RemoteEngine:
    def __init__(self, client: Client, model: str) -> None:
        self._client, self._model = client, model
        self.scale = client.scale_of(model)
        self.size, self.context = input_size(self.scale), 0

    def __call__(self, small: np.ndarray) -> np.ndarray:
        rgb = np.broadcast_to(to_8_bits(small), (*small.shape[:-1], 3))
        return from_levels(self._client.predict(rgb, self._model)[..., : small.shape[-1]])
