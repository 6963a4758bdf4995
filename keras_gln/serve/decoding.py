"""Decodes a caller's PNG or JPEG inside the graph, checking its size before any memory is spent."""

import tensorflow as tf

MAX_FILE_BYTES = 256 * 1024
MAX_CHUNKS = 200

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_START = PNG_SIGNATURE + b"\0\0\0\rIHDR"
CRITICAL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
CHUNK_FRAME = 12  # bytes of length, type and checksum
JPEG_START = b"\xff\xd8\xff"
# An EXIF orientation entry up to its value, in each byte order.
ORIENTATION_ENTRIES = (b"\x01\x12\0\x03\0\0\0\x01\0", b"\x12\x01\x03\0\x01\0\0\0")


def checked(value: tf.Tensor, condition: tf.Tensor, *message: object) -> tf.Tensor:
    """`value`, once `condition` holds. Otherwise the call fails with INVALID_ARGUMENT."""
    with tf.control_dependencies(
        [tf.raw_ops.Assert(condition=condition, data=message, summarize=8)]
    ):
        return tf.identity(value)


def decode(file: tf.Tensor, size: int) -> tf.Tensor:
    """The upright uint8 RGB pixels of a file that holds a picture of `size` by `size`."""
    is_png, is_jpeg = (
        tf.strings.substr(file, 0, len(start)) == start for start in (PNG_START, JPEG_START)
    )
    file = checked(file, is_png | is_jpeg, "each of image_bytes must be a PNG or JPEG file")
    length = tf.strings.length(file)
    file = checked(
        file, length <= MAX_FILE_BYTES, f"a file may have {MAX_FILE_BYTES} bytes, not", length
    )
    sides = tf.cond(is_png, lambda: _png_sides(file), lambda: tf.io.extract_jpeg_shape(file)[:2])
    file = checked(
        file, tf.reduce_all(sides == size), f"each picture must be {size}x{size}, not", sides
    )
    pixels = tf.cond(
        is_png,
        lambda: tf.io.decode_png(_critical_chunks(file), 3),
        # TensorFlow's default transform is faster, and several levels away from other decoders.
        lambda: tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE"),
    )
    return _upright(tf.reshape(pixels, (size, size, 3)), _orientation(file))


def _integers(file: tf.Tensor, start: tf.Tensor | int, count: int) -> tf.Tensor:
    piece = tf.strings.substr(file, start, 4 * count)
    return tf.io.decode_raw(piece, tf.int32, little_endian=False, fixed_length=4 * count)


def _png_sides(file: tf.Tensor) -> tf.Tensor:
    return _integers(file, len(PNG_START), 2)[::-1]


def _critical_chunks(png: tf.Tensor) -> tf.Tensor:
    """The file without its compressed text, which the decoder would inflate a thousandfold."""

    def copy_chunk(start: tf.Tensor, kept: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        length = _integers(png, start, 1)[0] + CHUNK_FRAME
        length = checked(
            length,
            (length >= CHUNK_FRAME) & (start + length <= tf.strings.length(png)),
            "a PNG file is cut short or damaged",
        )
        kind = tf.strings.substr(png, start + 4, 4)
        is_critical = tf.reduce_any(kind == CRITICAL_CHUNKS)
        chunk = tf.strings.substr(png, start, tf.where(is_critical, length, 0))
        return start + length, kept + chunk, kind

    _, kept, _ = tf.while_loop(
        lambda start, kept, kind: tf.logical_not(kind == b"IEND"),
        copy_chunk,
        (len(PNG_SIGNATURE), PNG_SIGNATURE, b""),
        maximum_iterations=MAX_CHUNKS,
    )
    return kept


def _orientation(file: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation from 1 to 8, or 0 if there is none."""
    found = []
    for entry in ORIENTATION_ENTRIES:
        # With a zeroed entry at the end, there is always something to find.
        parts = tf.raw_ops.StringSplitV2(input=[file + entry + b"\0"], sep=entry, maxsplit=1).values
        found.append(tf.io.decode_raw(parts[1], tf.uint8, fixed_length=1)[0])
    return tf.reduce_max(tf.cast(found, tf.int32))


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def among(*orientations: int) -> tf.Tensor:
        return tf.reduce_any(orientation == orientations)

    pixels = tf.where(among(5, 6, 7, 8), tf.transpose(pixels, (1, 0, 2)), pixels)
    pixels = tf.where(among(2, 3, 6, 7), tf.reverse(pixels, [1]), pixels)
    return tf.where(among(3, 4, 7, 8), tf.reverse(pixels, [0]), pixels)
