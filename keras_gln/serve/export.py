"""Writes a model as the next version of a SavedModel that TensorFlow Serving can load."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_gln.errors import InputError, first_line
from keras_gln.models.precision import widen
from keras_gln.models.specs import spec_of
from keras_gln.models.twostep import autoencoders_of
from keras_gln.presets.loading import load
from keras_gln.serve.graphs.signatures import signatures
from keras_gln.serve.repository import new_version
from keras_gln.serve.saved_model import WARM_UP_FILE, ExportServable, read_meta_graph
from keras_gln.spec import FACE_SIZE, Spec

# Long-standing core ops, which a server somewhat older than the exporter has too.
# ResizeBicubic is not among them, since it would send a GPU's work back to the CPU.
ALLOWED_OPS = """
    Abs Add AddN AddV2 All Any ArgMin AsString Assert AvgPool BatchMatMulV2 BatchToSpaceND BiasAdd
    BroadcastTo Cast Ceil ConcatV2 Const Conv2D Conv2DBackpropInput Cumsum DecodeJpeg
    DecodePaddedRaw DecodePng DepthToSpace DepthwiseConv2dNative DivNoNan Einsum Elu EncodePng
    EnsureShape Equal Erf Exp ExpandDims ExtractJpegShape Fill FloorDiv FloorMod FusedBatchNormV3
    GatherNd GatherV2 Greater GreaterEqual Identity IdentityN If InvertPermutation LeakyRelu Less
    LessEqual Log LogicalAnd LogicalNot LogicalOr MatMul Max MaxPool Maximum Mean MergeV2Checkpoints
    Min Minimum MirrorPad Mul Neg NoOp NotEqual OnesLike Pack Pad PadV2 PartitionedCall Placeholder
    Pow Prod Range RealDiv ReduceJoin Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor
    RestoreV2 ReverseV2 Round Rsqrt SaveV2 ScaleAndTranslate Select SelectV2 Selu SerializeTensor
    Shape ShardedFilename Sigmoid Sin Size Slice Softmax Softplus SpaceToBatchND SpaceToDepth Split
    SplitV Sqrt Square SquaredDifference Squeeze StatefulPartitionedCall StatelessIf StatelessWhile
    StaticRegexFullMatch StopGradient StridedSlice StringJoin StringLength StringSplitV2 Sub Substr
    Sum Tanh TensorListConcatV2 TensorListFromTensor TensorListGetItem TensorListLength
    TensorListReserve TensorListSetItem TensorListStack Tile TopKV2 Transpose Unpack UpperBound
    Where While
""".split()  # noqa: SIM905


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


def export_name(model: str | Path, name: str | None = None) -> str:
    """`name`, or else the model's own. That of a run's `model.keras` is the run's folder's."""
    if name is None:
        path = Path(model).absolute()
        name = re.sub(r"[^\w.-]+", "-", path.parent.name if path.stem == "model" else path.stem)
        name = name.strip(".-")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r}: an export's name is made of letters, digits, '_', '-' and '.'")
    return name


@contextmanager
def exporting(model: str | Path) -> Iterator[keras.Model]:
    """The model in float32. A fault in the block is reported as why it cannot be exported."""
    network = load(model)
    spec_of(network)  # refuses what is no upscaler
    try:
        if autoencoders_of(network):
            raise InputError("its second step needs a face detector")
        if not all(np.isfinite(weights).all() for weights in network.get_weights()):
            raise InputError("some of its weights are NaN or infinite")
        widen(network)
        yield network
    except Exception as error:  # a user's own layers can fail to trace or run in any way
        raise InputError(f"{model}: cannot be exported: {first_line(error)}") from error


def _write_checked(network: keras.Model, folder: Path) -> None:
    # The weights are constants, so no variable can go missing in a session or a half-copied folder.
    tf.saved_model.save(tf.Module(), str(folder), signatures(network))
    if found := _obstacles(read_meta_graph(folder).graph_def):
        raise InputError(f"TensorFlow Serving may lack {', '.join(found)}")
    _write_warm_up(folder, spec_of(network))
    ExportServable(folder)


def _obstacles(graph: GraphDef) -> list[str]:
    """Whatever in the graph the server might not run."""
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    known = {*ALLOWED_OPS, *(function.signature.name for function in functions)}
    found = [f"the op {op}" for op in sorted({node.op for node in nodes} - known)]
    if any(
        "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b
        for part in [*nodes, *functions]
    ):
        found.append("forced XLA compilation, which Keras uses for grouped convolutions")
    return found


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
