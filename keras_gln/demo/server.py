"""Serves the demo to this machine alone, and leaves nothing behind."""

import errno
import logging
import shutil
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import uvicorn
from starlette.types import ASGIApp

from keras_gln.demo.routes import application
from keras_gln.demo.workspace import Workspace
from keras_gln.errors import InputError
from keras_gln.serve.guard import guarded

HOST = "127.0.0.1"
JOBS_AT_ONCE = 3  # the file in view, one behind it, and one that is just being cancelled
TIDYING_SECONDS = 60


@contextmanager
def serving(port: int) -> Iterator[str]:
    """Yield the page's address. Port 0 is any free one."""
    with (
        _listening(port) as listener,
        TemporaryDirectory(prefix="gln-demo-", ignore_cleanup_errors=True) as folder,
        ThreadPoolExecutor(JOBS_AT_ONCE) as workers,
    ):
        workspace = Workspace(Path(folder))
        app = guarded(application(workspace, workers))
        try:
            with _repeating(workspace.remove_unused), _answering(app, listener):
                yield f"http://{HOST}:{listener.getsockname()[1]}/"
        finally:
            # Also now, since a job may take seconds to stop, and whoever stops us may not wait.
            shutil.rmtree(folder, ignore_errors=True)


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise InputError(
            f"port {port} {cause}; choose another with --port, or any free one with --port 0"
        ) from error


@contextmanager
def _answering(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, log_level="error", proxy_headers=False
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield
    finally:
        logging.getLogger("uvicorn.error").setLevel(
            logging.CRITICAL
        )  # cut-off requests are no news
        server.should_exit = server.force_exit = True
        thread.join()


@contextmanager
def _repeating(chore: Callable[[], None]) -> Iterator[None]:
    stopped = Event()

    def repeat() -> None:
        while not stopped.wait(TIDYING_SECONDS):
            chore()

    Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
