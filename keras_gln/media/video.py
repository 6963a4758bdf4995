"""Upscales a video frame by frame, and copies its sound."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_gln.errors import InputError
from keras_gln.extras import import_extra
from keras_gln.media.files import naming, whole_file
from keras_gln.media.source import Source
from keras_gln.media.writing import SOFTWARE
from keras_gln.upscaling.result import Result

if TYPE_CHECKING:
    from keras_gln.upscaling.upscaler import Upscaler

MAX_SIDE = 16_384  # H.264's
ENCODER_OPTIONS = {"crf": "16", "preset": "veryfast"}
COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
BT601 = 6


def upscale_video(
    source: Path, target: Path, upscaler: "Upscaler", on_progress: Callable[[float], object]
) -> None:
    with naming(source):
        av = import_extra("av", "video")
        with (
            source.open("rb") as file,  # by name, FFmpeg would read "a:b.mp4" as an address
            av.open(file, options={"protocol_whitelist": "none"}) as given,
            whole_file(target) as partial,
            av.open(str(partial.absolute()), "w") as output,
        ):
            _transcode(given, output, upscaler, on_progress)


def is_video_by_us(path: Path) -> bool:
    try:
        with naming(path), import_extra("av", "video").open(str(path.absolute())) as video:
            return SOFTWARE in (video.metadata.get("comment"), video.metadata.get("COMMENT"))
    except InputError:
        return False


def _transcode(
    given: Any, output: Any, upscaler: "Upscaler", on_progress: Callable[[float], object]
) -> None:
    if not given.streams.video:
        raise InputError("it has no video stream")
    video = given.streams.best("video")
    upscaler.check_size(video.width, video.height)
    if upscaler.scale * max(video.width, video.height) > MAX_SIDE:
        raise InputError(
            f"at x{upscaler.scale}, a video's limit is {MAX_SIDE // upscaler.scale} pixels a side"
        )
    output.metadata.update((given.metadata if upscaler.keep_metadata else {}), comment=SOFTWARE)
    encoder = _add_encoder(output, video, upscaler.scale)
    copies = {
        stream.index: output.add_stream_from_template(stream)
        for stream in (*given.streams.audio, *given.streams.subtitles)
    }
    upscale_frame = lambda frame: next(upscaler.clip([frame]))
    early = []  # the file's header must wait for the first frame's rotation and colours
    frames = 0
    for packet in given.demux(video, *given.streams.audio, *given.streams.subtitles):
        if packet.is_corrupt:
            raise InputError("it is damaged or cut short")
        if packet.stream.index != video.index:
            if packet.size:
                packet.stream = copies[packet.stream.index]
                early.append(packet)
        else:
            for frame in packet.decode():
                enlarged = _enlarged(frame, encoder, upscaler, upscale_frame)
                if frame.pts is None:
                    raise InputError("its frames have no timing")
                if not frames:
                    _describe(encoder, frame, enlarged)
                output.mux(encoder.encode(enlarged))
                frames += 1
                on_progress(min(1, frame.time / (given.duration / 1e6)) if given.duration else 0)
        while frames and early:
            output.mux(early.pop(0))
    if not frames:
        raise InputError("none of its frames can be decoded")
    output.mux(encoder.encode())


def _add_encoder(output: Any, video: Any, scale: int) -> Any:
    encoder = output.add_stream("libx264", video.guessed_rate, ENCODER_OPTIONS)
    encoder.width, encoder.height = scale * video.width, scale * video.height
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = encoder.codec_context.time_base = video.time_base
    if video.sample_aspect_ratio:
        encoder.codec_context.sample_aspect_ratio = video.sample_aspect_ratio
    return encoder


def _describe(encoder: Any, frame: Any, enlarged: Any) -> None:
    """Tell players to turn and colour the result as they do the original."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        encoder.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
    for tag in COLOUR_TAGS:
        setattr(encoder.codec_context, tag, getattr(enlarged, tag))


def _enlarged(
    frame: Any, encoder: Any, upscaler: "Upscaler", upscale_frame: Callable[[Source], Result]
) -> Any:
    """Video is stored as luma and chroma already, so only luma needs to leave FFmpeg."""
    is_rgb = frame.format.is_rgb or frame.format.has_palette
    options = {"dst_colorspace": BT601, "dst_color_range": "MPEG"} if is_rgb else {}
    size = encoder.width // upscaler.scale, encoder.height // upscaler.scale
    small = frame.reformat(*size, "yuv420p", **options)
    enlarged = small.reformat(encoder.width, encoder.height, interpolation="BICUBIC")
    turns = round(frame.rotation / 90)  # faces are found, and drawn best, upright
    result = upscale_frame(upscaler.read(np.rot90(_luma(small), turns)))
    _luma(enlarged)[...] = np.rot90(result.values[..., 0], -turns)
    enlarged.pict_type = 0  # the encoder chooses its own key frames
    return enlarged


def _luma(frame: Any) -> np.ndarray:
    plane = frame.planes[0]
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[
        : frame.height, : frame.width
    ]
