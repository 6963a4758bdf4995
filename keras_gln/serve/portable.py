"""Writes the bare network as one file for LiteRT or ONNX, once it agrees there with Keras."""

import logging
import os
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_gln.errors import InputError
from keras_gln.extras import import_extra
from keras_gln.models.specs import spec_of
from keras_gln.runtime.conversion import TOLERANCES, convert, probes
from keras_gln.runtime.engine import Network
from keras_gln.runtime.litert import LiteNetwork
from keras_gln.runtime.tensorflow import traced
from keras_gln.serve.export import exporting
from keras_gln.serve.graphs.bicubic import without_resize_op

ONNX_OPSET = 17


def export_file(model: str | Path, kind: str, path: Path) -> Path:
    """Export a preset or `.keras` file as a "litert" or "onnx" file, in float32."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists; delete it, or choose another --name or --out")
    with exporting(model) as network:
        contents, converted = {"litert": _litert, "onnx": _onnx}[kind](_convertible(network))
        _check_agreement(converted, network)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)
    try:
        path.write_bytes(contents)
    except BaseException:
        path.unlink()
        raise
    return path


def _convertible(network: keras.Model) -> keras.Model:
    small = keras.Input(network.input_shape[1:])
    layer = keras.layers.Lambda(without_resize_op(network), network.output_shape[1:])
    return keras.Model(small, layer(small))


def _litert(network: keras.Model) -> tuple[bytes, Network]:
    contents = convert(network, "float32", batch=None)
    return contents, LiteNetwork(contents)


def _onnx(network: keras.Model) -> tuple[bytes, Network]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports to its makers
    onnxruntime, tf2onnx = (import_extra(name, "onnx") for name in ("onnxruntime", "tf2onnx"))
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)  # the check below judges its work
    function = traced(network)
    graph, _ = tf2onnx.convert.from_function(
        tf.function(lambda small: {"upscaled": function(small)}, autograph=False),
        [tf.TensorSpec(network.input_shape, name="small")],
        opset=ONNX_OPSET,
    )
    contents = graph.SerializeToString()
    session = onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"])
    return contents, lambda small: session.run(None, {"small": small})[0]


def _check_agreement(converted: Network, network: keras.Model) -> None:
    reference = traced(network)
    for count, probe in enumerate(probes(spec_of(network)), start=1):
        batch = np.concatenate([probe, 1 - probe][:count])
        error = np.sqrt(np.mean((converted(batch) - reference(tf.constant(batch)).numpy()) ** 2))
        if not error <= TOLERANCES["float32"]:
            raise InputError(f"once converted, it strays from Keras by {255 * error:.2f} levels")
