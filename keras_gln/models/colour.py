"""The colour global-local network, in three sizes. It takes RGB of any height and width.

The local stream is a U of residual blocks that works at a quarter of the result's resolution and
below. The global stream is attention, at the coarsest level. Both scales have the same weights'
shapes, since at x8 each input pixel is first repeated.

Nothing here reads a picture's size from its tensor. So a converted graph can be resized, and still
runs wholly in LiteRT's fast kernels.
"""

from typing import Any, NamedTuple

import keras
from keras import KerasTensor, layers, ops

from keras_gln.models.registry import register
from keras_gln.models.specs import with_spec
from keras_gln.spec import Spec

GRID_SCALE = 4  # from the local stream's finest level to the result
HEAD_WIDTH = 32
EDGE_GAIN = 16
FAINT_EDGES = 0.002  # where edges are this faint, half of the detail is added

# In pixels of that finest level. Attention's cost grows with the square of a window's area.
HEAD_WINDOW, PHOTO_WINDOW, MARGIN = 128, 256, 8


class Level(NamedTuple):
    channels: int
    blocks_down: int
    blocks_up: int


class Layout(NamedTuple):
    levels: tuple[Level, ...]
    global_blocks: int = 0
    fine_channels: int = 0  # of one more block, at half of the result's resolution


LARGE = Layout((Level(64, 4, 6), Level(128, 3, 4), Level(192, 2, 3)), 4, fine_channels=32)
FACE = Layout((Level(32, 2, 3), Level(48, 2, 2), Level(96, 1, 2)), 1)
PHOTO = Layout((Level(32, 1, 2), Level(48, 1, 1), Level(64, 1, 1)))


@register("large")
def large(scale: int) -> keras.Model:
    return colour_network(LARGE, scale, "large")


@register("face")
def face(scale: int) -> keras.Model:
    return colour_network(FACE, scale, "face")


@register("photo", camera="scene", fine_tuning_slowdown=10)
def photo(scale: int) -> keras.Model:
    """With no global stream, it can be tiled."""
    return colour_network(PHOTO, scale, "photo")


