"""From a caller's PNG or JPEG to upright RGBA pixels, and back to a PNG, inside the graph."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from keras_gln.media.opening import DAMAGED
from keras_gln.media.pixels import quantise
from keras_gln.serve.contract import (
    BASE64_START,
    CHUNK_FRAME,
    IS_BASE64,
    JPEG_START,
    MAX_CHUNKS,
    NOT_PNG_OR_JPEG,
    PNG_SIGNATURE,
    TOO_MANY_CHUNKS,
)
from keras_gln.serve.graphs.checks import checked

PNG_START = PNG_SIGNATURE + b"\0\0\0\rIHDR"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
COLOUR_TYPE_AT, ALPHA_TYPES = 25, (4, 6)

MARKER, EXIF_SEGMENT, SCAN_SEGMENT = 0xFF, 0xE1, 0xDA
EXIF_START, JPEG_END = b"Exif\0\0", b"\xff\xd9"

MAX_TAGS, TAG_BYTES = 256, 12
ORIENTATION_TAG, SHORT = 0x0112, 3

OPAQUE = 255
AROUND = [[down, across] for down in (0, -1, 1) for across in (0, -1, 1)]
NOWHERE = -(2**24)  # further off than any pixel


class Png(NamedTuple):
    bare: tf.Tensor  # without its compressed text, which the decoder would inflate a thousandfold
    exif: tf.Tensor
    has_alpha: tf.Tensor


def stored_sides(file: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
    """The height and width, before any rotation. `place` begins the message about a bad file."""
    is_text = tf.strings.regex_full_match(_piece(file, 0, 16), f"(?s){BASE64_START}.*")
    file = checked(file, ~is_text, place + IS_BASE64)
    file = checked(file, _is_png(file) | _holds(file, 0, JPEG_START), place + NOT_PNG_OR_JPEG)

    def of_jpeg() -> tf.Tensor:
        has_header = _segment_at(file, _find_segment(file))[0] == SCAN_SEGMENT
        return tf.io.extract_jpeg_shape(checked(file, has_header, place + DAMAGED))[:2]

    sides = tf.cond(
        _is_png(file),
        lambda: _number(tf.reshape(_bytes(file, len(PNG_START), 8), (2, 4)))[::-1],
        of_jpeg,
    )
    return checked(sides, tf.reduce_all(sides > 0), place + DAMAGED)


def decode(file: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
    def from_png() -> tuple[tf.Tensor, tf.Tensor]:
        png = _read_png(file, place)
        # Asked for alpha that a file lacks, the decoder fills in 1 if the file's pixels have 1 bit.
        pixels = tf.cond(
            png.has_alpha,
            lambda: _without_hidden_colours(tf.io.decode_png(png.bare, 4)),
            lambda: _opaque(tf.io.decode_png(png.bare, 3)),
        )
        return pixels, png.exif

    def from_jpeg() -> tuple[tf.Tensor, tf.Tensor]:
        scans = _piece(file, _find_segment(file), -1)
        parts = tf.raw_ops.StringSplitV2(input=[scans], sep=JPEG_END, maxsplit=1).values
        whole = checked(file, tf.size(parts) == 2, place + DAMAGED)
        # TensorFlow's default transform is faster, and several levels away from other decoders.
        return _opaque(tf.io.decode_jpeg(whole, 3, dct_method="INTEGER_ACCURATE")), _jpeg_exif(file)

    pixels, exif = tf.cond(_is_png(file), from_png, from_jpeg)
    return _upright(pixels, _orientation(exif))


def encode(enlarged: tf.Tensor, alpha: tf.Tensor) -> tf.Tensor:
    """A PNG of these RGB pixels, with the input's `alpha` if any of it is transparent."""

    def with_alpha() -> tf.Tensor:
        resized = tf.image.resize(alpha, tf.shape(enlarged)[:2], "bicubic", antialias=True)
        levels = quantise(resized / OPAQUE, ops=keras.ops)
        return tf.concat([enlarged, tf.cast(levels, tf.uint8)], -1)

    pixels = tf.cond(tf.reduce_all(alpha == OPAQUE), lambda: enlarged, with_alpha)
    return tf.io.encode_png(pixels, compression=1)


def _opaque(colour: tf.Tensor) -> tf.Tensor:
    return tf.concat([colour, tf.ones_like(colour[..., :1]) * OPAQUE], -1)


