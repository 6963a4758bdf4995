"""The embedded server: listening, watching for versions, and stopping without dropping a call."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Thread
from typing import Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from keras_gln.errors import InputError
from keras_gln.runtime.grpc import MAX_MESSAGE_BYTES
from keras_gln.serve.repository import Repository
from keras_gln.serve.services import ModelService, PredictionService

logger = logging.getLogger(__name__)

POLL_SECONDS = 1
GRACE_SECONDS = 60
SPARE_THREADS = 8  # so that refusals, status and health are still answered under overload
HEALTH_NAMES = ("", "PredictionService", "ModelService")


class Server:
    """Serves every model under `root` from the moment it is made, until `stop`.

    Args:
        port: 0 picks a free one; see `address`.
        max_requests: Predict calls that may run or wait. Any more get RESOURCE_EXHAUSTED.
        credentials: For TLS.
    """

    def __init__(
        self,
        root: str | Path,
        host: str = "127.0.0.1",
        port: int = 8500,
        max_requests: int = 64,
        credentials: grpc.ServerCredentials | None = None,
    ) -> None:
        self.repository = Repository(Path(root))
        self.repository.refresh()
        if not self.repository.loaded:
            raise InputError(f"{root}: no model here loads; `gln export --out {root}` writes some")

        self._server = grpc.server(
            ThreadPoolExecutor(max_requests + SPARE_THREADS),
            # Reusing a port would silently split its calls between this server and another.
            options=[
                ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
                ("grpc.so_reuseport", 0),
            ],
            maximum_concurrent_rpcs=16 * (max_requests + SPARE_THREADS),
        )
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(
            PredictionService(self.repository, max_requests), self._server
        )
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(
            ModelService(self.repository), self._server
        )
        self._health = health.HealthServicer()
        for name in HEALTH_NAMES:
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)

        self.address = self._listen(host, port, credentials)
        self._server.start()
        self._stopping = Event()
        self._watcher = Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def stop(self) -> None:
        """Refuse new calls, and wait for those under way."""
        self._stopping.set()
        self._health.enter_graceful_shutdown()
        self._server.stop(GRACE_SECONDS).wait()
        self._watcher.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def _listen(self, host: str, port: int, credentials: grpc.ServerCredentials | None) -> str:
        host = f"[{host.strip('[]')}]" if ":" in host else host
        try:
            if credentials is None:
                return f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
            return f"{host}:{self._server.add_secure_port(f'{host}:{port}', credentials)}"
        except RuntimeError as error:
            causes = (
                "the port is taken or the host is not this machine"
                + ", or the TLS files are bad" * bool(credentials)
            )
            raise InputError(f"cannot listen on {host}:{port}: {causes}") from error

    def _watch(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            try:
                self.repository.refresh()
            except OSError as error:  # files may come and go while they are being listed
                logger.warning("cannot read the models just now: %s", error)
