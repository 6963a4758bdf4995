"""These download VGG-16 from Hugging Face, once."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from keras_gln.models.lpips import CHANNEL_WEIGHTS, lpips


@pytest.fixture(scope="module")
def model():
    return lpips()


def reference(first, second):
    """The published definition, with its own constants for pictures from -1 to 1."""
    vgg = load_file(
        hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors", local_files_only=True)
    )
    x = (np.stack([first, second]) / 127.5 - 1 + [0.030, 0.088, 0.188]) / [0.458, 0.448, 0.450]
    x, total, weights = x.astype(np.float32), 0, iter(np.load(CHANNEL_WEIGHTS).values())
    for layer in range(31):
        if (name := f"features.{layer}") + ".weight" in vgg:
            kernel = vgg[f"{name}.weight"].transpose(2, 3, 1, 0)
            x = np.maximum(tf.nn.conv2d(x, kernel, 1, "SAME") + vgg[f"{name}.bias"], 0)
        elif layer in (4, 9, 16, 23, 30):
            unit = x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-10)
            total += (np.square(unit[0] - unit[1]) @ next(weights)).mean()
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
    return total


def test_evaluation_reports_the_published_measure(gln, truth, small):
    Path("faces").mkdir()
    truth.save("faces/a.png")
    assert gln("evaluate", "--data", "faces", "--size", 128, "--metric", "lpips").status == 0
    _, bicubic, default = json.loads(Path("evaluation/scores.json").read_text())
    assert bicubic["lpips"] == pytest.approx(reference(truth, small.resize((128, 128))), abs=1e-4)
    assert default["lpips"] < bicubic["lpips"]


def test_as_a_loss_it_is_frozen_and_leads_to_the_truth(model, small):
    truth = tf.constant(np.stack([small] * 2) / 255, tf.float32)
    guess = tf.Variable(tf.zeros_like(truth))
    with tf.GradientTape() as tape:
        before = model([tf.convert_to_tensor(guess), truth])
    slope = tape.gradient(before, guess)
    assert np.less(model([guess - 1e-3 * slope / tf.norm(slope), truth]), before).all()
    assert not model([truth, truth]).numpy().any()
    assert not model.trainable_weights
