"""Writes a model as the next version of a SavedModel that TensorFlow Serving can load."""

import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_gln.errors import InputError
from keras_gln.models.specs import spec_of
from keras_gln.serve.exportable import export_name, exporting
from keras_gln.serve.layout import WARM_UP_FILE, new_version, read_meta_graph
from keras_gln.serve.servable import Servable
from keras_gln.serve.signatures import signatures
from keras_gln.serve.stock_ops import obstacles
from keras_gln.spec import FACE_SIZE, Spec


def export(model: str | Path, root: str | Path, name: str | None = None) -> Path:
    """Export a preset or `.keras` file to `root/name/VERSION`, and return that folder.

    The version appears all at once, and only after it has loaded and answered its warm-up requests.
    """
    folder = Path(root, export_name(model, name))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=root) as staging:
        draft = Path(staging, "draft")
        with exporting(model) as network:
            _write_checked(network, draft)
        version = new_version(folder)
        folder.mkdir(exist_ok=True)
        return draft.rename(version)


def _write_checked(network: keras.Model, folder: Path) -> None:
    # The weights are constants, so no variable can go missing in a session or a half-copied folder.
    tf.saved_model.save(tf.Module(), str(folder), signatures(network))
    if found := obstacles(read_meta_graph(folder).graph_def):
        raise InputError(f"TensorFlow Serving may lack {', '.join(found)}")
    _write_warm_up(folder, spec_of(network))
    Servable(folder)


def _write_warm_up(folder: Path, spec: Spec) -> None:
    side = spec.legal(FACE_SIZE // spec.scale)
    face = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    uneven = face if spec.fixed else face[1:, 3:]
    requests = [
        ("serving_default", "images", uneven[None]),
        ("raw", "images", np.stack([face, face])),
        ("encoded", "image_bytes", [tf.io.encode_png(face), tf.io.encode_jpeg(uneven)]),
    ]
    (folder / WARM_UP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARM_UP_FILE)) as writer:
        for signature, alias, batch in requests:
            log = PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature
            log.predict_log.request.inputs[alias].CopyFrom(tf.make_tensor_proto(tf.stack(batch)))
            writer.write(log.SerializeToString())
