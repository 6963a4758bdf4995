"""The LPIPS stage, with a small stand-in for the network that would have to be downloaded."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from runs import flat, logged, tiny_model, weights_in

from keras_gln.models.discriminators import patch_discriminator
from keras_gln.train.adversarial import PUSH_STEPS, PerceptualTrainer
from keras_gln.train.losses import mse


@pytest.fixture
def squared_error_for_lpips(monkeypatch):
    pair = [keras.Input((None, None, 3)) for _ in range(2)]
    distance = keras.Model(pair, keras.ops.mean(keras.ops.square(pair[0] - pair[1]), (1, 2, 3)))
    monkeypatch.setattr("keras_gln.train.adversarial.lpips", lambda: distance)


def test_each_face_gets_the_discriminators_gradient_at_a_set_share_of_the_rest():
    rng = np.random.default_rng(0)
    small, truth = rng.random((3, 4, 4, 3), np.float32), rng.random((3, 32, 32, 3), np.float32)
    generator, discriminator = tiny_model(channels=3, side=None), patch_discriminator(3)
    trainer = PerceptualTrainer(generator, discriminator, mse, push=0.3, discriminator_steps=1)
    trainer.compile(keras.optimizers.SGD(1.0))
    trainer.train_on_batch(small, truth)
    trainer.optimizer.iterations.assign(PUSH_STEPS)

    with tf.GradientTape(persistent=True) as tape:
        result = generator(small)
        fooled = tf.reduce_mean(-tf.math.log(tf.nn.softmax(discriminator(result))[..., 0]))
    error = result.numpy() - truth
    pull, push = (
        (2 * error + 3 * np.sign(error)) / error.size,
        tape.gradient(fooled, result).numpy(),
    )
    for face in range(3):
        push[face] *= 0.3 * np.linalg.norm(pull[face]) / np.linalg.norm(push[face])
    expected = flat(tape.gradient(result, generator.trainable_variables, tf.constant(pull + push)))
    before = flat(generator.get_weights())
    trainer.train_on_batch(small, truth)
    np.testing.assert_allclose(before - flat(generator.get_weights()), expected, atol=1e-6)


@pytest.mark.usefixtures("squared_error_for_lpips")
@pytest.mark.parametrize(("channels", "rate", "helps"), [(3, 0.01, True), (1, 30, False)])
def test_the_stage_keeps_the_model_with_the_best_lpips(gln, faces, channels, rate, helps):
    tiny_model(channels).save("start.keras")
    arguments = ["--init", "start.keras", "--adversarial", "--lpips", "--learning-rate", rate]
    finished = gln(
        "fit", "--data", faces, "--out", "run", "--steps", 40, "--batch-size", 2, *arguments
    )
    scores = logged(Path("run"), "val_lpips")
    assert (scores[40] < scores[0]) == helps
    assert f"LPIPS {min(scores.values()):.3f} on validation" in finished.out
    assert (weights_in("run/model.keras") != weights_in("start.keras")).any() == helps
