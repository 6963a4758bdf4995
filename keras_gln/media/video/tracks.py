"""Carries over a video's sound, subtitles, chapters and attachments."""

import io
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import takewhile
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from keras_gln.errors import InputError
from keras_gln.media.files import FileError
from keras_gln.media.opening import check_readable, decoding, open_picture
from keras_gln.media.video.container import NOT_FOOTAGE, clock_start, in_utf8, opened, packets

logger = logging.getLogger(__name__)

Convert = Callable[[Any], Iterable[Any]]  # an input's packet, or None at the end, to an output's

MATROSKA = "matroska"
FONT_SUFFIXES = (".otf", ".ttc", ".ttf", ".woff", ".woff2")
AAC_BITS_PER_CHANNEL = 96_000
MILLISECOND = Fraction(1, 1000)


class Tracks:
    """Each is copied if the output can hold it, and re-encoded if not.

    They follow the video's own stream, so adding them ends the output's header.
    """

    def __init__(
        self, path: Path, given: Any, counts: Mapping[int, int], output: Any, keep_metadata: bool
    ) -> None:
        self._output = output
        self._converters: dict[int, Convert] = {}
        self._earliest: dict[int, Fraction] = {}
        streams = [*given.streams.audio, *given.streams.subtitles]
        streams = _known(path, [stream for stream in streams if counts[stream.index]])
        for stream in streams:
            if _can_copy(path, stream.index, output.format.name):
                add = _add_copy
            else:
                add = _add_sound if stream.type == "audio" else _add_subtitles
            track, self._converters[stream.index] = add(output, stream)
            label(track, stream, keep_metadata)
            if add is _add_copy and output.format.name == MATROSKA:
                _shorten_padding(path, stream.index, track.codec_context)
        self._packets = packets(given, streams) if streams else iter(())
        covers = list(_add_attachments(path, given, output, keep_metadata))
        output.set_chapters(_chapters(given))
        output.start_encoding()
        output.mux(covers)

    def write_until(self, seconds: float) -> None:
        for packet in self._packets:
            time = (packet.dts or 0) * packet.time_base
            # What a trimmed MP4 file hides before its start, Matroska would play.
            if self._output.format.name != MATROSKA or not _ends_before_start(packet):
                self._write(self._converters[packet.stream.index](packet))
            if time > seconds:
                return

    def finish(self) -> None:
        self.write_until(float("inf"))
        for convert in self._converters.values():
            self._write(convert(None))

    def _write(self, converted: Iterable[Any]) -> None:
        """A muxer refuses a packet from before the last one, and MP4's one from the same time."""
        for packet in converted:
            track = packet.stream
            if packet.dts is not None:
                earliest = self._earliest.get(track.index)
                if earliest is not None and packet.dts * packet.time_base < earliest:
                    packet.pts = packet.dts = math.ceil(earliest / packet.time_base)
                gap = 0 if self._output.format.name == MATROSKA else track.time_base
                self._earliest[track.index] = packet.dts * packet.time_base + gap
            self._output.mux(packet)


def label(track: Any, stream: Any, keep_metadata: bool) -> None:
    """Give a track the flags and language of the stream that it comes from, and maybe its title."""
    kept = ("language", "title") if keep_metadata else ("language",)
    track.disposition = stream.disposition
    tags = in_utf8(stream.metadata).items()
    track.metadata.update({key.lower(): value for key, value in tags if key.lower() in kept})


def _ends_before_start(packet: Any) -> bool:
    return (packet.pts or 0) + (packet.duration or 0) < 0


def _shorten_padding(path: Path, index: int, context: Any) -> None:
    """A player skips a track's padding, which from PyAV 19 on counts the packets trimmed off."""
    if getattr(context, "initial_padding", 0):
        with opened(path) as given:
            trimmed = takewhile(_ends_before_start, packets(given, [given.streams[index]]))
            seconds = sum(packet.duration * packet.time_base for packet in trimmed)
        context.initial_padding = max(0, context.initial_padding - round(seconds * context.rate))


def _chapters(given: Any) -> list[Any]:
    chapters = given.chapters()
    for chapter in chapters:
        shift = round(clock_start(given) / chapter["time_base"])
        chapter.update({key: max(0, chapter[key] - shift) for key in ("start", "end")})
        chapter["metadata"] = in_utf8(chapter["metadata"])
    return chapters


def _known(path: Path, streams: list[Any]) -> list[Any]:
    """Phones add spatial sound, and broadcasts teletext, that FFmpeg can neither read nor copy."""
    known = [stream for stream in streams if stream.codec_context]
    for stream in streams:
        if stream.codec_context is None:
            fault = f"{path}: its {stream.type} track {stream.index} is in an unknown format"
            if stream.type == "audio" and not any(each.type == "audio" for each in known):
                raise FileError(fault)
            logger.warning("%s, and is left out", fault)
    return known


