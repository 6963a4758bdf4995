"""What a served network takes and gives, whether it is an export's graph or a preset."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np
from PIL import Image

from keras_gln.errors import InputError
from keras_gln.media.opening import any_size, open_picture
from keras_gln.media.source import Source
from keras_gln.runtime.grpc import SPEC_SIGNATURE
from keras_gln.runtime.wire import CLASSES
from keras_gln.serve.admission import Call, Tensors
from keras_gln.spec import Spec

MAX_BATCH = 256
MAX_CALL_PIXELS = 4096**2  # of the results, which is what memory follows
MAX_CALL_BYTES = 64 * 2**20  # of files
MAX_CHUNKS = 4096  # of a PNG, or segments before a JPEG's pixels

PNG_SIGNATURE, JPEG_START = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
CHUNK_FRAME = 12  # bytes of length, type and checksum
# As a data URL, or as PNG, JPEG, WebP, GIF, TIFF and HEIF begin once they are encoded.
BASE64_START = r'\s*"?(data:image/|iVBORw0KGg|[/_]9j[/_]|UklGR|R0lGOD|SUkqA|TU0AK|AAAA..Z0eXB)'

BYTES_RULE = f"a call's files may have {MAX_CALL_BYTES} bytes in all, not"
IS_BASE64 = "it is base64 text; send the bytes that it stands for"
NOT_PNG_OR_JPEG = "it must be a PNG or JPEG file"
TOO_MANY_CHUNKS = f"a PNG file may have {MAX_CHUNKS} chunks"

Shape = Sequence[int | None]  # None stands for any length
Declared = Mapping[str, tuple[str, Shape]]  # each alias's type and shape


class Servable(Protocol):
    """One version of a served model.

    Attributes:
        signatures: A `SignatureDef` for each name.
        options: The inputs that may be left out, and whose types it checks itself.
    """

    signatures: dict[str, Any]
    options: Sequence[str]

    def predict(self, signature: str, inputs: Tensors, call: Call) -> Tensors: ...


def signature_def(inputs: Declared, outputs: Declared) -> Any:
    def described(tensors: Declared) -> dict[str, Any]:
        return {
            alias: {"dtype": dtype, "tensor_shape": {"dim": [{"size": n or -1} for n in shape]}}
            for alias, (dtype, shape) in tensors.items()
        }

    return CLASSES["SignatureDef"](
        inputs=described(inputs),
        outputs=described(outputs),
        method_name="tensorflow/serving/predict",
    )


def network_signatures(spec: Spec) -> dict[str, Any]:
    """Those that an export of a network with this spec has."""
    images = {"images": ("DT_UINT8", images_shape(spec))}
    strings = "DT_STRING", [None]
    return {
        "serving_default": signature_def(
            images, {"upscaled": ("DT_UINT8", images_shape(spec, spec.scale))}
        ),
        "raw": signature_def(images, {"upscaled_bytes": strings}),
        "encoded": signature_def({"image_bytes": strings}, {"upscaled_bytes": strings}),
        SPEC_SIGNATURE: signature_def({}, {spec_text(spec): ("DT_STRING", [1])}),
    }


def spec_text(spec: Spec) -> str:
    return json.dumps(asdict(spec))


def images_shape(spec: Spec, scale: int = 1) -> Shape:
    side = scale * spec.window if spec.fixed else None
    return None, side, side, 3


def shape_rule(alias: str, shape: Shape) -> str:
    sides = [
        str(size or name) for size, name in zip(shape[1:], ("height", "width", ""), strict=False)
    ]
    return f"{alias} must have the shape ({', '.join([f'1 to {MAX_BATCH}', *sides])}), not"


def sides_rule(spec: Spec) -> str:
    if spec.fixed:
        return f"each picture must be {spec.window}x{spec.window}, not"
    return f"a call's pictures may have {MAX_CALL_PIXELS // spec.scale**2} pixels in all, not"


def result_pixels(inputs: Tensors, spec: Spec) -> list[int]:
    """Of each picture in a call. It checks what `graphs.checks` does, and decodes nothing."""
    if "images" in inputs:
        images = _checked_batch("images", inputs["images"], images_shape(spec))
        sides = [images.shape[1:3]] * len(images)
    else:
        files, sides = checked_files(inputs["image_bytes"]), []
        for number, file in enumerate(files):
            with naming_file(number, len(files)):
                sides.append(_open_png_or_jpeg(file).size)
    # Padding counts, since it can be most of a thin picture.
    padded = [(a + -a % spec.multiple) * (b + -b % spec.multiple) for a, b in sides]
    if spec.fixed and (odd := set(sides) - {(spec.window, spec.window)}):
        raise InputError("{} {}x{}".format(sides_rule(spec), *odd.pop()))
    if sum(padded) * spec.scale**2 > MAX_CALL_PIXELS:
        raise InputError(f"{sides_rule(spec)} {sum(padded)}")
    return [pixels * spec.scale**2 for pixels in padded]


def checked_files(files: np.ndarray) -> list[bytes]:
    total = sum(map(len, _checked_batch("image_bytes", files, [None])))
    if total > MAX_CALL_BYTES:
        raise InputError(f"{BYTES_RULE} {total}")
    return list(files)


def open_file(file: bytes) -> Image.Image:
    """Reads only its header."""
    if re.match(BASE64_START.encode(), file):
        raise InputError(IS_BASE64)
    return open_picture(io.BytesIO(file))


def decoded(files: Sequence[bytes]) -> Iterator[Source]:
    """For files whose sizes have been checked."""
    for number, file in enumerate(files):
        with naming_file(number, len(files)):
            source = Source.of(file, any_size)
        yield source


@contextmanager
def naming_file(number: int, count: int) -> Iterator[None]:
    """Gives a fault in the block its place in the batch."""
    try:
        yield
    except InputError as error:
        place = f"image_bytes[{number}], file {number + 1} of {count}" if count > 1 else "the file"
        raise type(error)(f"{place}: {error}") from error


def strings(values: Sequence[bytes]) -> np.ndarray:
    return np.array(values, object)


def _checked_batch(alias: str, batch: np.ndarray, shape: Shape) -> np.ndarray:
    sizes = zip(batch.shape, shape, strict=False)
    fits = batch.ndim == len(shape) and all(size == (wanted or size) for size, wanted in sizes)
    if not (fits and batch.size and len(batch) <= MAX_BATCH):
        raise InputError(f"{shape_rule(alias, shape)} {batch.shape}")
    return batch


def _open_png_or_jpeg(file: bytes) -> Image.Image:
    if not file.startswith((PNG_SIGNATURE, JPEG_START)):
        raise InputError(IS_BASE64 if re.match(BASE64_START.encode(), file) else NOT_PNG_OR_JPEG)
    if file.startswith(PNG_SIGNATURE) and _has_too_many_chunks(file):
        raise InputError(TOO_MANY_CHUNKS)
    return open_file(file)


def _has_too_many_chunks(png: bytes) -> bool:
    start = len(PNG_SIGNATURE)
    for _ in range(MAX_CHUNKS):
        if png[start + 4 : start + 8] in (b"IEND", b""):
            return False
        start += CHUNK_FRAME + int.from_bytes(png[start : start + 4])
    return True
