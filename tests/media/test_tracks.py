"""All that a video holds besides its pictures."""

import io
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition
from PIL import ExifTags, Image, PngImagePlugin
from videos import MILLISECOND, frames_of, opened, recording

PICTURES = [np.full((16, 16, 3), 100, np.uint8)] * 10
LINES = [(40, 100, "Héllo"), (200, 150, "there")]


def packets_of(name):
    with opened(name) as file:
        return [bytes(packet) for packet in file.demux(audio=0)]


def sound_of(name):
    """Its start, length, pitch and number of channels."""
    with opened(name) as file:
        frames = list(file.decode(audio=0))
    mono = av.AudioResampler("flt", "mono")
    wave = np.hstack([each.to_ndarray()[0] for frame in frames for each in mono.resample(frame)])
    seconds = len(wave) / frames[0].rate
    pitch = np.abs(np.fft.rfft(wave)).argmax() / seconds
    return frames[0].time, seconds, pitch, frames[0].layout.nb_channels


@pytest.mark.parametrize(
    ("name", "codecs", "result"),
    [("a.mp4", ("libx264", "aac"), "a.mp4"), ("a.webm", ("libvpx-vp9", "libopus"), "a.mkv")],
)
def test_sound_is_copied_where_it_fits(convert, name, codecs, result):
    with recording(name) as made:
        made.video(PICTURES, codecs[0])
        made.sound(codecs[1])
    assert convert(name, "out").status == 0
    assert packets_of(f"out/{result}") == packets_of(name)


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4", "b.mov"])
@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.avi", "pcm_alaw", 8000, "mono"),
        ("a.avi", "pcm_u8", 11_024, "mono"),
        ("a.avi", "adpcm_ima_wav", 22_050, "stereo"),
        ("a.avi", "mp3", 44_100, "stereo"),
        ("a.mov", "pcm_mulaw", 8000, "mono"),
        ("a.m2ts", "pcm_bluray", 48_000, "5.1(side)"),
        ("a.vob", "pcm_dvd", 48_000, "stereo"),
        ("a.ts", "aac", 48_000, "stereo"),
        ("a.wmv", "wmav2", 44_100, "stereo"),
        ("a.wmv", "wmav2", 48_000, "stereo"),
        ("a.wmv", "wmav1", 22_050, "mono"),
        ("a.mkv", "flac", 96_000, "stereo"),
        ("a.mkv", "libopus", 48_000, "stereo"),
    ],
)
def test_any_sound_goes_into_any_container_in_time(convert, name, codec, rate, layout, result):
    with recording(name) as made:
        made.video(PICTURES, "mpeg2video" if name == "a.vob" else "libx264", options={"bf": "0"})
        made.sound(codec, rate=rate, layout=layout)
    assert convert(name, result).status == 0
    start, seconds, pitch, channels = sound_of(result)
    assert start == pytest.approx(frames_of(result)[0].time, abs=0.05)
    assert seconds == pytest.approx(sound_of(name)[1], abs=0.15 if rate < 12_000 else 0.06)
    assert pitch == pytest.approx(1000, abs=10)
    assert channels == av.AudioLayout(layout).nb_channels


@pytest.mark.parametrize(
    ("name", "codec", "result"),
    [("a.mp4", "mov_text", "b.mkv"), ("a.mkv", "srt", "b.mp4"), ("a.mkv", "ass", "b.mov")],
)
def test_subtitles_are_converted(convert, name, codec, result):
    with recording(name) as made:
        made.video(PICTURES)
        made.subtitles(codec, LINES)
    assert convert(name, result).status == 0
    with opened(result) as file:
        lines = [
            (*(round(1000 * t * packet.time_base) for t in (packet.pts, packet.duration)), text)
            for packet in file.demux(subtitles=0)
            for line in packet.decode()
            if (text := line.dialogue.decode())
        ]
    assert lines == LINES