def _can_copy(path: Path, index: int, container_format: str) -> bool:
    """By trial, since a muxer may claim a codec and then refuse it."""
    with opened(path) as given:
        stream = given.streams[index]
        try:
            with av.open(io.BytesIO(), "w", container_format) as trial:
                _, copy = _add_copy(trial, stream)
                trial.mux([*copy(next(packets(given, [stream])))])
        except (ValueError, av.FFmpegError):
            return False
    return True


def _add_copy(output: Any, stream: Any) -> tuple[Any, Convert]:
    track = output.add_stream_from_template(stream, opaque=True)

    def copy(packet: Any) -> list[Any]:
        if packet is None:
            return []
        packet.stream = track
        return [packet]

    return track, copy


def _add_sound(output: Any, stream: Any) -> tuple[Any, Convert]:
    decoder = stream.codec_context
    layout = av.AudioLayout(f"{decoder.channels}c")  # the usual one, for sound that names none
    if "channels" not in decoder.layout.name:
        layout = decoder.layout
    if output.format.name == MATROSKA:
        depth = "s16" if decoder.format.bits <= 16 else "s32"
        track = output.add_stream("flac", decoder.rate, layout=layout, format=depth)
    else:
        rates = av.Codec("aac", "w").audio_rates or []
        rate = min(rates, key=lambda rate: abs(rate - decoder.rate))
        bit_rate = AAC_BITS_PER_CHANNEL * decoder.channels
        track = output.add_stream("aac", rate, layout=layout, bit_rate=bit_rate)
    due = 0

    def encode(packet: Any) -> Iterator[Any]:
        nonlocal due
        with suppress(av.InvalidDataError):  # a player also skips a damaged moment of sound
            for sound in stream.decode(packet):
                if sound.pts is None:  # as in the last frame of WMA
                    sound.pts, sound.time_base = due, stream.time_base
                due = sound.pts + round(Fraction(sound.samples, sound.rate) / stream.time_base)
                yield from track.encode(sound)
        if packet is None:
            yield from track.encode()

    return track, encode


def _add_subtitles(output: Any, stream: Any) -> tuple[Any, Convert]:
    decoder = stream.codec_context
    if not decoder.codec.text_sub:
        raise InputError(
            f"this format cannot hold {stream.name} subtitles, which are pictures; use .mkv"
        )
    decoder.open(strict=False)
    codec = "ass" if output.format.name == MATROSKA else "mov_text"
    track = output.add_stream(codec, time_base=MILLISECOND)
    track.codec_context.subtitle_header = decoder.subtitle_header

    def encode(packet: Any) -> list[Any]:
        lines = None if packet is None else decoder.decode2(packet)
        if not lines:
            return []
        encoded = track.codec_context.encode_subtitle(lines)
        encoded.stream, encoded.time_base = track, packet.time_base
        encoded.pts, encoded.dts, encoded.duration = packet.pts, packet.pts, packet.duration
        return [encoded]

    return track, encode


def _add_attachments(path: Path, given: Any, output: Any, keep_metadata: bool) -> Iterator[Any]:
    """Add fonts and cover pictures, and yield any packets that they need."""
    is_matroska = output.format.name == MATROSKA
    for attachment in given.streams.attachments if is_matroska else ():
        tags = in_utf8(attachment.metadata)
        name, mime_type = tags.get("filename", ""), tags.get("mimetype", "")
        if keep_metadata or "font" in mime_type or name.lower().endswith(FONT_SUFFIXES):
            output.add_attachment(name, mime_type, attachment.data)
    for cover in given.streams.video:
        if cover.disposition & NOT_FOOTAGE != Disposition.attached_pic:
            continue
        with opened(path) as again:
            picture = bytes(next(again.demux(again.streams[cover.index])))
        try:
            picture = picture if keep_metadata else _without_metadata(picture)
        except InputError:
            logger.warning("%s: its cover picture is damaged, and is left out", path)
            continue
        if is_matroska:
            kind = cover.name.replace("mjpeg", "jpeg")
            output.add_attachment(f"cover.{kind}", f"image/{kind}", picture)
        else:
            track, copy = _add_copy(output, cover)
            label(track, cover, keep_metadata)
            yield from copy(av.Packet(picture))


def _without_metadata(stored: bytes) -> bytes:
    """A cover may be a photo, with its place and its author. Only its pixels are saved again."""
    cover = open_picture(io.BytesIO(stored))
    check_readable(*cover.size)
    with decoding():
        look = {
            key: cover.info[key] for key in ("icc_profile", "transparency") if key in cover.info
        }
        bare = cover.copy()
        bare.info.clear()
        tables = getattr(cover, "quantization", None)  # with its own, a JPEG hardly changes
        bare.save(file := io.BytesIO(), cover.format, qtables=tables, **look)
    return file.getvalue()
