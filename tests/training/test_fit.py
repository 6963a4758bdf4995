from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from references import largest_difference
from runs import record
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_gln
from keras_gln.models import paper
from keras_gln.train.lattice import Lattice
from keras_gln.train.soap import Soap


def test_a_run_learns_and_leaves_its_model_logs_and_sheet(gln, faces, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_GLN_DATA", str(faces))
    finished = gln("fit", "--arch", "face", "--scale", 8, "--steps", 50, "--batch-size", 2)
    run = tmp_path / "runs/face_x8"
    assert finished.status == 0
    assert "bicubic" in finished.errors[-1]
    assert record(run)["steps"] == 50
    assert record(run)["val_psnr"] > record(run)["bicubic_psnr"] + 0.1
    assert {"loss", "val_psnr"} <= set(
        EventAccumulator(str(run / "logs")).Reload().Tags()["tensors"]
    )
    assert Image.open(run / "samples.png").height > 3 * 128
    assert keras_gln.upscale(
        np.zeros((16, 16), np.uint8), aligned=True, model=run / "model.keras"
    ).shape == (128, 128)

    saved = (run / "model.keras").read_bytes()
    assert gln("fit", "--arch", "face", "--scale", 8, "--steps", 1).failed_with("already holds")
    assert (run / "model.keras").read_bytes() == saved


@pytest.mark.parametrize("recipe", ["adam", "paper"])
def test_the_default_network_is_gln8_and_all_of_it_trains(gln, faces, tmp_path, recipe):
    arguments = ["--scale", 8, "--steps", 3, "--batch-size", 1, "--recipe", recipe]
    assert gln("fit", "--data", faces, "--out", "run", *arguments).status == 0
    keras.utils.set_random_seed(0)
    untrained, trained = paper.gln(8), keras_gln.load(tmp_path / "run/model.keras")
    assert record(tmp_path / "run")["steps"] == 3
    for before, after in zip(untrained.get_weights(), trained.get_weights(), strict=True):
        assert largest_difference(before, after) > 0
    logged = EventAccumulator(str(tmp_path / "run/logs")).Reload().Tensors("val_psnr")
    assert logged[-1].step == 3
    assert len({float(tf.make_ndarray(event.tensor_proto)) for event in logged}) == len(logged)


def test_a_time_limit_ends_the_run(gln, faces, tmp_path):
    arguments = ["--arch", "gn-only", "--scale", 8, "--recipe", "adam", "--steps", 10**9]
    assert gln("fit", "--data", faces, "--out", "run", "--minutes", 0.01, *arguments).status == 0
    assert record(tmp_path / "run")["steps"] > 0


def test_fine_tuning_that_only_does_harm_keeps_the_model_it_started_from(gln, faces, tmp_path):
    arguments = ["--init", "paper-x8", "--recipe", "paper", "--steps", 9, "--batch-size", 1]
    finished = gln("fit", "--data", faces, "--out", "run", "--learning-rate", 1e9, *arguments)
    assert finished.status == 1
    assert "diverged" in finished.errors[-1]
    kept, preset = keras_gln.load(tmp_path / "run/model.keras"), keras_gln.load("paper-x8")
    for first, second in zip(kept.get_weights(), preset.get_weights(), strict=True):
        np.testing.assert_array_equal(first, second)


def test_diverging_on_the_last_step_is_a_failure(gln, faces):
    arguments = ["--arch", "gn-only", "--scale", 8, "--recipe", "paper", "--steps", 1]
    finished = gln("fit", "--data", faces, "--learning-rate", 1e30, *arguments)
    assert finished.status == 1
    assert "diverged" in finished.errors[-1]


def test_bfloat16_training_saves_a_float32_model(gln, faces, tmp_path, monkeypatch):
    monkeypatch.setattr("keras_gln.train.cluster.has_bfloat16", lambda: True)
    arguments = ["--arch", "face", "--recipe", "adam", "--steps", 2, "--batch-size", 1]
    assert gln("fit", "--data", faces, "--out", "run", *arguments).status == 0
    model = keras_gln.load(tmp_path / "run/model.keras")
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}
    assert np.any(model.get_layer("detail").kernel.numpy())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--arch", "vgg"], "no such architecture"),
        (["--generator-steps", 5], "need --adversarial"),
        (["--recipe", "slow"], "no such recipe"),
        (["--init", "paper-x8", "--scale", 4], "x8 model"),
        (["--init", "paper-x8", "--arch", "face"], "not a face network"),
        (["--transfer", "paper-x8", "--arch", "face"], "do not fit"),
        (["--data", "nowhere", "--scale", 8], "no such folder"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(
    gln, faces, tmp_path, arguments, cause
):
    assert gln("fit", "--data", faces, *arguments).failed_with(cause)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("build", [paper.gln, partial(paper.gln, depth=4), paper.ln_only])
def test_the_lattice_twin_computes_what_the_whole_network_does(build):
    model, rng = build(8), np.random.default_rng(0)
    lattice = Lattice(model)
    for variable in lattice.trainable_variables:
        variable.assign_add(rng.normal(0, 0.02, variable.shape).astype(np.float32))
    lattice.write_back()
    small = rng.random((1, 16, 16, 1), np.float32)
    whole = model(small)
    for step in tf.range(9):
        assert largest_difference(*lattice.predict(small, whole, step)) < 1e-4


def fit_correlated_inputs(optimizer, steps):
    """The loss of a linear layer whose inputs are nearly all alike, after each step."""
    rng = np.random.default_rng(0)
    inputs = tf.constant(rng.normal(size=(64, 1)) + 0.2 * rng.normal(size=(64, 12)), tf.float32)
    targets = inputs @ rng.normal(size=(12, 12)).astype(np.float32)
    kernel = keras.Variable(np.zeros((12, 12), np.float32))
    optimizer.build([kernel])

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(inputs @ kernel - targets))
        optimizer.apply(tape.gradient(loss, [kernel]), [kernel])
        return loss

    losses = []
    for _ in range(steps):
        losses.append(float(step()))
        if isinstance(optimizer, Soap) and steps > 10:
            optimizer.refresh_if_stale()
    return losses


def test_soap_is_adam_until_its_bases_are_refreshed_and_then_far_quicker():
    def adam():
        return keras.optimizers.Adam(0.02, 0.95, 0.99, epsilon=1e-12)

    np.testing.assert_allclose(
        fit_correlated_inputs(Soap(0.02), 10), fit_correlated_inputs(adam(), 10), rtol=1e-3
    )
    assert fit_correlated_inputs(Soap(0.02), 600)[-1] < fit_correlated_inputs(adam(), 600)[-1] / 10
