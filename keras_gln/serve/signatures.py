"""The graphs that a served model exposes. A server checks no shapes, so they check their own."""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_gln.media.pixels import quantise
from keras_gln.presets.loading import model_scale
from keras_gln.runtime.engine import colour_graph
from keras_gln.serve.decoding import checked, decode
from keras_gln.spec import FACE_SIZE, input_size

MAX_BATCH = 256
FACE_BYTES = FACE_SIZE * FACE_SIZE * 3

Outputs = dict[str, tf.Tensor]


def signatures(model: keras.Model) -> dict[str, tf.types.experimental.ConcreteFunction]:
    size = input_size(model_scale(model))
    images_spec = tf.TensorSpec((None, size, size, 3), tf.uint8, "images")
    files_spec = tf.TensorSpec((None,), tf.string, "image_bytes")
    network = colour_graph(model)

    # One function for all signatures, so that the weights are stored once.
    @tf.function(input_signature=[images_spec], autograph=False)
    def upscale(images: tf.Tensor) -> tf.Tensor:
        faces = network(tf.cast(images, tf.float32) / 255)
        return tf.cast(quantise(faces, ops=keras.ops), tf.uint8)

    def serving_default(images: tf.Tensor) -> Outputs:
        return {"upscaled": upscale(_checked_batch(images, images_spec))}

    def encoded(image_bytes: tf.Tensor) -> Outputs:
        files = _checked_batch(image_bytes, files_spec)
        images = tf.map_fn(lambda file: decode(file, size), files, fn_output_signature=tf.uint8)
        return _as_strings(lambda face: tf.io.encode_png(face, compression=1), upscale(images))

    def raw(images: tf.Tensor) -> Outputs:
        return _as_strings(_pixel_bytes, serving_default(images)["upscaled"])

    specs = {serving_default: images_spec, encoded: files_spec, raw: images_spec}
    return {
        function.__name__: tf.function(function, autograph=False).get_concrete_function(spec)
        for function, spec in specs.items()
    }


def _checked_batch(batch: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
    shape = tf.raw_ops.Shape(input=batch)  # tf.shape and tf.rank would trust the signature
    wanted = spec.shape.as_list()[1:]
    padded = tf.concat([shape, [-1] * (spec.shape.rank + 1)], 0)
    fits = tf.reduce_all(padded[1 : spec.shape.rank + 1] == [*wanted, -1])
    fits &= (padded[0] >= 1) & (padded[0] <= MAX_BATCH)
    described = ", ".join([f"1 to {MAX_BATCH}", *map(str, wanted)])
    return checked(batch, fits, f"{spec.name} must have the shape ({described}), not", shape)


def _as_strings(encode: Callable[[tf.Tensor], tf.Tensor], faces: tf.Tensor) -> Outputs:
    return {"upscaled_bytes": tf.map_fn(encode, faces, fn_output_signature=tf.string)}


def _pixel_bytes(face: tf.Tensor) -> tf.Tensor:
    # No stock op is the inverse of decode_raw, but a serialised tensor ends in its raw contents.
    return tf.strings.substr(tf.io.serialize_tensor(face), -FACE_BYTES, FACE_BYTES)
