"""TensorFlow Serving's gRPC services, with health and reflection."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from keras_gln.errors import InputError, ServerError
from keras_gln.runtime.grpc import MAX_MESSAGE_BYTES
from keras_gln.runtime.wire import CLASSES, POOL, SERVICES
from keras_gln.serve.admission import Call
from keras_gln.serve.service import ModelKey, Service
from keras_gln.serve.tensors import array_size, fill, to_array

HEALTH_NAMES = ("", "PredictionService", "ModelService")
OPTIONS = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    "grpc.so_reuseport": 0,  # or a port's calls would be split with another server, in silence
    "grpc.keepalive_time_ms": 60_000,  # a caller that has vanished must not hold its answer
    "grpc.max_connection_age_ms": 60_000,  # so that callers find replicas that were added since
}

for _module in (health_pb2, reflection_pb2):
    POOL.AddSerializedFile(_module.DESCRIPTOR.serialized_pb)


class GrpcFront:
    """Answers from the moment it is made. `address` is HOST:PORT, and `tls` a chain and its key."""

    def __init__(
        self, service: Service, address: str, tls: tuple[bytes, bytes] | None, threads: int
    ) -> None:
        self._server = grpc.server(
            ThreadPoolExecutor(threads),
            _handlers(service),
            options=list(OPTIONS.items()),
            maximum_concurrent_rpcs=8 * threads,
        )
        self._health = health.HealthServicer()
        for name in (*HEALTH_NAMES, *SERVICES):
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [*SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server, POOL)
        try:
            if tls:
                chain, key = tls
                credentials = grpc.ssl_server_credentials([(key, chain)])
                self.port: int = self._server.add_secure_port(address, credentials)
            else:
                self.port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise InputError(
                f"cannot listen on {address}: the port is taken or the host is not this machine"
            ) from error
        self._server.start()

    def stop(self, grace: float) -> Callable[[], object]:
        """Takes no new calls. What it returns waits for those under way."""
        self._health.enter_graceful_shutdown()
        return self._server.stop(grace).wait


def _handlers(service: Service) -> list[grpc.GenericRpcHandler]:
    return [
        grpc.method_handlers_generic_handler(
            name,
            {
                method: grpc.unary_unary_rpc_method_handler(partial(_answer, service, method))
                for method in methods
            },
        )
        for name, methods in SERVICES.items()
    ]


def _answer(service: Service, method: str, message: bytes, context: grpc.ServicerContext) -> bytes:
    call = Call(service.admission, context.time_remaining())
    if not context.add_callback(call.end):
        call.end()
    try:
        with service.answering(call, "grpc"):
            call.hold(len(message))
            return METHODS[method](service, _parsed(method, message), call).SerializeToString()
    except ServerError as error:
        code, details = grpc.StatusCode[error.code], str(error)
    # Not `abort`, whose exception would keep the work's memory in a cycle.
    context.set_code(code)
    context.set_details(details)
    return b""


def _parsed(method: str, message: bytes) -> Any:
    try:
        request = CLASSES[f"{method}Request"].FromString(message)
    except DecodeError as error:
        raise InputError(f"the message is no {method}Request") from error
    if not request.HasField("model_spec"):
        raise InputError("Missing ModelSpec")
    return request


def _predict(service: Service, request: Any, call: Call) -> Any:
    call.hold(sum(array_size(alias, tensor) for alias, tensor in request.inputs.items()))
    inputs = {alias: to_array(alias, tensor) for alias, tensor in request.inputs.items()}
    key, outputs = service.predict(_key(request), inputs, call, request.output_filter)
    response = CLASSES["PredictResponse"](model_spec=_model_spec(key))
    for alias, values in outputs.items():
        fill(response.outputs[alias], values)
    return response


def _metadata(service: Service, request: Any, call: Call) -> Any:
    if set(request.metadata_field) != {"signature_def"}:
        raise InputError("metadata_field must be signature_def")
    key, signatures = service.metadata(_key(request))
    response = CLASSES["GetModelMetadataResponse"](model_spec=_model_spec(key))
    response.metadata["signature_def"].Pack(signatures)
    return response


def _status(service: Service, request: Any, call: Call) -> Any:
    return service.status(_key(request))


METHODS = {"Predict": _predict, "GetModelMetadata": _metadata, "GetModelStatus": _status}


def _key(request: Any) -> ModelKey:
    spec = request.model_spec
    version = spec.version.value if spec.HasField("version") else None
    return ModelKey(spec.name, version, spec.version_label, spec.signature_name)


def _model_spec(key: ModelKey) -> dict[str, Any]:
    return {"name": key.name, "version": {"value": key.version}, "signature_name": key.signature}
