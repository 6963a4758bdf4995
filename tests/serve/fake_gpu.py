"""Prints what would run in loops on a GPU, for each signature of the given exports, as JSON.

A real TensorFlow master places, optimises and partitions each graph. Its cluster has one more
worker, which claims to hold a GPU and only records the partition that it is given. This is a
program of its own, since a master cannot be stopped.
"""

import json
import socket
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from google.protobuf.wrappers_pb2 import BytesValue
from tensorflow.core.framework.device_attributes_pb2 import DeviceAttributes
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

GPU = DeviceAttributes(
    name="/job:fake/replica:0/task:0/device:GPU:0",
    device_type="GPU",
    memory_limit=2**35,
    incarnation=1,
)
COPIES = {"_Send", "_Recv", "_HostSend", "_HostRecv"}
# Otherwise a signature would be placed as one call, and its ops only by the worker.
INLINED = tf.compat.v1.ConfigProto(
    graph_options={"optimizer_options": {"do_function_inlining": True}}
)


class Worker(grpc.GenericRpcHandler):
    """The wheel lacks the worker's messages, so their fields are read and written by number."""

    partition = None

    def service(self, details):
        def answer(request, context):
            if details.method.endswith("/GetStatus"):
                return BytesValue(value=GPU.SerializeToString()).SerializeToString()
            if details.method.endswith("/RegisterGraph"):
                fields = {
                    f.field_number: f.data for f in UnknownFieldSet(Empty.FromString(request))
                }
                self.partition = tf.compat.v1.GraphDef.FromString(fields[2])
                context.abort(grpc.StatusCode.UNIMPLEMENTED, "this GPU runs nothing")
            return b""

        return grpc.unary_unary_rpc_method_handler(answer)


def inside_loops(partition):
    readers = defaultdict(list)
    for node in partition.node:
        for source in node.input:
            readers[source.lstrip("^").partition(":")[0]].append(node)
    looped, pending = {}, [node for node in partition.node if node.op == "Enter"]
    while pending:
        node = pending.pop()
        if node.name not in looped and node.op != "Exit":
            looped[node.name] = node.op
            pending += readers[node.name]
    copies = [name for name, op in looped.items() if op in COPIES]
    return {"ops": sorted(set(looped.values())), "copies": copies}


def placements(folder, master, worker):
    with tf.Graph().as_default(), tf.compat.v1.Session(master.target, config=INLINED) as session:
        (export,) = SavedModel.FromString(Path(folder, "saved_model.pb").read_bytes()).meta_graphs
        tf.import_graph_def(export.graph_def, name="")
        for name in ("serving_default", "encoded", "raw"):
            signature, worker.partition = export.signature_def[name], tf.compat.v1.GraphDef()
            (given,), (result,) = signature.inputs.values(), signature.outputs.values()
            shape = [abs(dimension.size) for dimension in given.tensor_shape.dim]
            with suppress(tf.errors.UnimplementedError):
                session.run(
                    result.name, {given.name: np.full(shape, b"" if name == "encoded" else 0)}
                )
            yield name, inside_loops(worker.partition)


if __name__ == "__main__":
    worker = Worker()
    options = [("grpc.max_receive_message_length", -1)]
    server = grpc.server(ThreadPoolExecutor(2), [worker], options=options)
    fake = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    master = tf.distribute.Server({"a_host": [host], "fake": [fake]}, "a_host", 0)
    print(json.dumps({folder: dict(placements(folder, master, worker)) for folder in sys.argv[1:]}))
