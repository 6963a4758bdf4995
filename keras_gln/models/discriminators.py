"""Networks that tell true faces from reconstructed ones.

Each ends in two logits, for "true" and "reconstructed", given once a face or once a patch.
"""

import keras
from keras import layers, ops

from keras_gln.spec import FACE_SIZE


def paper_discriminator(channels: int) -> keras.Model:
    """Section 3.3 of Tuzel, Taguchi and Hershey (2016)."""
    face = features = keras.Input((FACE_SIZE, FACE_SIZE, channels))
    for _ in range(2):
        features = layers.Conv2D(16, 5, padding="same", activation="relu")(features)
        features = layers.MaxPooling2D(2)(features)
    code = layers.Dense(50, activation="relu")(layers.Flatten()(features))
    return keras.Model(face, layers.Dense(2)(code), name="paper_discriminator")


def patch_discriminator(channels: int) -> keras.Model:
    """Judges every patch of about an eye's size, so each face teaches it hundreds of times."""
    face = keras.Input((None, None, channels))
    # What gives a reconstruction away is faint beside the shading, so it gets channels of its own.
    fine = face - ops.average_pool(face, 5, strides=1, padding="same")
    features = ops.concatenate([face - 0.5, 8 * fine], axis=-1)
    for filters, size, stride in ((16, 4, 2), (32, 4, 2), (48, 4, 2), (48, 3, 1)):
        features = layers.Conv2D(
            filters, size, stride, "same", activation="leaky_relu", kernel_initializer="he_normal"
        )(features)
    return keras.Model(face, layers.Conv2D(2, 1)(features), name="patch_discriminator")