def test_subtitles_that_are_pictures_are_kept_or_refused_by_name(convert):
    with recording("a.mkv") as made:
        made.video(PICTURES)
        packet = av.Packet(b"\x80\0\0")  # the end of a display, and nothing else
        packet.stream = made.file.add_mux_stream("hdmv_pgs_subtitle")
        packet.pts, packet.dts, packet.time_base = 0, 0, MILLISECOND
        made.packets.append(packet)
    assert convert("a.mkv", "b.mkv").status == 0
    assert opened("b.mkv").streams.subtitles[0].name == "pgssub"
    assert convert("a.mkv", "b.mp4").failed_with("subtitles", "use .mkv")


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4"])
def test_chapters_languages_and_flags_are_kept(convert, result):
    with recording("a.mkv") as made:
        made.video(PICTURES)
        tracks = made.sound(), made.sound(), made.subtitles("ass", LINES)
        for track, language in zip(tracks, ("jpn", "eng", "fra"), strict=True):
            track.metadata["language"] = language
        tracks[1].disposition, tracks[2].disposition = Disposition.default, Disposition.forced
        chapter = {"time_base": MILLISECOND, "metadata": {"title": "Part"}}
        made.file.set_chapters(
            [{"id": n + 1, "start": 200 * n, "end": 200 * n + 200, **chapter} for n in range(2)]
        )
    assert convert("a.mkv", result).status == 0
    with opened(result) as file:
        japanese, english, french = *file.streams.audio, *file.streams.subtitles
        assert [each.language for each in (japanese, english, french)] == ["jpn", "eng", "fra"]
        assert (japanese.disposition, english.disposition) == (0, Disposition.default)
        assert french.disposition & Disposition.forced
        chapters = [
            (each["start"] * each["time_base"], each["metadata"]) for each in file.chapters()
        ]
    assert chapters == [(start * MILLISECOND, {"title": "Part"}) for start in (0, 200)]


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4"])
def test_a_cover_is_kept_and_is_no_second_video(convert, result):
    Image.new("RGB", (8, 8), "red").save(cover := io.BytesIO(), "JPEG")
    with recording("a.mkv") as made:
        made.video(PICTURES)
        made.file.add_attachment("cover.jpg", "image/jpeg", cover.getvalue())
        made.file.add_attachment("a.ttf", "font/ttf", b"a font")
    assert convert("a.mkv", result).status == 0
    assert len(frames_of(result)) == 10
    assert cover.getvalue() in Path(result).read_bytes()
    assert (b"a font" in Path(result).read_bytes()) == (result == "b.mkv")


def test_a_track_in_an_unknown_format_is_never_lost_in_silence(convert):
    for name, codecs in (("only.mkv", ["ac3"]), ("spare.mkv", ["aac", "ac3"])):
        with recording(name) as made:
            made.video(PICTURES)
            for codec in codecs:
                made.sound(codec)
        Path(name).write_bytes(Path(name).read_bytes().replace(b"A_AC3", b"A_NEW"))
    assert convert("only.mkv", "out").failed_with("only.mkv", "unknown format")
    finished = convert("spare.mkv", "out")
    assert finished.status == 0
    assert "audio track 2 is in an unknown format" in finished.errors[0]


@pytest.mark.parametrize("key", ["location", "com.apple.quicktime.location.ISO6709"])
def test_location_is_copied_only_on_request(convert, key):
    with recording("a.mov", movflags="use_metadata_tags") as made:
        made.file.metadata[key] = "+51.5000-000.1000/"
        made.video(PICTURES)
    convert("a.mov", "plain.mp4")
    convert("a.mov", "kept.mp4", "--keep-metadata")
    assert key not in opened("plain.mp4").metadata
    assert opened("kept.mp4").metadata[key] == "+51.5000-000.1000/"


