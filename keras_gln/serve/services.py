"""TensorFlow Serving's gRPC services, over a repository."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Semaphore
from typing import Any

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import (
    GetModelStatusRequest,
    GetModelStatusResponse,
)
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from keras_gln.errors import ServerError
from keras_gln.serve.repository import Repository

MAX_MESSAGE_BYTES = 1024  # of an error, as on the real server
LONGEST_WAIT = 3600  # seconds; a call without a deadline reports one centuries away
# One run can fill every core. A few at once hide the gaps, and more only take memory.
RUNS_AT_ONCE = min(4, os.cpu_count() or 1)


class PredictionService(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, repository: Repository, max_requests: int) -> None:
        self._repository = repository
        self._admitted = Semaphore(max_requests)
        self._running = Semaphore(RUNS_AT_ONCE)

    def Predict(self, request: PredictRequest, context: grpc.ServicerContext) -> PredictResponse:
        with _answering(request, context), self._turn(context):
            version, servable = self._repository.find(request.model_spec)
            response = servable.predict(request, _seconds_left(context))
            return _answered_by(response, request.model_spec.name, version)

    def GetModelMetadata(
        self, request: GetModelMetadataRequest, context: grpc.ServicerContext
    ) -> GetModelMetadataResponse:
        with _answering(request, context):
            if set(request.metadata_field) != {"signature_def"}:
                raise ServerError("metadata_field must be signature_def", "INVALID_ARGUMENT")
            version, servable = self._repository.find(request.model_spec)
            response = GetModelMetadataResponse()
            response.metadata["signature_def"].Pack(
                SignatureDefMap(signature_def=servable.signatures)
            )
            return _answered_by(response, request.model_spec.name, version)

    @contextmanager
    def _turn(self, context: grpc.ServicerContext) -> Iterator[None]:
        if not self._admitted.acquire(blocking=False):
            raise ServerError("the server's queue is full; try again shortly", "RESOURCE_EXHAUSTED")
        try:
            with self._running:
                if not context.is_active():
                    raise ServerError("the call ended while it was queued", "DEADLINE_EXCEEDED")
                yield
        finally:
            self._admitted.release()


class ModelService(model_service_pb2_grpc.ModelServiceServicer):
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def GetModelStatus(
        self, request: GetModelStatusRequest, context: grpc.ServicerContext
    ) -> GetModelStatusResponse:
        with _answering(request, context):
            return GetModelStatusResponse(
                model_version_status=self._repository.statuses(request.model_spec)
            )


@contextmanager
def _answering(request: Any, context: grpc.ServicerContext) -> Iterator[None]:
    try:
        if not request.HasField("model_spec"):
            raise ServerError("Missing ModelSpec", "INVALID_ARGUMENT")
        yield
    except ServerError as error:
        message = str(error).encode()
        if len(message) > MAX_MESSAGE_BYTES:
            message = message[:MAX_MESSAGE_BYTES] + b"...TRUNCATED"
        context.abort(grpc.StatusCode[error.code], message.decode(errors="ignore"))


def _answered_by(response: Any, name: str, version: int) -> Any:
    response.model_spec.name, response.model_spec.version.value = name, version
    return response


def _seconds_left(context: grpc.ServicerContext) -> float:
    return min(context.time_remaining(), LONGEST_WAIT)
