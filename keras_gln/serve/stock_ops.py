"""What the stock TensorFlow Serving binary is sure to run."""

from tensorflow.core.framework.graph_pb2 import GraphDef

# Long-standing core ops, which a server somewhat older than the exporter has too.
# ResizeBicubic is not among them, since it would send a GPU's work back to the CPU.
ALLOWED_OPS = """
    Abs Add AddN AddV2 All Any ArgMin Assert AvgPool BatchMatMulV2 BatchToSpaceND BiasAdd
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
    StaticRegexFullMatch StopGradient StridedSlice StringJoin StringLength Sub Substr Sum Tanh
    TensorListConcatV2 TensorListFromTensor TensorListGetItem TensorListLength TensorListReserve
    TensorListSetItem TensorListStack Tile TopKV2 Transpose Unpack UpperBound Where While
""".split()  # noqa: SIM905


def obstacles(graph: GraphDef) -> list[str]:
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
