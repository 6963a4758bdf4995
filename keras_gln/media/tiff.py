"""TIFF files: which of their pictures are pages, and the depths that Pillow gets wrong or lacks."""

import struct
from collections.abc import Iterable, Mapping
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile, ImageSequence, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from keras_gln.errors import InputError

TIFF_PREFIXES = tuple(TiffImagePlugin.PREFIXES)
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2
PREMULTIPLIED_ALPHA, ALPHA = 1, 2
UNSIGNED = 1
PREVIEW_OR_MASK = 0b101
MAX_BYTES = 2**32 - 2**24  # offsets have 32 bits, and the tags need room too


class AnyTiff(TiffImagePlugin.TiffImageFile):
    """Opens at its first page, at any size and any depth. `deep_samples` decodes the deep ones.

    Attributes:
        pages: The frames that are not previews or masks.
    """

    def _open(self) -> None:
        super()._open()
        self.pages = [self.tell() for frame in ImageSequence.Iterator(self) if _is_page(frame)]
        self.seek(self.pages[0] if self.pages else 0)
        if not self.pages and Tag.SubIFDs in self.tag_v2:
            raise InputError("only its preview can be read; export a camera's raw file first")

    def _setup(self) -> None:
        try:
            super()._setup()
        except SyntaxError:
            if Tag.BitsPerSample not in self.tag_v2:
                raise
            self._mode = "I;16" if is_deep(self) else "L"
            self.tile, self.use_load_libtiff = [ImageFile._Tile("unknown", None, 0, None)], False
            self.info["icc_profile"] = self.tag_v2.get(Tag.InterColorProfile)

    def load_prepare(self) -> None:
        if self.tile and self.tile[0].codec_name == "unknown":
            raise InputError("its kind of pixel is not supported; save it with 8 or 16 whole bits")
        if self._im is None:  # Pillow would check its own limit first
            self.im = Image.core.new(self.mode, self._tile_size)
        super().load_prepare()


def is_deep(page: Any) -> bool:
    """Whether it holds grey or RGB levels of 9 to 16 bits."""
    tags = page.tag_v2
    return (
        8 < tags.get(Tag.BitsPerSample, (1,))[0] <= 16
        and tags.get(Tag.SampleFormat, (UNSIGNED,))[0] == UNSIGNED
        and tags.get(Tag.PhotometricInterpretation, BLACK_IS_ZERO) <= RGB
    )


def deep_samples(page: Any) -> tuple[np.ndarray, int]:
    """Levels that rise from black, with any alpha last and not multiplied in; and their peak."""
    tags = page.tag_v2
    samples = np.atleast_3d(_decode(page) if page.tile else np.array(page))
    peak = 2 ** tags[Tag.BitsPerSample][0] - 1
    photometric, extra = tags.get(Tag.PhotometricInterpretation), tags.get(Tag.ExtraSamples, (0,))
    colours = 3 if photometric == RGB else 1
    samples = samples[..., : colours + (extra[0] in (PREMULTIPLIED_ALPHA, ALPHA))]
    colour, alpha = samples[..., :colours], samples[..., colours:]
    if extra[0] == PREMULTIPLIED_ALPHA:
        colour[...] = np.rint(colour * (np.float32(peak) / alpha.clip(1))).clip(0, peak)
    if photometric == WHITE_IS_ZERO:
        colour[...] = peak - colour
    return samples, peak


def save_tiff(pages: Iterable[tuple[np.ndarray, Mapping[str, Any]]], file: IO[bytes]) -> None:
    """Pillow lacks 16-bit colour and tifffile lacks EXIF, so Pillow packs only the tags."""
    file.write(b"II*\0")
    link = file.tell()  # where the next page's offset goes
    file.write(bytes(4))
    for levels, info in pages:
        start = file.tell()
        if start + levels.nbytes > MAX_BYTES:
            raise InputError("a TIFF file cannot hold more than 4 GB; use PNG")
        tags = _tags(levels, info)
        file.writelines([tags.tobytes(start), np.ascontiguousarray(levels).data])
        file.write(bytes(levels.nbytes % 2))
        end = file.tell()
        file.seek(link)
        file.write(struct.pack("<I", start))
        file.seek(end)
        link = start + 2 + 12 * len(tags)


def _is_page(frame: Any) -> bool:
    tags = frame.tag_v2
    return not tags.get(Tag.NewSubfileType, 0) & PREVIEW_OR_MASK and tags.get(Tag.SubfileType) != 2


def _decode(page: Any) -> np.ndarray:
    import tifffile

    page.fp.seek(0)
    with tifffile.TiffFile(page.fp) as file:
        file.filehandle.seek(page.tag_v2.offset)
        stored = tifffile.TiffPage(file, page.tell())
        return np.moveaxis(stored.asarray(), 0, -1 if stored.axes[0] == "S" else 0)


def _tags(levels: np.ndarray, info: Mapping[str, Any]) -> TiffImagePlugin.ImageFileDirectory_v2:
    height, width, channels = levels.shape
    tags, exif = TiffImagePlugin.ImageFileDirectory_v2(), Image.Exif()
    exif.load(info.get("exif", b""))
    for tag, value in exif.items():
        tags[tag] = exif.get_ifd(tag) if tag in (Tag.ExifOffset, Tag.GPSInfo) else value
    tags.update(
        {
            Tag.ImageWidth: width,
            Tag.ImageLength: height,
            Tag.BitsPerSample: (8 * levels.itemsize,) * channels,
            Tag.Compression: 1,
            Tag.PhotometricInterpretation: RGB if channels > 2 else BLACK_IS_ZERO,
            Tag.StripOffsets: 0,  # from the end of the tags
            Tag.SamplesPerPixel: channels,
            Tag.RowsPerStrip: height,
            Tag.StripByteCounts: levels.nbytes,
        }
    )
    if channels % 2 == 0:
        tags[Tag.ExtraSamples] = ALPHA
    if "icc_profile" in info:
        tags[Tag.InterColorProfile] = info["icc_profile"]
    return tags
