"""Models whose results are known, which show up any fault in the geometry around them."""

import keras


def interpolator(scale, side=None, channels=1, kind="bicubic", lift=0.0):
    small = keras.Input((side, side, channels))
    return keras.Model(small, keras.layers.UpSampling2D(scale, interpolation=kind)(small) + lift)
