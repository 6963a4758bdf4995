"""Serve whole photos and the networks, over HTTP and TensorFlow Serving's gRPC API."""

import argparse
import logging
import os
import re
import signal
from pathlib import Path
from threading import Event

from keras_gln.cli.options import MODEL_ROOT, below, positive
from keras_gln.cli.terminal import report
from keras_gln.errors import InputError
from keras_gln.startup import reuse_freed_memory

BACKEND_SECONDS = 120  # for each call, which outlasts a restart of the backend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    networks, add = parser.add_mutually_exclusive_group(), parser.add_argument
    networks.add_argument(
        "--models",
        type=Path,
        default=MODEL_ROOT,
        metavar="DIR",
        help="serve the exports here, or the presets if there are none; default: %(default)s",
    )
    networks.add_argument(
        "--backend",
        metavar="HOST:PORT",
        help="run every network on this TensorFlow Serving or gln serve",
    )
    add("--host", default="127.0.0.1", help="default: %(default)s; there is no authentication")
    add(
        "--port", type=below(2**16), default=8500, help="for gRPC; default: 8500; 0 is any free one"
    )
    add("--rest-port", type=below(2**16), metavar="PORT", help="for HTTP; default: 8501")
    add(
        "--max-requests",
        type=positive(int),
        default=64,
        metavar="N",
        help="let this many small calls, and as many others, run or wait; default: %(default)s",
    )
    add(
        "--max-megapixels",
        type=positive(float),
        default=256,
        metavar="N",
        help="of the results being made at once, which sets the memory; default: %(default)s",
    )
    add("--cert", type=Path, metavar="PEM", help="serve TLS on both ports, with this chain")
    add("--key", type=Path, metavar="PEM", help="the certificate's private key")
    add(
        "--check",
        action="store_true",
        help="serve nothing; fail unless the newest version of every model loads",
    )


def run(arguments: argparse.Namespace) -> int:
    if (arguments.cert is None) != (arguments.key is None):
        raise InputError("--cert and --key go together")
    if arguments.backend is not None and not re.fullmatch(
        r"(dns:///)?[^/\s]+:\d+", arguments.backend
    ):
        raise InputError(f"--backend is the HOST:PORT of a gRPC server, not {arguments.backend!r}")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if arguments.check:
        return _check(arguments.models)
    from keras_gln.serve.client import Client
    from keras_gln.serve.server import Server

    reuse_freed_memory(one_heap=True)
    backend = arguments.backend and Client(arguments.backend, BACKEND_SECONDS, wait_for_ready=True)
    with Server(
        arguments.models,
        arguments.host,
        arguments.port,
        rest_port=arguments.rest_port,
        max_requests=arguments.max_requests,
        max_megapixels=arguments.max_megapixels,
        tls=arguments.cert and (arguments.cert, arguments.key),
        backend=backend,
    ) as server:
        logging.getLogger("keras_gln").setLevel(logging.INFO)
        stop = Event()
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, lambda *_: stop.set())
        names = ", ".join(server.service.names)
        print(f"serving {names} on {server.address}\nand over HTTP on {server.url}", flush=True)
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
