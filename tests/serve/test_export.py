import os
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from calls import MODEL, bicubic_model
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import keras_gln
from keras_gln.runtime.litert import LiteNetwork


def tiny_model(*layers, dtype=None):
    small = features = keras.Input((16, 16, 1))
    for layer in (keras.layers.Conv2D(4, 3, padding="same", dtype=dtype), *layers):
        features = layer(features)
    return keras.Model(small, keras.layers.Conv2DTranspose(1, 8, strides=8)(features))


def test_a_run_exports_under_its_folders_name_as_ever_higher_versions(gln, tmp_path):
    os.makedirs("my run")
    os.makedirs("out/my-run/007")
    tiny_model(dtype="mixed_float16").save("my run/model.keras")
    assert [gln("export", "my run/model.keras", "--out", "out").out for _ in range(2)] == [
        "out/my-run/8\n",
        "out/my-run/9\n",
    ]
    assert sorted(os.listdir("out")) == [".versions", "my-run"]
    assert (tmp_path / "out/my-run/9").stat().st_mode == (tmp_path / "out/my-run").stat().st_mode


def test_a_number_is_never_used_again(gln, monkeypatch):
    monkeypatch.setattr("keras_gln.serve.export._write_checked", lambda _, folder: folder.mkdir())
    tiny_model().save("mine.keras")
    for number, deleted in enumerate(["savedmodels/mine/1", "savedmodels/mine", "savedmodels"], 1):
        assert gln("export", "mine.keras").out == f"savedmodels/mine/{number}\n"
        shutil.rmtree(deleted)


def test_every_signature_is_warmed_up(exported):
    records = tf.data.TFRecordDataset(
        str(exported / MODEL / "1/assets.extra/tf_serving_warmup_requests")
    )
    logs = map(PredictionLog.FromString, records.as_numpy_iterator())
    assert {log.predict_log.request.model_spec.signature_name for log in logs} == {
        "serving_default",
        "encoded",
        "raw",
    }


def quantised():
    model = tiny_model(keras.layers.Dense(4))
    model.layers[2].quantize("int8")
    return model


def with_nan():
    model = tiny_model()
    model.set_weights([array * np.nan for array in model.get_weights()])
    return model


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: tiny_model(keras.layers.Conv2D(4, 1, groups=2)), "XLA"),
        (lambda: tiny_model(lambda features: keras.ops.cumprod(features, 1)), "Cumprod"),
        (lambda: keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)]), "an upscaler maps"),
        (with_nan, "NaN"),
        (quantised, "BatchMatMulV3"),
    ],
)
def test_a_model_that_cannot_be_served_is_refused_with_the_reason(gln, tmp_path, build, reason):
    build().save("odd.keras")
    assert gln("export", "odd.keras").failed_with(reason)
    assert not list(tmp_path.glob("savedmodels/*"))


def test_a_name_cannot_lead_out_of_the_root(gln):
    assert gln("export", MODEL, "--name", "../elsewhere").failed_with("letters, digits")


def test_the_two_step_method_is_refused(gln):
    assert gln("export", "twostep-x4").failed_with("face detector")


def run_litert(path, given):
    interpreter = Interpreter(str(path))
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(source["index"], given.shape, strict=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(source["index"], given)
    interpreter.invoke()
    return interpreter.get_tensor(result["index"])


def run_onnx(path, given):
    import onnxruntime  # only once the export has turned its telemetry off

    return onnxruntime.InferenceSession(path).run(["upscaled"], {"small": given})[0]


@pytest.mark.parametrize(
    ("kind", "suffix", "run"), [("litert", "tflite", run_litert), ("onnx", "onnx", run_onnx)]
)
def test_files_for_other_runtimes_compute_what_keras_does(gln, head, kind, suffix, run):
    bicubic_model().save("mine.keras")
    finished = gln("export", MODEL, "mine.keras", "--format", kind, "-o", "out")
    assert finished.out.split() == [f"out/{MODEL}.{suffix}", f"out/mine.{suffix}"]
    colour = np.asarray([head(44, 20)[0]] * 3, np.float32) / 255
    for model, path in zip((MODEL, "mine.keras"), finished.out.split(), strict=True):
        network = keras_gln.load(model)
        given = colour[..., : network.input_shape[-1]].copy()
        np.testing.assert_allclose(run(path, given), network(given), atol=1e-4)


def test_a_file_that_strays_from_keras_is_not_written(gln, monkeypatch):
    tiny_model().save("mine.keras")
    monkeypatch.setattr(LiteNetwork, "__call__", lambda self, given: np.zeros(1, np.float32))
    assert gln("export", "mine.keras", "-o", "mine.tflite").failed_with("strays from Keras")
    assert os.listdir() == ["mine.keras"]


def test_no_file_is_overwritten(gln, tmp_path):
    (tmp_path / "mine.onnx").write_text("precious")
    assert gln("export", MODEL, "-o", "mine.onnx").failed_with("already exists")
    assert gln("export", MODEL, "-o", "mine.onnx", "--format", "litert").failed_with("litert")
    assert (tmp_path / "mine.onnx").read_text() == "precious"