def colour_network(layout: Layout, scale: int, name: str) -> keras.Model:
    """Bilinear enlargement, plus learned detail."""
    low_res = keras.Input((None, None, 3), name="small")
    zoom = scale // GRID_SCALE
    grid = _repeated(low_res, zoom)
    edges = grid - _local_mean(grid, 3)

    views = ops.concatenate([2 * grid - 1, EDGE_GAIN * edges], axis=-1)
    features = _local_stream(_convolution(layout.levels[0].channels, "stem")(views), layout, 0)
    block = GRID_SCALE
    if layout.fine_channels:
        features = _convolution(4 * layout.fine_channels, "fine_enlarge")(features)
        features, block = _residual_block(ops.depth_to_space(features, 2), "fine"), block // 2
    detail = _convolution(3 * block**2, "detail", gain=0.03)(features)

    # Without edges there is no detail, so a flat picture stays flat whatever the weights are.
    activity = _local_mean(ops.mean(ops.abs(edges), axis=-1, keepdims=True), 7)
    gate = _repeated(activity / (activity + FAINT_EDGES), GRID_SCALE // block)
    result = _bilinear(low_res, scale) + ops.depth_to_space(detail * gate, block)

    is_global = layout.global_blocks > 0
    spec = Spec(
        scale,
        channels=3,
        window=(HEAD_WINDOW if is_global else PHOTO_WINDOW) // zoom,
        margin=MARGIN // zoom,
        multiple=2 ** (len(layout.levels) - 1) // zoom,
        heads_only=is_global,
    )
    return with_spec(keras.Model(low_res, result, name=f"{name}_x{scale}"), spec)


def _local_stream(features: KerasTensor, layout: Layout, depth: int) -> KerasTensor:
    level, name = layout.levels[depth], f"level{depth}"
    for number in range(level.blocks_down):
        features = _residual_block(features, f"{name}_down{number}")
    if depth + 1 < len(layout.levels):
        reduce = _convolution(layout.levels[depth + 1].channels, f"{name}_reduce", size=2, stride=2)
        coarse = _local_stream(reduce(features), layout, depth + 1)
        context = _pointwise(4 * level.channels, f"{name}_enlarge", gain=0.4)(coarse)
        features = features + ops.depth_to_space(context, 2)
    else:
        for number in range(layout.global_blocks):
            features = _global_block(features, f"global{number}")
    for number in range(level.blocks_up):
        features = _residual_block(features, f"{name}_up{number}")
    return features


def _residual_block(features: KerasTensor, name: str) -> KerasTensor:
    channels = features.shape[-1]
    hidden = _convolution(channels, f"{name}_in", gain=1.4, activation="relu")(features)
    return layers.Add()([features, _convolution(channels, f"{name}_out", gain=0.25)(hidden)])


def _global_block(features: KerasTensor, name: str) -> KerasTensor:
    channels = features.shape[-1]
    projected = _pointwise(3 * channels, f"{name}_qkv", gain=0.7)(_unit_rms(features))
    features = features + _pointwise(channels, f"{name}_merge", gain=0.4)(_attention(projected))
    hidden = _pointwise(2 * channels, f"{name}_in", gain=1.4, activation="relu")(
        _unit_rms(features)
    )
    return features + _pointwise(channels, f"{name}_out", gain=0.4)(hidden)


def _attention(projected: KerasTensor) -> KerasTensor:
    """Each position looks at all the others. Only what is looked at is laid out in one row."""
    starts = range(0, projected.shape[-1], HEAD_WIDTH)
    parts = [projected[:, :, :, start : start + HEAD_WIDTH] for start in starts]
    heads = len(parts) // 3
    seen = []
    for head in range(heads):
        queries, *others = parts[head::heads]
        keys, values = (layers.Reshape((1, -1, HEAD_WIDTH))(each) for each in others)
        scores = ops.matmul(queries * HEAD_WIDTH**-0.5, ops.transpose(keys, (0, 1, 3, 2)))
        seen.append(ops.matmul(ops.softmax(scores), values))
    return ops.concatenate(seen, axis=-1)


def _unit_rms(features: KerasTensor) -> KerasTensor:
    return features * ops.rsqrt(ops.mean(features * features, axis=-1, keepdims=True) + 1e-3)


def _local_mean(picture: KerasTensor, side: int) -> KerasTensor:
    return ops.average_pool(picture, side, strides=1, padding="same")


def _bilinear(picture: KerasTensor, scale: int) -> KerasTensor:
    """Each pixel's block is worked out in its channels, since a resize would read the size."""

    def spread(before: KerasTensor, centre: KerasTensor, after: KerasTensor) -> KerasTensor:
        backward, forward = centre - before, after - centre
        offsets = ((step + 0.5) / scale - 0.5 for step in range(scale))
        steps = [centre + offset * (backward if offset < 0 else forward) for offset in offsets]
        return ops.concatenate(steps, axis=-1)

    padded = ops.pad(picture, ((0, 0), (1, 1), (1, 1), (0, 0)), "symmetric")
    rows = spread(padded[:, :, :-2], padded[:, :, 1:-1], padded[:, :, 2:])
    return ops.depth_to_space(spread(rows[:, :-2], rows[:, 1:-1], rows[:, 2:]), scale)


def _repeated(picture: KerasTensor, times: int) -> KerasTensor:
    if times == 1:
        return picture
    return ops.depth_to_space(ops.concatenate([picture] * times**2, axis=-1), times)


def _convolution(
    channels: int,
    name: str,
    size: int = 3,
    stride: int = 1,
    gain: float = 1.0,
    activation: str | None = None,
) -> layers.Conv2D:
    """Branches that are added get a low `gain`, so a deep stack trains without normalisation."""
    start = keras.initializers.VarianceScaling(gain**2, distribution="untruncated_normal")
    return layers.Conv2D(
        channels, size, stride, "same", activation=activation, kernel_initializer=start, name=name
    )


def _pointwise(channels: int, name: str, **options: Any) -> layers.Conv2D:
    """In place of `Dense`, which would read the picture's size to flatten it."""
    return _convolution(channels, name, size=1, **options)
