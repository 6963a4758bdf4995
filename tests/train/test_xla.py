"""Keras compiles with XLA wherever it finds a GPU, and XLA lacks some operations."""

import numpy as np
import pytest

import keras_gln
from keras_gln.presets.cards import cards

# Presets that differ in nothing but their weights compile alike.
NETWORKS = {(card.architecture, card.scale): name for name, card in reversed(cards().items())}


@pytest.mark.filterwarnings("ignore:Gradients do not exist")  # for step 2's networks
@pytest.mark.parametrize("preset", NETWORKS.values())
def test_every_preset_fits_and_predicts_under_xla(preset):
    model = keras_gln.load(preset)
    _, side, _, channels = model.input_shape
    small = np.random.default_rng(0).random((2, side or 8, side or 8, channels), np.float32)
    plain = model(small).numpy()
    model.compile("sgd", "mse", jit_compile=True)
    assert model.jit_compile
    np.testing.assert_allclose(model.predict(small, verbose=0), plain, atol=1e-3)
    history = model.fit(small, plain + 0.1, verbose=0).history
    assert history["loss"] == pytest.approx([0.01], rel=0.01)
