"""Writes a model as the next version of a SavedModel that TensorFlow Serving can load."""

import errno
import re
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_gln.errors import InputError, first_line
from keras_gln.models.precision import widen
from keras_gln.models.twostep import autoencoders_of
from keras_gln.presets.loading import load, model_path, model_scale
from keras_gln.runtime.engine import BATCH_SIZE
from keras_gln.serve.layout import WARM_UP_FILE, read_meta_graph, versions
from keras_gln.serve.servable import Servable
from keras_gln.serve.signatures import signatures
from keras_gln.serve.stock_ops import obstacles
from keras_gln.spec import input_size


def export(model: str | Path, root: str | Path, name: str | None = None) -> Path:
    """Export a preset or `.keras` file to `root/name/VERSION`, and return that folder.

    The version appears all at once, and only after it has loaded and answered its warm-up requests.
    """
    name = served_name(model) if name is None else name
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(
            f"{name!r}: a served model's name is made of letters, digits, '_', '-' and '.'"
        )
    network = load(model)
    size = input_size(model_scale(network))
    if autoencoders_of(network):
        raise InputError(
            f"{model}: cannot be exported, since its second step needs a face detector"
        )
    widen(network)

    Path(root).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=root) as staging:
        draft = Path(staging, "draft")
        try:
            _write_checked(network, size, draft)
        except Exception as error:  # a user's own layers can fail to trace or run in any way
            raise InputError(f"{model}: cannot be exported: {first_line(error)}") from error
        return _publish(draft, Path(root, name))


def served_name(model: str | Path) -> str:
    """The file's stem, or for a run's `model.keras` the name of the run's folder."""
    path = model_path(model).absolute()
    return re.sub(r"[^\w.-]+", "-", path.parent.name if path.stem == "model" else path.stem).strip(
        ".-"
    )


def _write_checked(network: keras.Model, size: int, folder: Path) -> None:
    if not all(np.isfinite(weights).all() for weights in network.get_weights()):
        raise InputError("some of its weights are NaN or infinite")
    # The weights are constants, so no variable can go missing in a session or a half-copied folder.
    tf.saved_model.save(tf.Module(), str(folder), signatures(network))
    if found := obstacles(read_meta_graph(folder).graph_def):
        raise InputError(f"TensorFlow Serving may lack {', '.join(found)}")
    _write_warm_up(folder, size)
    Servable(folder)


def _write_warm_up(folder: Path, size: int) -> None:
    face = np.random.default_rng(0).integers(256, size=(size, size, 3), dtype=np.uint8)
    files = [tf.io.encode_png(face).numpy(), tf.io.encode_jpeg(face).numpy()]
    requests = [
        ("serving_default", "images", face[None]),
        ("raw", "images", face[None]),
        ("raw", "images", np.stack([face] * BATCH_SIZE)),
        ("encoded", "image_bytes", files),
    ]
    (folder / WARM_UP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARM_UP_FILE)) as writer:
        for signature, alias, batch in requests:
            log = PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature
            log.predict_log.request.inputs[alias].CopyFrom(tf.make_tensor_proto(batch))
            writer.write(log.SerializeToString())


def _publish(draft: Path, model: Path) -> Path:
    model.mkdir(exist_ok=True)
    while True:
        try:
            return draft.rename(model / str(max(versions(model), default=0) + 1))
        except OSError as error:  # another export may have just taken the number
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