def _without_hidden_colours(pixels: tf.Tensor) -> tf.Tensor:
    """Gives transparent pixels the nearest visible colour. Their own would show as a fringe.

    It is found by jump flooding: each pixel asks others, ever closer by, for their nearest.
    """
    sides, is_visible = tf.shape(pixels)[:2], pixels[..., 3:] > 0
    places = tf.stack(tf.meshgrid(tf.range(sides[0]), tf.range(sides[1]), indexing="ij"), -1)

    def flood(jump: tf.Tensor, nearest: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        asked = tf.minimum(tf.maximum(places[:, :, None] + jump * AROUND, 0), sides - 1)
        offered = tf.gather_nd(nearest, asked)
        distances = tf.reduce_sum(tf.square(tf.cast(offered - places[:, :, None], tf.float32)), -1)
        best = tf.gather(offered, tf.argmin(distances, -1), batch_dims=2)
        return tf.where(jump > 1, (jump + 1) // 2, 0), best

    _, nearest = tf.while_loop(
        lambda jump, _: jump > 0,
        flood,
        (
            tf.where(tf.reduce_all(is_visible), 0, tf.reduce_max(sides) // 2),
            tf.where(is_visible, places, NOWHERE),
        ),
        parallel_iterations=1,
    )
    colour = tf.gather_nd(pixels[..., :3] * tf.cast(is_visible, tf.uint8), tf.maximum(nearest, 0))
    return tf.concat([colour, pixels[..., 3:]], -1)


def _upright(pixels: tf.Tensor, turn: tf.Tensor) -> tf.Tensor:
    def among(*turns: int) -> tf.Tensor:
        return tf.reduce_any(turn == turns)

    pixels = tf.transpose(pixels, tf.where(among(5, 6, 7, 8), (1, 0, 2), (0, 1, 2)))
    return tf.reverse(pixels, tf.range(2)[tf.stack([among(3, 4, 7, 8), among(2, 3, 6, 7)])])


def _is_png(file: tf.Tensor) -> tf.Tensor:
    return _holds(file, 0, PNG_START)


def _read_png(file: tf.Tensor, place: tf.Tensor) -> Png:
    def read_chunk(start: tf.Tensor, chunks: tf.TensorArray, _: tf.Tensor) -> tuple[object, ...]:
        length = _number(_bytes(file, start, 4))
        fits = (length >= 0) & (length <= tf.strings.length(file) - start - CHUNK_FRAME)
        length = checked(length, fits, place + DAMAGED) + CHUNK_FRAME
        chunk = tf.strings.substr(file, start, length)
        return start + length, chunks.write(chunks.size(), chunk), _holds(chunk, 4, b"IEND")

    none = tf.TensorArray(tf.string, 0, dynamic_size=True, element_shape=())
    _, found, has_ended = tf.while_loop(
        lambda start, chunks, has_ended: ~has_ended,
        read_chunk,
        (len(PNG_SIGNATURE), none, False),
        maximum_iterations=MAX_CHUNKS,
    )
    chunks = checked(found.stack(), has_ended, place + TOO_MANY_CHUNKS)
    kinds = tf.strings.substr(chunks, 4, 4)
    kept = chunks[tf.reduce_any(kinds[:, None] == PIXEL_CHUNKS, 1)]
    exif = tf.concat([chunks[kinds == b"eXIf"], [b""]], 0)[0]
    has_channel = tf.reduce_any(_bytes(file, COLOUR_TYPE_AT, 1) == ALPHA_TYPES)
    return Png(
        PNG_SIGNATURE + tf.strings.reduce_join(kept),
        _piece(exif, 8, -1),
        has_channel | tf.reduce_any(kinds == b"tRNS"),
    )


def _jpeg_exif(file: tf.Tensor) -> tf.Tensor:
    """The first picture's own. Thumbnails and appended pictures lie in or after other segments."""

    def is_exif(start: tf.Tensor) -> tf.Tensor:
        return (_segment_at(file, start)[0] == EXIF_SEGMENT) & _holds(file, start + 4, EXIF_START)

    start = _find_segment(file, is_exif)
    return _piece(file, start + 4, tf.where(is_exif(start), _segment_at(file, start)[1] - 4, 0))


def _find_segment(
    file: tf.Tensor, is_wanted: Callable[[tf.Tensor], tf.Tensor] = lambda start: tf.constant(False)
) -> tf.Tensor:
    """Where the first that is wanted starts in a JPEG, or else the first scan."""
    (start,) = tf.while_loop(
        lambda start: (_segment_at(file, start)[0] != SCAN_SEGMENT) & ~is_wanted(start),
        lambda start: [start + _segment_at(file, start)[1]],
        [2],
        maximum_iterations=MAX_CHUNKS,
    )
    return start


def _segment_at(file: tf.Tensor, start: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Its kind and its length."""
    head = _bytes(file, start, 4)
    is_segment = (head[0] == MARKER) & (head[1] != MARKER)  # decoders skip stray bytes
    return tf.where(is_segment, head[1], 0), tf.where(is_segment, 2 + _number(head[2:]), 1)


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    """From 1 to 8, or 0 if there is none. Only the first directory is about the picture itself."""
    tiff = _piece(exif, tf.where(_holds(exif, 0, EXIF_START), len(EXIF_START), 0), -1)

    def number(digits: tf.Tensor) -> tf.Tensor:
        return _number(tf.where(_holds(tiff, 0, b"II"), digits[..., ::-1], digits))

    directory = _bytes(tiff, number(_bytes(tiff, 4, 4)), 2 + MAX_TAGS * TAG_BYTES)
    tags = tf.reshape(directory[2:], (MAX_TAGS, TAG_BYTES))[: number(directory[:2])]
    values = tf.where(number(tags[:, 2:4]) == SHORT, number(tags[:, 8:10]), number(tags[:, 8:]))
    return tf.concat([values[number(tags[:, :2]) == ORIENTATION_TAG], [0]], 0)[0]


def _piece(file: tf.Tensor, start: tf.Tensor | int, length: tf.Tensor | int) -> tf.Tensor:
    """Short or empty past the file's end. A `length` of -1 takes the rest."""
    return tf.strings.substr(
        file, tf.maximum(0, tf.minimum(start, tf.strings.length(file))), length
    )


def _holds(file: tf.Tensor, start: tf.Tensor | int, text: bytes) -> tf.Tensor:
    return _piece(file, start, len(text)) == text


def _bytes(file: tf.Tensor, start: tf.Tensor | int, count: int) -> tf.Tensor:
    """As integers, with zeros past the file's end."""
    padded = tf.io.decode_raw(_piece(file, start, count), tf.uint8, fixed_length=count)
    return tf.cast(padded, tf.int32)


def _number(digits: tf.Tensor) -> tf.Tensor:
    """Along the last axis, with the most significant byte first."""
    return tf.reduce_sum(digits * [256**place for place in range(digits.shape[-1])][::-1], -1)
