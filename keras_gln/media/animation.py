"""Upscales every frame of an animation, or every page of a TIFF file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageSequence

from keras_gln.errors import InputError
from keras_gln.media.files import read_picture
from keras_gln.media.pictures import to_picture
from keras_gln.media.writing import write_frames
from keras_gln.spec import MAX_RESULT_PIXELS

if TYPE_CHECKING:
    from keras_gln.upscaling.upscaler import Upscaler

# The further pictures in a phone's JPEG or HEIC file are previews and depth maps.
ANIMATED_FORMATS = {"AVIF", "GIF", "PNG", "TIFF", "WEBP"}


def is_animation(picture: Image.Image) -> bool:
    return picture.format in ANIMATED_FORMATS and getattr(picture, "is_animated", False)


def upscale_animation(source: Path, target: Path, upscaler: "Upscaler") -> None:
    upscale_frame = lambda frame: next(upscaler.clip([frame]))

    def upscale(animation: Any) -> tuple[list[Image.Image], dict[str, Any]]:
        pixels = animation.n_frames * animation.width * animation.height
        if pixels * upscaler.scale**2 > MAX_RESULT_PIXELS:
            limit = MAX_RESULT_PIXELS / upscaler.scale**2 / 1e6
            raise InputError(f"its frames hold more than {limit:g} megapixels in all")
        frames, durations = [], []
        for frame in ImageSequence.Iterator(animation):
            result = upscale_frame(upscaler.read(frame))
            frames.append(to_picture(result.values))
            durations.append(frame.info.get("duration", 1000))
        animation.seek(0)
        info = result.source.info | {"duration": durations}
        # A GIF plays once by having no count, where other formats count the one play.
        if "loop" in animation.info or target.suffix.lower() != ".gif":
            info["loop"] = animation.info.get("loop", 1)
        return frames, info

    frames, info = read_picture(source, upscale)
    write_frames(frames, target, info)
