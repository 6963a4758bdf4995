"""Open a demo in the browser, served to this machine alone."""

import argparse
import signal
import time
from contextlib import suppress
from threading import Thread

from keras_gln.cli.options import below


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=below(2**16), default=7860, help="default: %(default)s; 0 is any free one")
    add("--no-browser", action="store_true", help="only print the address")


def run(arguments: argparse.Namespace) -> int:
    import webbrowser

    from keras_gln.demo.server import serving

    with suppress(KeyboardInterrupt), serving(arguments.port) as address:
        _stop_as_on_ctrl_c("SIGTERM", "SIGHUP")
        print(f"the demo is at {address}; Ctrl-C stops it and deletes the uploads", flush=True)
        if not arguments.no_browser:  # some browsers return only once they are closed
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        while True:
            time.sleep(1)
    return 0


def _stop_as_on_ctrl_c(*names: str) -> None:
    """But for a signal that this system lacks, or that `nohup` has turned off."""
    for number in signal.Signals:
        if number.name in names and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
