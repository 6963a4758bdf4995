"""Reads the structure of a PNG or JPEG file inside the graph, without decoding its pixels."""

from typing import NamedTuple

import tensorflow as tf

from keras_gln.serve.limits import checked

MAX_PIECES = 4096  # a PNG's chunks, or the segments before a JPEG's pixels

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_START = PNG_SIGNATURE + b"\0\0\0\rIHDR"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
CHUNK_FRAME = 12  # bytes of length, type and checksum
COLOUR_TYPE_AT, ALPHA_TYPES = 25, (4, 6)

JPEG_START = b"\xff\xd8\xff"
MARKER, EXIF_SEGMENT, SCAN_SEGMENT = 0xFF, 0xE1, 0xDA
EXIF_START = b"Exif\0\0"

MAX_TAGS, TAG_BYTES = 256, 12
ORIENTATION_TAG, SHORT = 0x0112, 3


class Png(NamedTuple):
    bare: tf.Tensor  # without its compressed text, which the decoder would inflate a thousandfold
    exif: tf.Tensor
    has_alpha: tf.Tensor


def is_png(file: tf.Tensor) -> tf.Tensor:
    return _holds(file, 0, PNG_START)


def stored_sides(file: tf.Tensor) -> tf.Tensor:
    """The height and width, before any rotation."""
    is_known = is_png(file) | _holds(file, 0, JPEG_START)
    file = checked(file, is_known, "each of image_bytes must be a PNG or JPEG file")
    sides = tf.cond(
        is_png(file),
        lambda: _number(tf.reshape(_bytes(file, len(PNG_START), 8), (2, 4)))[::-1],
        lambda: tf.io.extract_jpeg_shape(file)[:2],
    )
    return checked(sides, tf.reduce_all(sides > 0), "a file's header is cut short or damaged")


def read_png(file: tf.Tensor) -> Png:
    def read_chunk(start: tf.Tensor, chunks: tf.TensorArray, _: tf.Tensor) -> tuple[object, ...]:
        length = _number(_bytes(file, start, 4))
        fits = (length >= 0) & (length <= tf.strings.length(file) - start - CHUNK_FRAME)
        length = checked(length, fits, "a PNG file is cut short or damaged") + CHUNK_FRAME
        chunk = tf.strings.substr(file, start, length)
        return start + length, chunks.write(chunks.size(), chunk), _holds(chunk, 4, b"IEND")

    none = tf.TensorArray(tf.string, 0, dynamic_size=True, element_shape=())
    _, found, has_ended = tf.while_loop(
        lambda start, chunks, has_ended: ~has_ended,
        read_chunk,
        (len(PNG_SIGNATURE), none, False),
        maximum_iterations=MAX_PIECES,
    )
    chunks = checked(found.stack(), has_ended, f"a PNG file may have {MAX_PIECES} chunks")
    kinds = tf.strings.substr(chunks, 4, 4)
    kept = chunks[tf.reduce_any(kinds[:, None] == PIXEL_CHUNKS, 1)]
    exif = tf.concat([chunks[kinds == b"eXIf"], [b""]], 0)[0]
    has_channel = tf.reduce_any(_bytes(file, COLOUR_TYPE_AT, 1) == ALPHA_TYPES)
    return Png(
        PNG_SIGNATURE + tf.strings.reduce_join(kept),
        _piece(exif, 8, -1),
        has_channel | tf.reduce_any(kinds == b"tRNS"),
    )


def jpeg_exif(file: tf.Tensor) -> tf.Tensor:
    """The first picture's own. Thumbnails and appended pictures lie in or after other segments."""

    def segment_at(start: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        head = _bytes(file, start, 4)
        is_segment = (head[0] == MARKER) & (head[1] != MARKER)  # decoders skip stray bytes
        return tf.where(is_segment, head[1], 0), tf.where(is_segment, 2 + _number(head[2:]), 1)

    def is_exif(start: tf.Tensor) -> tf.Tensor:
        return (segment_at(start)[0] == EXIF_SEGMENT) & _holds(file, start + 4, EXIF_START)

    (start,) = tf.while_loop(
        lambda start: (segment_at(start)[0] != SCAN_SEGMENT) & ~is_exif(start),
        lambda start: [start + segment_at(start)[1]],
        [2],
        maximum_iterations=MAX_PIECES,
    )
    return _piece(file, start + 4, tf.where(is_exif(start), segment_at(start)[1] - 4, 0))


def orientation(exif: tf.Tensor) -> tf.Tensor:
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
