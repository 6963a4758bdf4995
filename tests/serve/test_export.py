import os

import keras
import numpy as np
import pytest
import tensorflow as tf
from calls import MODEL
from references import largest_difference
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog


def tiny_model(*layers, dtype=None):
    small = features = keras.Input((16, 16, 1))
    for layer in (keras.layers.Conv2D(4, 3, padding="same", dtype=dtype), *layers):
        features = layer(features)
    return keras.Model(small, keras.layers.Conv2DTranspose(1, 8, strides=8)(features))


def run_in_a_session(folder, images):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def[
            "serving_default"
        ]
        return session.run(
            signature.outputs["upscaled"].name, {signature.inputs["images"].name: images}
        )


def test_the_papers_network_exports(gln, small, float32_upscaler):
    assert gln("export", "paper-x8").status == 0
    face = np.asarray(small.resize((16, 16)))
    served = run_in_a_session("savedmodels/paper-x8/1", face[None])[0]
    assert largest_difference(served, float32_upscaler(model="paper-x8")(face)) <= 1


def test_a_run_exports_under_its_folders_name_as_ever_higher_versions(gln, tmp_path):
    os.makedirs("my run")
    os.makedirs("out/my-run/007")
    tiny_model(dtype="mixed_float16").save("my run/model.keras")
    assert [gln("export", "my run/model.keras", "--out", "out").out for _ in range(2)] == [
        "out/my-run/8\n",
        "out/my-run/9\n",
    ]
    assert sorted(path.name for path in tmp_path.glob("out/*")) == ["my-run"]
    assert (tmp_path / "out/my-run/9").stat().st_mode == (tmp_path / "out/my-run").stat().st_mode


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
        (lambda: tiny_model(lambda features: keras.ops.cumsum(features, 1)), "Cumsum"),
        (lambda: keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)]), "a face model maps"),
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
