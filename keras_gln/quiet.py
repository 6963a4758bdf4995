"""Imports TensorFlow without its chatter, for programs that own their terminal."""

import os

SILENT = "3"


def import_tensorflow_quietly() -> None:
    """Set TF_CPP_MIN_LOG_LEVEL=0 to hear everything."""
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", SILENT) != SILENT:
        return
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Some start-up notes ignore the log level, so they are cut off at the file descriptor.
    terminal = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        import tensorflow as tf

        tf.config.list_physical_devices()
        tf.get_logger().setLevel("ERROR")
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
