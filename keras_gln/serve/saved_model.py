"""One version of an export, run in a session as TensorFlow Serving runs it."""

import math
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_gln.errors import InputError, ServerError
from keras_gln.runtime.grpc import SPEC_SIGNATURE, spec_in
from keras_gln.runtime.wire import CLASSES
from keras_gln.serve.admission import LONGEST_CALL, Call, Tensors
from keras_gln.serve.contract import MAX_CALL_PIXELS, decoded, result_pixels
from keras_gln.threads import in_groups

WARM_UP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
RUN_PIXELS = 128 * 128**2  # a run cannot be cancelled, so a larger batch takes several
STATUS_NAMES = {code.value[0]: code.name for code in StatusCode}


class ExportServable:
    """Loads a SavedModel and replays its warm-up requests. It raises if either fails."""

    options: Sequence[str] = ()

    def __init__(self, folder: Path) -> None:
        self.signatures = {
            name: CLASSES["SignatureDef"].FromString(definition.SerializeToString())
            for name, definition in read_meta_graph(folder).signature_def.items()
        }
        self._spec = spec_in(self.signatures) if SPEC_SIGNATURE in self.signatures else None
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            # The real server does not hold inputs to their declared shapes, and Python would.
            self._feeds = {
                tensor.name: tf.compat.v1.placeholder(tensor.dtype, name="shapeless")
                for signature in self.signatures.values()
                for tensor in signature.inputs.values()
            }
            tf.compat.v1.saved_model.load(
                self._session, ["serve"], str(folder), input_map=self._feeds
            )
        if (folder / WARM_UP_FILE).exists():
            for record in tf.data.TFRecordDataset(str(folder / WARM_UP_FILE)).as_numpy_iterator():
                request = PredictionLog.FromString(record).predict_log.request
                inputs = {alias: tf.make_ndarray(each) for alias, each in request.inputs.items()}
                self.run(request.model_spec.signature_name or "serving_default", inputs)

    def predict(self, signature: str, inputs: Tensors, call: Call) -> Tensors:
        pixels = None
        if self._spec and inputs:
            with suppress(InputError):  # the graph has the last word, as on the real server
                pixels = result_pixels(inputs, self._spec)
        if pixels is None:
            return call.run(
                MAX_CALL_PIXELS, lambda: self.run(signature, inputs, call.seconds_left())
            )
        return call.run(sum(pixels), lambda: self._run_in_parts(signature, inputs, pixels, call))

    def run(self, signature: str, inputs: Tensors, seconds: float = LONGEST_CALL) -> Tensors:
        declared = self.signatures[signature]
        feeds = {self._feeds[each.name]: inputs[alias] for alias, each in declared.inputs.items()}
        fetches = {alias: tensor.name for alias, tensor in declared.outputs.items()}
        options = tf.compat.v1.RunOptions(timeout_in_ms=max(1, math.ceil(1000 * seconds)))
        try:
            outputs = self._session.run(fetches, feeds, options)
        except tf.errors.OpError as error:
            raise ServerError(_gist(error), STATUS_NAMES[error.error_code]) from None
        return {
            alias: np.asarray(values, object if isinstance(values, bytes) else None)
            for alias, values in outputs.items()
        }

    def _run_in_parts(
        self, signature: str, inputs: Tensors, pixels: Sequence[int], call: Call
    ) -> Tensors:
        ((alias, batch),) = inputs.items()
        parts = []
        try:
            for rows in in_groups(range(len(batch)), pixels.__getitem__, RUN_PIXELS):
                call.check()
                parts.append(self.run(signature, {alias: batch[rows]}, call.seconds_left()))
        except ServerError as error:
            if error.code == "INVALID_ARGUMENT" and alias == "image_bytes":
                deque(decoded(list(batch)), maxlen=0)  # TensorFlow's decoders name no file
            raise
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def read_meta_graph(version: Path) -> MetaGraphDef:
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]


def _gist(error: tf.errors.OpError) -> str:
    """The kernel's own words, without the Python stack that TensorFlow wraps around them."""
    while isinstance(error.__context__, tf.errors.OpError):
        error = error.__context__
    return re.sub(r"\{\{.*?\}\}|\n\s*\[\[.*", "", error.message, flags=re.DOTALL).strip()
