import numpy as np
import pytest
from PIL import Image
from references import blur_and_sample, largest_difference, psnr
from skimage import data

import keras_gln
from keras_gln.models.twostep import autoencoders_of


@pytest.fixture(scope="module")
def model():
    return keras_gln.load("twostep-x4")


@pytest.fixture(scope="module")
def whole(portrait):
    truth = np.asarray(portrait.convert("L"))[:248, :248]
    return truth, blur_and_sample(truth, 4, 1.6).round().astype(np.uint8)


def step_one(model, small):
    return model((small / np.float32(255))[None, ..., None]).numpy()[0, ..., 0].clip(0, 1)


def test_the_networks_are_the_papers(model):
    convolutions = [layer for layer in model.get_layer("generic").layers if layer.weights]
    described = [(layer.filters, layer.activation.__name__) for layer in convolutions]
    assert described == [(20, "tanh"), (230, "tanh"), (64, "tanh"), (16, "linear")]
    autoencoders = autoencoders_of(model)
    shapes = sorted(network.input_shape[1:3] for network in autoencoders.values())
    assert shapes == [(24, 48), (36, 36), (36, 36), (36, 36)]
    for network in autoencoders.values():
        layers = [layer for layer in network.layers if layer.weights]
        assert [layer.kernel.shape[-1] for layer in layers[:3]] == [8, 64, 128]
        assert [layer.activation.__name__ for layer in layers[2:]] == ["sigmoid", "linear"]
        assert layers[3].kernel.numpy().min() >= 0


def test_step_two_redraws_the_eyes_nose_and_mouth_and_nothing_else(model, whole):
    truth, small = whole
    result = keras_gln.upscale(small / 255, model="twostep-x4")
    change = np.abs(result - step_one(model, small)) * 255
    for x, y in [(106, 97), (146, 99), (125, 120), (124, 141)]:
        assert change[y - 6 : y + 6, x - 6 : x + 6].max() > 2
    change[70:165, 80:175] = 0
    assert change.max() < 1
    assert psnr(truth, 255 * result) > psnr(truth, Image.fromarray(small).resize((248, 248))) + 2


def test_with_no_face_step_one_stands(model):
    wall = data.brick()[:41, :77]
    result = keras_gln.upscale(wall / 255, model="twostep-x4")
    assert largest_difference(result, step_one(model, wall)) < 1 / 255
