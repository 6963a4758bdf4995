import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from references import largest_difference

import keras_gln
from keras_gln.models import paper

TABLE_1 = {4: [512, 256, 512, 128 * 128], 8: [256, 256, 256, 128 * 128]}
TABLE_2 = {
    4: "conv5-16 conv7-64 conv5-16 conv5-1",
    6: "conv5-16 conv7-32 conv7-64 conv7-32 conv5-16 conv5-1",
    8: "conv5-16 conv7-32 conv7-64 conv7-64 conv7-64 conv7-32 conv5-16 conv5-1",
}


def layers_of(model, kind):
    return [layer for layer in model.layers if type(layer) is kind]


def noise(size):
    return np.random.default_rng(0).random((1, size, size, 1), np.float32)


def randomise(model):
    rng = np.random.default_rng(0)
    model.set_weights([array + rng.normal(0, 0.01, array.shape) for array in model.get_weights()])
    return model


@pytest.mark.parametrize("scale", [4, 8])
def test_global_network_follows_table_1(scale):
    network = paper.gln(scale).get_layer("global")
    dense = layers_of(network, keras.layers.Dense)
    assert [layer.units for layer in dense] == TABLE_1[scale]
    assert [layer.activation.__name__ for layer in dense] == ["relu", "relu", "relu", "linear"]
    (deconvolution,) = layers_of(network, keras.layers.Conv2DTranspose)
    assert deconvolution.strides == (scale, scale)
    assert deconvolution.kernel.trainable
    assert network.output_shape == (None, 128, 128, 2)


@pytest.mark.parametrize("depth", [4, 6, 8])
def test_local_network_follows_table_2(depth):
    convolutions = paper.gln(8, depth).get_layer("local").layers[1:]
    assert (
        " ".join(f"conv{layer.kernel_size[0]}-{layer.filters}" for layer in convolutions)
        == TABLE_2[depth]
    )
    assert [layer.activation.__name__ for layer in convolutions] == ["relu"] * (depth - 1) + [
        "linear"
    ]
    assert {(layer.strides, layer.padding) for layer in convolutions} == {((1, 1), "same")}


def test_ln8_sees_43_pixels():
    network = randomise(paper.local_network(8))
    streams = tf.random.uniform((1, 128, 128, 2), seed=0)
    with tf.GradientTape() as tape:
        tape.watch(streams)
        centre = network(streams)[0, 64, 64, 0]
    rows, columns = np.nonzero(np.abs(tape.gradient(centre, streams)[0]).sum(-1))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (64 - 21, 64 + 21) * 2


@pytest.mark.parametrize("scale", [4, 8])
@pytest.mark.parametrize("build", [paper.global_network, paper.gln, paper.ln_only])
def test_the_start_is_bilinear(build, scale):
    small = noise(128 // scale)
    bilinear = np.asarray(
        Image.fromarray(small[0, ..., 0]).resize((128, 128), Image.Resampling.BILINEAR)
    )
    inside = np.s_[scale // 2 : -scale // 2, scale // 2 : -scale // 2]
    assert (
        largest_difference(build(scale)(small)[0, ..., 0].numpy()[inside], bilinear[inside]) < 1e-5
    )


def test_each_ablation_lacks_the_other_stream():
    assert {variable.path.split("/")[0] for variable in paper.gn_only(8).weights} == {
        "fc1",
        "fc2",
        "fc3",
        "fc4",
    }
    assert {variable.path.split("/")[0][:4] for variable in paper.ln_only(8).weights} == {"conv"}


@pytest.mark.parametrize("scale", [4, 8])
def test_every_tap_of_the_shipped_local_network_is_alive(scale):
    convolutions = keras_gln.load(f"paper-x{scale}").get_layer("local").layers[1:]
    assert len(convolutions) == 8
    for layer in convolutions:
        kernel = np.abs(layer.kernel.numpy())
        learned = kernel[..., 1:] if layer.filters > 1 else kernel[:, :, 1:]
        by_tap = learned.mean(axis=(2, 3))
        assert by_tap.min() > 0.2 * by_tap.max(), layer.name
