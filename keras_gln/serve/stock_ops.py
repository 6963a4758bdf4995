"""What the stock TensorFlow Serving binary is sure to run."""

from tensorflow.core.framework.graph_pb2 import GraphDef

# Long-standing core ops, which a server somewhat older than the exporter has too.
ALLOWED_OPS = """
    Abs Add AddN AddV2 All Any Assert AvgPool BatchMatMulV2 BatchToSpaceND BiasAdd BroadcastTo Cast
    ConcatV2 Const Conv2D Conv2DBackpropInput DecodeJpeg DecodePaddedRaw DecodePng DepthToSpace
    DepthwiseConv2dNative DivNoNan Einsum Elu EncodePng Equal Erf Exp ExpandDims ExtractJpegShape
    Fill FloorDiv FusedBatchNormV3 GatherV2 Greater GreaterEqual Identity IdentityN If LeakyRelu
    Less LessEqual Log LogicalAnd LogicalNot LogicalOr MatMul Max MaxPool Maximum Mean
    MergeV2Checkpoints Min Minimum MirrorPad Mul Neg NoOp Pack Pad PadV2 PartitionedCall Placeholder
    Pow Prod Range RealDiv Relu Relu6 Reshape ResizeBicubic ResizeBilinear ResizeNearestNeighbor
    RestoreV2 ReverseV2 Round Rsqrt SaveV2 Select SelectV2 Selu SerializeTensor Shape
    ShardedFilename Sigmoid Slice Softmax Softplus SpaceToBatchND SpaceToDepth Split SplitV Sqrt
    Square SquaredDifference Squeeze StatefulPartitionedCall StatelessIf StatelessWhile
    StaticRegexFullMatch StopGradient StridedSlice StringJoin StringLength StringSplitV2 Sub Substr
    Sum Tanh TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem
    TensorListStack Tile Transpose Unpack While
""".split()  # noqa: SIM905


def obstacles(graph: GraphDef) -> list[str]:
    """Whatever in the graph the server might not run."""
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    found = [f"the op {op}" for op in sorted({node.op for node in nodes} - set(ALLOWED_OPS))]
    if any(
        "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b
        for part in [*nodes, *functions]
    ):
        found.append("forced XLA compilation, which Keras uses for grouped convolutions")
    return found
