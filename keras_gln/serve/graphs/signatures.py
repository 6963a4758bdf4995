"""The graphs that a served model exposes. All but the network is pinned to the CPU."""

from dataclasses import replace

import keras
import tensorflow as tf

from keras_gln.models.specs import spec_of
from keras_gln.runtime.grpc import SPEC_SIGNATURE
from keras_gln.serve.contract import images_shape, spec_text
from keras_gln.serve.graphs.checks import checked_batch, checked_bytes, checked_sides
from keras_gln.serve.graphs.files import decode, encode, stored_sides
from keras_gln.serve.graphs.network import HOST, SIDES, VALUES, collected, window_network
from keras_gln.serve.graphs.windows import GraphWindows

FILES = tf.TensorSpec([None], tf.string, "image_bytes")
RGBA = tf.TensorSpec([None, None, 4], tf.uint8)
LENGTH = tf.TensorSpec([], tf.int32)

Outputs = dict[str, tf.Tensor]


def signatures(model: keras.Model) -> dict[str, tf.types.experimental.ConcreteFunction]:
    graphs = _Graphs(model)
    functions = {
        "serving_default": (graphs.serving_default, graphs.images),
        "encoded": (graphs.encoded, FILES),
        "raw": (graphs.raw, graphs.images),
        SPEC_SIGNATURE: (graphs.described,),
    }
    return {
        name: tf.function(function, autograph=False).get_concrete_function(*inputs)
        for name, (function, *inputs) in functions.items()
    }


class _Graphs:
    def __init__(self, model: keras.Model) -> None:
        self._spec, self._network = replace(spec_of(model), channels=3), window_network(model)
        self.images = tf.TensorSpec(images_shape(self._spec), tf.uint8, "images")
        self._enlarged_shape = images_shape(self._spec, self._spec.scale)

    def serving_default(self, images: tf.Tensor) -> Outputs:
        with tf.device(HOST):
            images = checked_batch(images, self.images)
            sides = tf.tile(tf.shape(images)[None, 1:3], [tf.shape(images)[0], 1])
            windows = GraphWindows(checked_sides(images, sides, self._spec), self._spec)
            values, sides = windows.cut(), windows.sides()
        enlarged = self._network(values, sides)
        with tf.device(HOST):
            return {"upscaled": tf.ensure_shape(windows.joined(enlarged), self._enlarged_shape)}

    def raw(self, images: tf.Tensor) -> Outputs:
        pictures = self.serving_default(images)["upscaled"]
        with tf.device(HOST):
            rows = tf.map_fn(_pixel_bytes, pictures, fn_output_signature=tf.string)
        return {"upscaled_bytes": rows}

    def encoded(self, image_bytes: tf.Tensor) -> Outputs:
        def read(number: tf.Tensor) -> list[tf.Tensor]:
            picture = decode(files[order[number]], places[order[number]])
            windows = GraphWindows(picture[None, ..., :3], self._spec)
            values = windows.cut()
            return [picture, values, windows.sides(), tf.size(values) * self._spec.scale**2]

        def write(number: tf.Tensor) -> tf.Tensor:
            picture = pictures.read(number)
            own = enlarged[ends[number] - lengths.read(number) : ends[number]]
            joined = GraphWindows(picture[None, ..., :3], self._spec).joined(own)
            return encode(joined[0], picture[..., 3:])

        with tf.device(HOST):
            files = checked_bytes(checked_batch(image_bytes, FILES))
            places = _places(tf.size(files))
            sides = tf.map_fn(
                lambda pair: stored_sides(*pair), (files, places), fn_output_signature=tf.int32
            )
            files = checked_sides(files, sides, self._spec)
            order = tf.argsort(sides[:, 0] * 2**10 + sides[:, 1])  # like sizes can share a batch
            kinds = [RGBA, VALUES, SIDES, LENGTH]
            pictures, values, sides, lengths = collected(read, tf.size(files), kinds)
            values, sides, ends = values.concat(), sides.concat(), tf.cumsum(lengths.stack())
        enlarged = self._network(values, sides)
        with tf.device(HOST):
            enlarged = tf.identity(enlarged)  # or the loop would fetch it from a GPU on each turn
            numbers = tf.math.invert_permutation(order)
            return {"upscaled_bytes": tf.map_fn(write, numbers, fn_output_signature=tf.string)}

    def described(self) -> Outputs:
        text = spec_text(self._spec)
        return {text: tf.constant([text])}


def _places(count: tf.Tensor) -> tf.Tensor:
    """How an error names each file of a batch."""
    index, number, total = map(tf.as_string, (tf.range(count), tf.range(count) + 1, count))
    return tf.strings.join(["image_bytes[", index, "], file ", number, " of ", total, ": "])


def _pixel_bytes(picture: tf.Tensor) -> tf.Tensor:
    # No stock op is the inverse of decode_raw, but a serialised tensor ends in its raw contents.
    return tf.strings.substr(tf.io.serialize_tensor(picture), -tf.size(picture), tf.size(picture))
