"""How the server lives: versions, starting and stopping."""

import os
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import grpc
import numpy as np
import psutil
import pytest
import tensorflow as tf
from calls import (
    FACE,
    MODEL,
    ask,
    bicubic_model,
    blank,
    code_of,
    file_of,
    gln_serve,
    metric,
    port_of,
    predict,
    request,
    served_files,
    states,
    wait_until,
)
from google.protobuf import descriptor_pool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL.PngImagePlugin import PngInfo
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from keras_gln import InputError, ServerError
from keras_gln.runtime import wire
from keras_gln.serve.server import Server
from keras_gln.serve.tensors import to_array


def test_new_versions_take_over_and_broken_ones_do_not(root):
    versions = root / MODEL
    with Server(root, port=0) as server, grpc.insecure_channel(server.address) as channel:

        def answering():
            return predict(channel, request(images=FACE)).model_spec.version.value

        shutil.copytree(versions / "1", versions / "draft").rename(versions / "2")
        wait_until(lambda: answering() == 2)

        shutil.copytree(versions / "1", versions / "draft")
        (versions / "draft/saved_model.pb").write_bytes(b"half a file")
        (versions / "draft").rename(versions / "3")
        wait_until(lambda: len(states(channel)) == 3)
        assert states(channel) == [(3, "END", True), (2, "AVAILABLE", False), (1, "END", False)]
        assert answering() == 2

        shutil.copy(versions / "1/saved_model.pb", versions / "3")
        wait_until(lambda: answering() == 3)

        versions.rename(root / ".retired")
        wait_until(lambda: code_of(answering) == "NOT_FOUND")


def test_a_broken_newest_version_is_passed_over_but_fails_the_check(gln, root):
    assert gln("serve", "--check", "--models", root).out == f"{root / MODEL / '1'} loads\n"
    broken = shutil.copytree(root / MODEL / "1", root / MODEL / "2")
    (broken / "assets.extra/tf_serving_warmup_requests").write_bytes(b"not a record at all")
    with Server(root, port=0) as server, grpc.insecure_channel(server.address) as channel:
        assert states(channel) == [(2, "END", True), (1, "AVAILABLE", False)]
    assert gln("serve", "--check", "--models", root).failed_with(broken, "would exit")


def test_the_check_fails_where_there_is_nothing_to_load(gln, tmp_path):
    assert gln("serve", "--check").failed_with("no model here")
    (tmp_path / "savedmodels/mine").mkdir(parents=True)
    assert gln("serve", "--check").failed_with("mine holds no version")


def test_an_export_takes_a_presets_place(gln, root, small):
    small.save("a.png")
    with Server("later", port=0) as server:
        command = "upscale", "a.png", "-o", "out", "--server", server.address, "--model", MODEL
        assert [gln(*command).out[0] for _ in range(2)] == ["1", "0"]
        root.rename("later")
        wait_until(lambda: server.repository.loaded)
        assert [gln(*command).out[0] for _ in range(2)] == ["1", "0"]
        assert ask(f"{server.url}/v1/models/face-x8").status == 200


def test_a_models_name_is_never_a_path(presets, tmp_path):
    bicubic_model().save(tmp_path / "mine.keras")
    with grpc.insecure_channel(presets.address) as channel:
        for name in str(tmp_path / "mine.keras"), "twostep-x4":
            assert (
                code_of(predict, channel, request(spec={"name": name}, images=FACE)) == "NOT_FOUND"
            )


def test_a_file_that_tensorflow_cannot_decode_is_named_too(server, small):
    png = file_of(small)
    with (
        grpc.insecure_channel(server.address) as channel,
        pytest.raises(grpc.RpcError, match="file 2 of 2: it is damaged"),
    ):
        served_files(channel, [png, png[:100] + bytes(200) + png[300:]])


def test_the_graph_itself_names_a_cut_file(server, small):
    """As it must on TensorFlow Serving, where no Python looks into a failure."""
    run, whole = server.repository.model(MODEL).servable.run, file_of(small)
    for kind in "PNG", "JPEG":
        files = np.array([whole, whole, file_of(small.reduce(2), kind)[:-20]], object)
        with pytest.raises(ServerError, match=r"\[2\], file 3 of 3: it is damaged"):
            run("encoded", {"image_bytes": files})


def test_a_few_bytes_cannot_ask_for_gigabytes(server):
    pixels = blank(10**6, 32, 32, 3)
    files = TensorProto(
        dtype="DT_STRING",
        tensor_shape=tf.TensorShape([10**4]).as_proto(),
        string_val=[bytes(10**5)],
    )
    with grpc.insecure_channel(server.address) as channel:
        for message in (request(images=pixels), request("encoded", image_bytes=files)):
            with pytest.raises(grpc.RpcError, match="too large"):
                predict(channel, message)


