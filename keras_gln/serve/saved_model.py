"""One loaded version of a model, run in a session as TensorFlow Serving runs it."""

import math
import re
from pathlib import Path

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, SignatureDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_gln.errors import ServerError
from keras_gln.runtime.grpc import MAX_MESSAGE_BYTES

WARM_UP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
MAX_RANK = 32
STRING_OVERHEAD = 64  # bytes

STATUS_NAMES = {code.value[0]: code.name for code in StatusCode}
DATA_TYPES = {number: name.removeprefix("DT_").lower() for name, number in DataType.items()}
TYPED_FIELDS = {"float32": "float_val", "object": "string_val"}
INT_VAL_TAG = bytes([TensorProto.INT_VAL_FIELD_NUMBER << 3 | 2])  # a length and its bytes follow


class Servable:
    """Loads a SavedModel and replays its warm-up requests. It raises if either fails."""

    def __init__(self, folder: Path) -> None:
        definitions = read_meta_graph(folder).signature_def
        # Copies, so that the graph and its weights are not kept in memory for their sake.
        self.signatures = {
            name: SignatureDef.FromString(definition.SerializeToString())
            for name, definition in definitions.items()
        }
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
                self.predict(PredictionLog.FromString(record).predict_log.request)

    def predict(self, request: PredictRequest, seconds: float | None = None) -> PredictResponse:
        name = request.model_spec.signature_name or "serving_default"
        if name not in self.signatures:
            raise ServerError(f'Serving signature key "{name}" not found.', "FAILED_PRECONDITION")
        signature = self.signatures[name]
        if set(request.inputs) != set(signature.inputs):
            raise _invalid(
                f"inputs do not match signature: got {sorted(request.inputs)}, "
                f"expected {sorted(signature.inputs)}"
            )
        feeds = {
            self._feeds[tensor.name]: _parse(
                alias, request.inputs[alias], tf.as_dtype(tensor.dtype)
            )
            for alias, tensor in signature.inputs.items()
        }
        options = tf.compat.v1.RunOptions(timeout_in_ms=math.ceil(1000 * (seconds or 0)))
        try:
            outputs = self._session.run(_fetches(request, signature), feeds, options)
        except tf.errors.OpError as error:
            raise ServerError(_gist(error), STATUS_NAMES[error.error_code]) from None

        response = PredictResponse()
        response.model_spec.signature_name = name
        for alias, values in outputs.items():
            _fill(response.outputs[alias], np.asarray(values))
        return response


def read_meta_graph(version: Path) -> MetaGraphDef:
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]


def _fetches(request: PredictRequest, signature: SignatureDef) -> dict[str, str]:
    fetches = {}
    for alias in request.output_filter or signature.outputs:
        if alias not in signature.outputs:
            raise _invalid(
                f"output tensor alias not found in signature: {alias}; "
                f"it has {sorted(signature.outputs)}"
            )
        if alias in fetches:
            raise _invalid(f"duplicate output tensor alias: {alias}")
        fetches[alias] = signature.outputs[alias].name
    return fetches


def _parse(alias: str, tensor: TensorProto, dtype: tf.DType) -> np.ndarray:
    if tensor.dtype != dtype.as_datatype_enum:
        given = DATA_TYPES.get(tensor.dtype, "an unknown type")
        raise _invalid(f"Expects {alias} to be {dtype.name} but {given} is provided")
    # Parsing repeats a short field to fill its shape, so a few bytes can ask for gigabytes.
    count = math.prod(dimension.size for dimension in tensor.tensor_shape.dim[:MAX_RANK])
    if dtype == tf.string:
        repeated = len(tensor.string_val[-1]) if tensor.string_val else 0
        size = count * STRING_OVERHEAD + (count - len(tensor.string_val)) * repeated
    else:
        size = count * dtype.size
    if size > MAX_MESSAGE_BYTES or len(tensor.tensor_shape.dim) > MAX_RANK:
        raise _invalid(f"{alias} is too large; the limit is {MAX_MESSAGE_BYTES} bytes")
    try:
        return tf.io.parse_tensor(tensor.SerializeToString(), dtype).numpy()
    except (tf.errors.OpError, ValueError):
        raise _invalid(f"tensor parsing error: {alias}") from None


def _fill(tensor: TensorProto, values: np.ndarray) -> None:
    """Use the typed repeated fields, as the real server does unless it is told otherwise."""
    tensor.dtype = tf.as_dtype(values.dtype).as_datatype_enum
    tensor.tensor_shape.CopyFrom(tf.TensorShape(values.shape).as_proto())
    if values.dtype == np.uint8:
        tensor.MergeFromString(_as_int_val(values))
    else:
        getattr(tensor, TYPED_FIELDS[values.dtype.name]).extend(values.ravel().tolist())


def _as_int_val(levels: np.ndarray) -> bytes:
    """That field on the wire, as varints of two bytes. Python's integers are many times slower."""
    varints = np.stack([levels | 0x80, levels >> 7], -1).tobytes()
    return INT_VAL_TAG + TensorProto(tensor_content=varints).SerializeToString()[1:]


def _gist(error: tf.errors.OpError) -> str:
    """The kernel's own words, without the Python stack that TensorFlow wraps around them."""
    while isinstance(error.__context__, tf.errors.OpError):
        error = error.__context__
    return re.sub(r"\{\{.*?\}\}|\n\s*\[\[.*", "", error.message, flags=re.DOTALL).strip()


def _invalid(message: str) -> ServerError:
    return ServerError(message, "INVALID_ARGUMENT")
