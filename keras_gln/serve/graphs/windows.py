"""Padding and tiling in a graph, to the same windows as `pipeline.tiling` cuts in NumPy."""

import math

import tensorflow as tf

from keras_gln.media.pixels import luma
from keras_gln.spec import Spec


class GraphWindows:
    """Those that cover a batch of uint8 RGB pictures."""

    def __init__(self, pictures: tf.Tensor, spec: Spec) -> None:
        self._pictures, self._scale = pictures, spec.scale
        self._batch, height, width, _ = tf.unstack(tf.shape(pictures))
        self._rows, self._columns = _WindowAxis(1, height, spec), _WindowAxis(2, width, spec)

    def sides(self) -> tf.Tensor:
        """The height and width of each."""
        count = self._batch * self._rows.count * self._columns.count
        return tf.tile([[self._rows.side, self._columns.side]], [count, 1])

    def cut(self) -> tf.Tensor:
        """Their values, one window after another."""
        rows, columns = self._rows, self._columns
        mosaic = columns.spread(rows.spread(self._pictures))
        return _regrouped(mosaic, [-1, rows.side, columns.count, columns.side * 3], [-1])

    def joined(self, enlarged: tf.Tensor) -> tf.Tensor:
        """The enlarged pictures, from the values of their enlarged windows."""
        rows, columns = self._rows, self._columns
        height, width = self._scale * rows.side, self._scale * columns.side
        mosaic = _regrouped(
            enlarged,
            [-1, columns.count, height, width * 3],
            [self._batch, rows.count * height, columns.count * width, 3],
        )
        return _grey_kept(self._pictures, columns.joined(rows.joined(mosaic)))


class _WindowAxis:
    """Where the windows lie along one axis. In a mosaic, they lie side by side with no overlap."""

    def __init__(self, axis: int, length: tf.Tensor, spec: Spec) -> None:
        def legal(side: tf.Tensor) -> tf.Tensor:
            return tf.minimum(spec.window, side + -side % spec.multiple)

        self._axis, self._length, self._spec = axis, length, spec
        padded, overlap = tf.maximum(length, legal(length)), 2 * spec.margin
        self.count = tf.maximum(1, _divided_up(padded - overlap, spec.window - overlap))
        self.side = legal(_divided_up(padded + (self.count - 1) * overlap, self.count))
        travel = tf.cast(tf.range(self.count), tf.int64) * tf.cast(padded - self.side, tf.int64)
        starts = tf.round(travel / tf.cast(tf.maximum(self.count - 1, 1), tf.int64))
        self._starts = tf.cast(starts, tf.int32) - (padded - length) // 2

    def spread(self, pictures: tf.Tensor) -> tf.Tensor:
        """Mirrors by index, since MirrorPad cannot add more than a picture's own length."""
        period = 2 * self._length
        places = tf.reshape(self._starts[:, None] + tf.range(self.side), [-1]) % period
        return tf.gather(pictures, tf.minimum(places, period - 1 - places), axis=self._axis)

    def joined(self, mosaic: tf.Tensor) -> tf.Tensor:
        start, length = -self._spec.scale * self._starts[0], self._spec.scale * self._length
        inside = (*[slice(None)] * self._axis, slice(start, start + length))
        return tf.cond(self.count > 1, lambda: self._blended(mosaic), lambda: mosaic[inside])

    def _blended(self, mosaic: tf.Tensor) -> tf.Tensor:
        """Each window fades in over the one before. Only those seams are worked out in floats."""
        scale = self._spec.scale
        starts, side, trim = scale * self._starts, scale * self.side, self._spec.margin // 2 * scale
        places = tf.range(scale * self._length)
        window = tf.searchsorted(starts[1:] + trim, places, side="right")
        within = places - tf.gather(starts, window)
        step = tf.gather(starts, window) - tf.gather(starts, tf.maximum(window - 1, 0))
        fade, sources = side - step - 2 * trim, window * side + within
        is_seam = (window > 0) & (within - trim < fade)

        over, under = (
            tf.cast(tf.gather(mosaic, each[is_seam], axis=self._axis), tf.float32)
            for each in (sources, sources - side + step)
        )
        inward = (tf.cast(within - trim, tf.float32) + 0.5) / tf.cast(fade, tf.float32)
        weights = tf.square(tf.sin(math.pi / 2 * inward[is_seam]))
        seams = under + tf.reshape(weights, [-1] + [1] * (3 - self._axis)) * (over - under)
        extended = tf.concat([mosaic, tf.cast(tf.round(seams), tf.uint8)], self._axis)
        seam_sources = self.count * side + tf.cumsum(tf.cast(is_seam, tf.int32), exclusive=True)
        return tf.gather(extended, tf.where(is_seam, seam_sources, sources), axis=self._axis)


def _regrouped(values: tf.Tensor, before: list[object], after: list[object]) -> tf.Tensor:
    """Swaps rows of pixels with columns of windows, which turns a mosaic into a list or back."""
    return tf.reshape(tf.transpose(tf.reshape(values, before), (0, 2, 1, 3)), after)


def _grey_kept(pictures: tf.Tensor, enlarged: tf.Tensor) -> tf.Tensor:
    is_grey = tf.reduce_all(pictures[..., 1:] == pictures[..., :2], (1, 2, 3), keepdims=True)

    def with_grey() -> tf.Tensor:
        grey = tf.cast(tf.round(luma(tf.cast(enlarged, tf.float32))), tf.uint8)
        return tf.where(is_grey, grey, enlarged)

    return tf.cond(tf.reduce_any(is_grey), with_grey, lambda: enlarged)


def _divided_up(length: tf.Tensor, step: tf.Tensor | int) -> tf.Tensor:
    return -(-length // step)
