"""Serve exported models over TensorFlow Serving's gRPC API, with no container."""

import argparse
import logging
import signal
from pathlib import Path
from threading import Event

from keras_gln.cli.export import DEFAULT_EXPORTS
from keras_gln.cli.options import MODEL_ROOT, below, positive
from keras_gln.cli.terminal import report
from keras_gln.errors import InputError
from keras_gln.serve.allocator import reuse_freed_memory
from keras_gln.startup import import_tensorflow_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--models", type=Path, default=MODEL_ROOT, metavar="DIR", help="default: %(default)s")
    add("--host", default="127.0.0.1", help="default: %(default)s; there is no authentication")
    add("--port", type=below(2**16), default=8500, help="default: %(default)s; 0 picks a free one")
    add(
        "--max-requests",
        type=positive(int),
        default=64,
        metavar="N",
        help="refuse calls past this many at once",
    )
    add("--cert", type=Path, metavar="PEM", help="serve TLS with this certificate chain")
    add("--key", type=Path, metavar="PEM", help="the certificate's private key")
    add(
        "--check",
        action="store_true",
        help="serve nothing; fail unless the newest version of every model loads",
    )


def run(arguments: argparse.Namespace) -> int:
    if (arguments.cert is None) != (arguments.key is None):
        raise InputError("--cert and --key go together")
    import_tensorflow_quietly(onednn=True)
    if arguments.check:
        return _check(arguments.models)
    import grpc

    from keras_gln.serve.export import export
    from keras_gln.serve.repository import model_folders
    from keras_gln.serve.server import Server

    credentials = None
    if arguments.cert:
        credentials = grpc.ssl_server_credentials(
            [(arguments.key.read_bytes(), arguments.cert.read_bytes())]
        )
    if not model_folders(arguments.models):
        for preset in DEFAULT_EXPORTS:
            print(f"exported {export(preset, arguments.models)}", flush=True)

    reuse_freed_memory()
    with Server(
        arguments.models, arguments.host, arguments.port, arguments.max_requests, credentials
    ) as server:
        logging.getLogger("keras_gln").setLevel(logging.INFO)
        stop = Event()
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, lambda *_: stop.set())
        print(f"serving {', '.join(server.repository.loaded)} on {server.address}", flush=True)
        while not stop.wait(0.2):  # a signal that lands on another thread does not end a wait
            pass
    return 0


def _check(root: Path) -> int:
    from keras_gln.serve.repository import check_newest, model_folders

    if not model_folders(root):
        raise InputError(f"{root}: no model here; `gln export --out {root}` writes some")
    status = 0
    for model in model_folders(root):
        try:
            print(f"{check_newest(model)} loads", flush=True)
        except InputError as error:
            report(error)
            status = 1
    return status
