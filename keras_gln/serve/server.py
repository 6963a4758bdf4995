"""`gln serve`: listening on both ports, watching for exports, and stopping without a lost call."""

import logging
import socket
import ssl
from pathlib import Path
from threading import Event, Thread
from typing import Self

from keras_gln.errors import InputError
from keras_gln.serve.admission import Admission
from keras_gln.serve.client import Client
from keras_gln.serve.grpc_front import GrpcFront
from keras_gln.serve.http_front import HttpFront
from keras_gln.serve.repository import Repository, model_folders
from keras_gln.serve.service import Service
from keras_gln.startup import release_freed_memory

logger = logging.getLogger(__name__)

REST_PORT = 8501
POLL_SECONDS = 1
GRACE_SECONDS = 60
SPARE_THREADS = 8  # so that refusals, status and health are still answered under overload


class Server:
    """Serves from the moment it is made, until `stop`.

    Args:
        root: Its exports are served. If it starts with none, the presets are too.
        port: For gRPC. 0 picks a free one; see `address`.
        rest_port: For HTTP. None is 8501, or a free one if that is taken or `port` is 0; see `url`.
        max_requests: So many small calls, and so many others, may run or wait.
        max_megapixels: Of the results of one call, and of all the large calls that run at once.
        tls: The files of a certificate chain and of its key.
        backend: The server that runs the networks, in place of those in `root` and the presets.
    """

    def __init__(
        self,
        root: str | Path,
        host: str = "127.0.0.1",
        port: int = 8500,
        *,
        rest_port: int | None = None,
        max_requests: int = 64,
        max_megapixels: float = 256,
        tls: tuple[Path, Path] | None = None,
        backend: Client | None = None,
    ) -> None:
        pems = tls and _read_tls(*tls)
        self.repository = None if backend else _loaded(Path(root))
        admission = Admission(max_requests, round(1e6 * max_megapixels))
        self.service = Service(admission, self.repository, backend)

        host, threads = host.strip("[]"), 2 * max_requests + SPARE_THREADS
        name = f"[{host}]" if ":" in host else host
        self._grpc = GrpcFront(self.service, f"{name}:{port}", pems, threads)
        try:
            listener = _listen(host, 0 if rest_port is None and port == 0 else rest_port)
            self._http = HttpFront(self.service, listener, tls, threads)
        except BaseException:
            self._grpc.stop(0)
            raise
        self.address = f"{name}:{self._grpc.port}"
        self.url = f"{'https' if tls else 'http'}://{name}:{self._http.port}"

        self._stopping = Event()
        self._watcher = Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def stop(self) -> None:
        """Refuse new calls, and wait for those under way."""
        self._stopping.set()
        for wait in [front.stop(GRACE_SECONDS) for front in (self._grpc, self._http)]:
            wait()
        self._watcher.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def _watch(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            if not self.service.admission.running():
                release_freed_memory()
            try:
                if self.repository:
                    self.repository.refresh()
            except OSError as error:  # files may come and go while they are being listed
                logger.warning("cannot read the models just now: %s", error)


def _loaded(root: Path) -> Repository:
    repository = Repository(root)
    repository.refresh()
    if model_folders(root) and not repository.loaded:
        raise InputError(f"{root}: no model here loads; `gln export --out {root}` writes some")
    return repository


def _read_tls(chain: Path, key: Path) -> tuple[bytes, bytes]:
    """gRPC would say of bad ones only that it cannot listen."""
    pems = chain.read_bytes(), key.read_bytes()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password="")
    except ssl.SSLError as error:
        raise InputError(
            f"{chain} and {key} are not a certificate and its key, in PEM and with no password"
        ) from error
    return pems


def _listen(host: str, port: int | None) -> socket.socket:
    if port is None:
        try:
            return _listen(host, REST_PORT)
        except InputError:
            logger.warning("port %d is taken, so HTTP gets another; see --rest-port", REST_PORT)
            return _listen(host, 0)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise InputError(f"cannot listen for HTTP on port {port}: the port is taken") from error
