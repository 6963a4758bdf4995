"""The global-local network of Tuzel, Taguchi and Hershey (2016), Tables 1 and 2."""

from functools import partial

import keras
import numpy as np
from keras import KerasTensor, layers

from keras_gln.models.registry import register
from keras_gln.spec import FACE_SIZE

DETAIL_UNITS = {4: (512, 256, 512), 8: (256, 256, 256)}

# (kernel size, filters) of each convolution, by depth.
LOCAL_LAYERS = {
    4: ((5, 16), (7, 64), (5, 16), (5, 1)),
    6: ((5, 16), (7, 32), (7, 64), (7, 32), (5, 16), (5, 1)),
    8: ((5, 16), (7, 32), (7, 64), (7, 64), (7, 64), (7, 32), (5, 16), (5, 1)),
}


# These networks have no shortcut around their layers, so large steps wreck trained ones.
register_paper = partial(
    register, camera="paper", slowdown=4, fine_tuning_slowdown=25, batch_size=4
)


def gln(scale: int, depth: int = 8) -> keras.Model:
    """GLN4, GLN6 or GLN8: the global network, then the local one."""
    low_res = _low_res_face(scale)
    face = local_network(depth)(global_network(scale)(low_res))
    return keras.Model(low_res, face, name=f"gln{depth}_x{scale}")


register_paper("paper")(gln)
register_paper("gln6")(partial(gln, depth=6))
register_paper("gln4")(partial(gln, depth=4))


@register_paper("gn-only")
def gn_only(scale: int) -> keras.Model:
    """The ablation in which the fully connected stream restores the whole face."""
    low_res = _low_res_face(scale)
    return keras.Model(low_res, _detail_stream(low_res, scale), name=f"gn_only_x{scale}")


@register_paper("ln-only")
def ln_only(scale: int) -> keras.Model:
    """The ablation in which LN8 sees nothing but a fixed bilinear enlargement."""
    low_res = _low_res_face(scale)
    smooth = layers.UpSampling2D(scale, interpolation="bilinear", dtype="float32")(low_res)
    return keras.Model(low_res, local_network(8, channels=1)(smooth), name=f"ln_only_x{scale}")


def global_network(scale: int) -> keras.Model:
    """GN: a smooth enlargement in channel 0 and holistic detail in channel 1."""
    low_res = _low_res_face(scale)
    streams = [_upsampling_stream(low_res, scale), _detail_stream(low_res, scale)]
    return keras.Model(low_res, layers.Concatenate(dtype="float32")(streams), name="global")


def local_network(depth: int = 8, channels: int = 2) -> keras.Model:
    """LN4, LN6 or LN8. Untrained, it passes channel 0 through, so a GLN starts as bilinear."""
    streams = features = keras.Input((FACE_SIZE, FACE_SIZE, channels))
    for number, (size, filters) in enumerate(LOCAL_LAYERS[depth], start=1):
        last = number == depth
        convolution = layers.Conv2D(
            filters,
            size,
            padding="same",
            activation=None if last else "relu",
            kernel_initializer="he_normal",
            dtype="float32" if last else None,
            name=f"conv{number}",
        )
        features = convolution(features)
        kernel = convolution.kernel.numpy()
        if number == 1:  # edges are faint beside the shading, so filters start blind to the shading
            kernel[:, :, 0] -= kernel[:, :, 0].mean(axis=(0, 1))
            kernel *= 3
        kernel[..., 0] = 0
        kernel[size // 2, size // 2, 0, 0] = 1
        convolution.kernel.assign(kernel)
    return keras.Model(streams, features, name="local")


def _low_res_face(scale: int) -> KerasTensor:
    return keras.Input((FACE_SIZE // scale, FACE_SIZE // scale, 1), name="small")


def _upsampling_stream(low_res: KerasTensor, scale: int) -> KerasTensor:
    deconvolution = layers.Conv2DTranspose(
        1, 2 * scale, strides=scale, padding="same", use_bias=False, dtype="float32", name="deconv"
    )
    smooth = deconvolution(low_res)
    tent = 1 - np.abs(np.arange(2 * scale) - (scale - 0.5)) / scale
    deconvolution.kernel.assign(np.outer(tent, tent)[..., None, None])
    return smooth


def _detail_stream(low_res: KerasTensor, scale: int) -> KerasTensor:
    code = layers.Flatten()(low_res)
    for number, units in enumerate(DETAIL_UNITS[scale], start=1):
        code = layers.Dense(units, activation="relu", name=f"fc{number}")(code)
    quiet = keras.initializers.VarianceScaling(0.01, "fan_avg", "uniform")
    detail = layers.Dense(FACE_SIZE**2, kernel_initializer=quiet, dtype="float32", name="fc4")(code)
    return layers.Reshape((FACE_SIZE, FACE_SIZE, 1), dtype="float32")(detail)