def test_compressed_text_in_a_png_is_never_inflated(server, small):
    text = PngInfo()
    text.add_text("comment", "a" * 7_000_000, zip=True)
    text.chunks *= 30
    plain, padded = (
        request("encoded", image_bytes=[file_of(small, pnginfo=info)]) for info in (None, text)
    )
    with grpc.insecure_channel(server.address) as channel:
        expected, process = predict(channel, plain), psutil.Process()
        before = peak = process.memory_info().rss
        call = PredictionServiceStub(channel).Predict.future(padded)
        while not call.done():
            peak = max(peak, process.memory_info().rss)
        assert call.result() == expected
    assert peak - before < 50e6  # the text would take 210 MB


def test_a_port_in_use_is_refused(server, no_exports):
    with pytest.raises(InputError, match="port is taken"):
        Server(no_exports, port=port_of(server.address))
    with pytest.raises(InputError, match=r"HTTP.*port is taken"):
        Server(no_exports, port=0, rest_port=port_of(server.url))


def test_a_second_server_needs_only_a_grpc_port_of_its_own(server, no_exports, monkeypatch):
    monkeypatch.setattr("keras_gln.serve.server.REST_PORT", port_of(server.url))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Server(no_exports, port=port) as second:
        assert second.url != server.url
        assert ask(f"{second.url}/health").status == 200


def test_a_root_with_only_broken_models_is_refused(gln, tmp_path):
    (tmp_path / "savedmodels/mine/1").mkdir(parents=True)
    finished = gln("serve", "--port", 0)
    assert finished.status == 1
    assert "no model here loads" in finished.errors[-1]


def test_gln_serve_needs_no_tensorflow_and_finishes_its_calls_on_sigterm(tmp_path, photo):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    with (
        gln_serve(cwd=tmp_path) as process,
        grpc.insecure_channel(process.address) as channel,
        ThreadPoolExecutor(1) as pool,
    ):
        assert re.match(r"serving .*face-x4.* on 127\.0\.0\.1:", process.announcement)
        for message in request(images=FACE), request("encoded", image_bytes=[file_of(photo)]):
            predict(channel, message)
        upload = Queue()
        posted = pool.submit(ask, f"{process.url}/v1/upscale?fast=1", iter(upload.get, None))
        upload.put(file_of(photo))
        wait_until(upload.empty)
        send = PredictionServiceStub(channel).Predict.future
        calls = [send(request("raw", images=FACE.repeat(64, 0))) for _ in range(12)]
        wait_until(
            lambda: metric(process, "gln_calls") + metric(process, "gln_requests_total") >= 14
        )
        process.send_signal(signal.SIGTERM)
        assert [call.code().name for call in calls] == ["OK"] * 12
        upload.put(None)
        assert posted.result().status == 200
        assert process.wait(60) == 0
    assert os.listdir(tmp_path) == ["tensorflow.py"]


def test_the_messages_are_tensorflow_servings():
    def described(field):
        kind = field.message_type or field.enum_type
        return field.number, field.type, field.is_repeated, kind and kind.full_name

    generated = descriptor_pool.Default()
    for name in wire.MESSAGES:
        ours, theirs = (pool.FindMessageTypeByName(name) for pool in (wire.POOL, generated))
        for field in ours.fields:
            assert described(field) == described(theirs.fields_by_name[field.name])
    for name, numbers in wire.ENUMS.items():
        values = generated.FindEnumTypeByName(name).values
        assert numbers.items() <= {value.name: value.number for value in values}.items()


def test_reflection_tells_a_client_all_that_it_needs(presets, small):
    with grpc.insecure_channel(presets.address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = descriptor_pool.DescriptorPool(database)
        methods = {
            method.name: method
            for name in database.get_services()
            for method in pool.FindServiceByName(name).methods
        }
        assert {"Predict", "GetModelMetadata", "GetModelStatus", "Check"} <= methods.keys()
        method = methods["Predict"]
        question, answer = map(GetMessageClass, (method.input_type, method.output_type))
        files = {
            "dtype": "DT_STRING",
            "tensor_shape": {"dim": [{"size": 1}]},
            "string_val": [file_of(small)],
        }
        send = channel.unary_unary(
            f"/{method.containing_service.full_name}/Predict",
            question.SerializeToString,
            answer.FromString,
        )
        outputs = send(
            question(model_spec={"name": "upscale"}, inputs={"image_bytes": files})
        ).outputs
    assert outputs["upscaled_bytes"].string_val[0].startswith(b"\x89PNG")


@given(
    st.sampled_from(["DT_UINT8", "DT_INT32", "DT_STRING"]),
    st.lists(st.integers(0, 3), max_size=3),
    st.lists(st.integers(0, 300), max_size=9),
)
def test_tensors_are_read_as_tensorflow_reads_them(dtype, shape, values):
    field = {"string_val": map(bytes, values)} if dtype == "DT_STRING" else {"int_val": values}
    tensor = TensorProto(dtype=dtype, tensor_shape=tf.TensorShape(shape).as_proto(), **field)
    wanted = tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype).numpy()
    assert to_array("x", tensor).tolist() == np.array(wanted, object).tolist()