@pytest.mark.parametrize("name", ["a.flv", "a.mkv"])
def test_a_recording_whose_clock_starts_late_begins_at_once(convert, name):
    with recording(name, output_ts_offset="3600") as made:
        made.video(PICTURES)
        made.sound("mp3")
        chapter = {"id": 1, "start": 3_600_200, "end": 3_600_400, "time_base": MILLISECOND}
        made.file.set_chapters([chapter | {"metadata": {}}])
    assert convert(name, "b.mkv").status == 0
    assert frames_of("b.mkv")[0].time == pytest.approx(0, abs=0.1)
    assert sound_of("b.mkv")[0] == pytest.approx(0, abs=0.1)
    starts = [float(each["start"] * each["time_base"]) for each in opened("b.mkv").chapters()]
    assert starts == pytest.approx([0.2] * (name == "a.mkv"), abs=0.1)


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4"])
def test_what_was_trimmed_off_is_neither_seen_nor_heard(convert, result):
    with recording("a.mp4", output_ts_offset="-0.24") as made:
        made.video(PICTURES)
        made.sound()
    assert convert("a.mp4", result).status == 0
    assert len(frames_of(result)) == 4
    assert frames_of(result)[0].time == pytest.approx(0, abs=0.05)
    assert sound_of(result)[1] == pytest.approx(0.16, abs=0.06)


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4", "b.mov"])
@pytest.mark.parametrize("codec", ["aac", "mp3", "ac3"])
def test_a_clip_that_was_trimmed_without_recoding_keeps_all_its_sound(convert, codec, result):
    with recording("a.mp4", output_ts_offset="-1.3") as made:
        made.video(PICTURES * 6)
        made.sound(codec, seconds=2.4)
    assert convert("a.mp4", result).status == 0
    assert sound_of(result)[:2] == pytest.approx((0, 1.1), abs=0.06)


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4", "b.mov"])
@pytest.mark.parametrize("rate", [32_000, 44_100, 48_000])
def test_wma_sound_is_kept_to_its_last_frame(convert, rate, result):
    with recording("a.wmv") as made:
        made.video(PICTURES * 5, "wmv2")
        made.sound("wmav2", seconds=2, rate=rate)
    assert convert("a.wmv", result).status == 0
    assert len(frames_of(result)) == 50
    assert sound_of(result)[1] == pytest.approx(sound_of("a.wmv")[1], abs=0.06)


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4"])
def test_tags_that_are_not_utf8_stop_nothing(convert, result):
    with recording("a.mkv") as made:
        made.file.metadata["title"] = made.video(PICTURES).metadata["title"] = "caf#"
        made.file.add_attachment("caf#.ttf", "font/ttf", b"a font")
        chapter = {"id": 1, "start": 0, "end": 200, "time_base": MILLISECOND}
        made.file.set_chapters([chapter | {"metadata": {"title": "caf#"}}])
    Path("a.mkv").write_bytes(Path("a.mkv").read_bytes().replace(b"caf#", b"caf\xe9"))
    assert convert("a.mkv", result, "--keep-metadata").status == 0
    assert opened(result).metadata["title"] == "caf\ufffd"
    assert b"caf\xe9" not in Path(result).read_bytes()


@pytest.mark.parametrize("result", ["b.mkv", "b.mp4"])
@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_a_covers_metadata_is_copied_only_on_request(convert, kind, result):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Artist] = "Private"
    text.add_text("Author", "Private")
    described = {"exif": exif, "comment": "Private", "xmp": b"<x>Private</x>", "pnginfo": text}
    Image.new("RGB", (8, 8), "red").save(cover := io.BytesIO(), kind, **described)
    with recording("a.mkv") as made:
        made.video(PICTURES)
        made.file.add_attachment(f"Private.{kind}", f"image/{kind}", cover.getvalue())
    assert convert("a.mkv", result).status == 0
    assert b"Private" not in Path(result).read_bytes()
    with opened(result) as file:
        shown = Image.open(io.BytesIO(bytes(next(file.demux(video=1)))))
    assert shown.getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=2)
    assert convert("a.mkv", f"kept{result}", "--keep-metadata").status == 0
    assert cover.getvalue() in Path(f"kept{result}").read_bytes()


def test_tracks_titles_and_attached_notes_are_copied_only_on_request(convert):
    with recording("a.mkv") as made:
        for track in (made.video(PICTURES), made.sound(), made.subtitles("ass", LINES)):
            track.metadata["title"] = "Private"
        made.file.add_attachment("notes.txt", "text/plain", b"Private")
    assert convert("a.mkv", "plain.mkv").status == 0
    assert convert("a.mkv", "kept.mkv", "--keep-metadata").status == 0
    assert b"Private" not in Path("plain.mkv").read_bytes()
    assert Path("kept.mkv").read_bytes().count(b"Private") == 4
