"""A network needs one new file in `keras_gln/models/`, and no other change."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image
from references import largest_difference

import keras_gln
from keras_gln import models
from keras_gln.models import registry

TOY = """
import keras

from keras_gln.models.registry import register


@register("toy")
def toy(scale):
    small = keras.Input((None, None, 3))
    blocks = keras.layers.Conv2D(3 * scale**2, 3, padding="same", kernel_initializer="zeros")(small)
    result = keras.layers.UpSampling2D(scale)(small) + keras.ops.depth_to_space(blocks, scale)
    return keras.Model(small, result, name="toy")
"""


def test_a_toy_network_trains_evaluates_exports_and_upscales(gln, faces, small, monkeypatch):
    Path("added").mkdir()
    Path("added/toy.py").write_text(TOY)
    monkeypatch.setattr(registry, "_REGISTRY", registry.architectures())  # a copy, to be undone
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(Path("added").absolute())])
    model = "runs/toy/model.keras"

    assert gln("fit", "--arch", "toy", "--data", faces, "--steps", 100).status == 0
    assert gln("evaluate", "--data", faces, "--model", model, "--limit", 2).status == 0
    rows = json.loads(Path("evaluation/scores.json").read_text())
    scores = {row["method"]: row["psnr"] for row in rows}
    assert scores[model] > scores["nearest"] + 0.3

    given = np.asarray(small)[None]
    expected = 255 * keras_gln.load(model)(given / 255).numpy()[0].clip(0, 1)
    exported = tf.saved_model.load(gln("export", model).out.strip())
    served = exported.signatures["serving_default"](images=given)["upscaled"]
    assert largest_difference(served[0], expected) <= 1
    small.save("a.png")
    assert gln("upscale", "a.png", "-o", "out", "--aligned", "--model", model).status == 0
    assert largest_difference(Image.open("out/a.png"), expected) <= 2
