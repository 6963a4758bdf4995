"""Open a demo in the browser, served to this machine alone."""

import argparse

from keras_gln.cli.options import below
from keras_gln.extras import import_extra
from keras_gln.startup import import_tensorflow_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=below(2**16), default=7860, help="default: %(default)s")
    add("--no-browser", action="store_true", help="only print the address")


def run(arguments: argparse.Namespace) -> int:
    import_extra("gradio", "demo")
    import_tensorflow_quietly(onednn=True)
    from keras_gln.demo.page import launch

    demo = launch(arguments.port, open_browser=not arguments.no_browser)
    print(f"the demo is at {demo.local_url}", flush=True)
    demo.block_thread()
    return 0
