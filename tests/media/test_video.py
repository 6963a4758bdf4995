"""A video's pictures: their order, timing and colour."""

from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from references import psnr
from videos import frames_of, opened, recording, rgb, write_video

TIMES = [0, 40, 80, 200, 230, 400]  # ms; a phone's frames are not evenly spaced
COLOUR = (200, 60, 120)


@pytest.fixture(scope="module")
def still(picture):
    return np.asarray(picture)[:48, :64]


@pytest.fixture(scope="module")
def fade(still):
    """Twelve frames, each of which can be told by its brightness."""
    return [still // 2 + 10 * number for number in range(12)]


def numbers_of(frames, fade):
    return [round((rgb(frame).mean() - fade[0].mean()) / 10) for frame in frames]


def flat(height=16, width=16, colour=COLOUR, dtype=np.uint8):
    return [np.full((height, width, len(colour)), colour, dtype)] * 2


@pytest.mark.parametrize(
    ("name", "rotation"), [("a.mp4", (0,)), ("10:30 é.MOV", (90,)), ("a.mkv", (-90,))]
)
def test_timing_and_rotation_are_kept(convert, upscale, still, name, rotation):
    turns = rotation[0] // 90
    write_video(name, [np.rot90(still, -turns)] * 6, times=TIMES, rotation=rotation)
    assert convert(name, "out").status == 0
    frames = frames_of(f"out/{name.lower()}")
    assert [1000 * frame.time for frame in frames] == pytest.approx(TIMES)
    assert opened(f"out/{name.lower()}").duration == 440_000
    assert {frame.rotation for frame in frames} == {rotation[0]}
    given = np.rot90(rgb(frames_of(name)[0]), turns)
    assert psnr(upscale(given), np.rot90(rgb(frames[0]), turns)) > 35


def test_a_mirrored_video_stays_mirrored_and_its_faces_are_found(gln, picture):
    write_video("a.mp4", [np.asarray(picture)] * 2, rotation=(0, True))
    assert "1 face" in gln("upscale", "a.mp4", "-o", "b.mp4", "--fast").out
    before, after = (frames_of(name)[0].side_data["DISPLAYMATRIX"] for name in ("a.mp4", "b.mp4"))
    assert bytes(before) == bytes(after)


@pytest.mark.parametrize(
    ("name", "container", "codec", "options"),
    [
        ("a.avi", None, "libx264", {"x264-params": "b-adapt=0"}),
        ("a.avi", None, "mpeg4", {"bf": "2"}),
        ("a.asf", None, "libx264", {"x264-params": "b-adapt=0"}),
        ("a.ts", None, "libx264", {"x264-params": "b-adapt=0"}),
        ("a.vob", None, "mpeg2video", {"bf": "2"}),
        ("a.wmv", None, "wmv2", {}),
        ("a.flv", None, "flv", {}),
        ("a.webm", None, "libvpx", {}),
        ("a.h264", None, "libx264", {}),
        ("a.m2v", None, "mpeg2video", {"bf": "2"}),
        ("a.y4m", None, "rawvideo", {}),
        ("a.mjpeg", None, "mjpeg", {"strict": "unofficial"}),
        ("a.dat", "mpeg", "mpeg1video", {}),
        ("a", "mp4", "libx264", {}),
    ],
)
def test_whatever_ffmpeg_reads_as_video_is_video(convert, fade, name, container, codec, options):
    Path("in").mkdir()
    Path("in/notes.txt").write_text("FFmpeg can draw text as a film.\n" * 500)
    Image.new("RGB", (16, 16)).save("in/favicon.ico")
    with recording(f"in/{name}", container) as made:
        made.video(fade, codec, options=options)
    with recording("in/song.mp3") as made:
        made.sound("mp3")
    assert convert("in", "out").status == 0
    assert [path.name for path in Path("out").glob("[!.]*")] == ["a.mkv"]
    frames = frames_of("out/a.mkv")
    assert numbers_of(frames, fade) == list(range(12))
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.04] * 11, abs=0.001)
    assert frames[0].time == 0 or name in ("a.asf", "a.m2v")  # which begin later themselves


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.vob", "mpeg2video")])
def test_recordings_that_were_joined_play_one_after_the_other(convert, fade, name, codec):
    with recording(name) as made:
        made.video(fade, codec)
        made.sound("ac3", seconds=0.48)
    Path(name).write_bytes(2 * Path(name).read_bytes())
    assert convert(name, "b.mp4").status == 0
    frames = frames_of("b.mp4")
    assert numbers_of(frames, fade) == 2 * list(range(12))
    assert frames[-1].time == pytest.approx(0.92, abs=0.05)
    assert opened("b.mp4").streams.audio[0].duration / 48_000 == pytest.approx(0.96, abs=0.1)


def test_a_broadcast_may_begin_between_key_frames(convert, fade):
    with recording("a.ts") as made:
        made.video(fade, options={"x264-params": "keyint=6:min-keyint=6:bframes=0:scenecut=0"})
        del made.packets[:2]
    assert convert("a.ts", "b.mp4").status == 0
    assert numbers_of(frames_of("b.mp4"), fade) == list(range(6, 12))


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.mpg", "mpeg2video", {"options": {"flags": "+ildct+ilme"}}),
        ("a.mts", "libx264", {"options": {"flags": "+ildct+ilme"}}),
        ("a.mkv", "mjpeg", {"field_order": 2, "pix_fmt": "yuvj422p"}),
        ("a.mov", "mjpeg", {"field_order": 3, "pix_fmt": "yuvj420p"}),
    ],
)
def test_interlaced_video_loses_its_combs(convert, name, codec, settings):
    fields = np.full((12, 48, 128, 3), 30, np.uint8)
    for number, field in enumerate(fields):
        field[:, 8 * number : 8 * number + 24] = 220
    woven = fields[::2].copy()
    woven[:, 1::2] = fields[1::2, 1::2]
    write_video(name, woven, codec, **settings)
    assert convert(name, "b.mp4").status == 0
    frames = frames_of("b.mp4")
    assert len(frames) == 6
    # The bar is upright, so no row should differ from another.
    assert np.mean([rgb(frame).std(axis=0).mean() for frame in frames[1:-1]]) < 1


@pytest.mark.parametrize(
    ("size", "settings", "tags"),
    [
        ((16, 16), {"matrix": "ITU601"}, (6, 6)),
        ((576, 16), {"matrix": "ITU601"}, (5, 5)),
        ((16, 1280), {"matrix": "ITU709"}, (1, 1)),
        ((16, 16), {"matrix": "ITU709", "colorspace": 1}, (1, 1)),
        ((16, 16), {"matrix": "ITU709", "colorspace": 1, "color_range": 2}, (1, 1)),
        ((16, 16), {"matrix": "BT2020", "colorspace": 10}, (9, 9)),
        ((16, 16), {"codec": "mjpeg", "pix_fmt": "yuvj422p", "color_range": 2}, (5, 6)),
        ((16, 16), {"codec": "png", "pix_fmt": "rgb24"}, (1, 1)),
        ((16, 16), {"codec": "libx264rgb", "pix_fmt": "rgb24"}, (1, 1)),
        ((16, 16), {"codec": "qtrle", "pix_fmt": "argb"}, (1, 1)),
    ],
)
def test_colours_are_kept_and_tagged(convert, size, settings, tags):
    write_video("a.mov", flat(*size), **settings)
    assert convert("a.mov", "b.mp4").status == 0
    frame = frames_of("b.mp4")[0]
    assert (frame.format.name, frame.colorspace, frame.color_primaries) == ("yuv420p", *tags)
    assert rgb(frame).mean((0, 1)) == pytest.approx(COLOUR, abs=2)


def test_colours_that_cannot_be_converted_are_refused_by_name(convert):
    write_video("a.mp4", flat(), colorspace=8)
    assert convert("a.mp4", "b.mp4").failed_with("a.mp4", "YCgCo")


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_colour_is_not_shifted_sideways(convert, pix_fmt):
    ramp = np.full((64, 64, 3), 120, np.uint8)
    ramp[..., 2] = np.clip(12 * np.arange(64) - 260, 20, 236)
    write_video("a.mp4", [ramp] * 2, pix_fmt=pix_fmt, options={"chroma_sample_location": "center"})
    assert convert("a.mp4", "b.mp4", "--scale", 1).status == 0
    before, after = (rgb(frames_of(name)[0])[:, 27:38, 2].mean() for name in ("a.mp4", "b.mp4"))
    assert after == pytest.approx(before, abs=2)  # half a pixel is 6 levels


@pytest.mark.parametrize("place", [0, 0.5])
def test_halved_colour_is_put_where_it_was_sampled_whatever_the_tag_says(convert, place):
    def ycbcr(x):
        wave = np.sin(x / 3) + np.zeros((32, 1))
        return 128 + 50 * wave, 128 - 40 * wave[::2], 128 + 40 * wave[::2]

    planes = ycbcr(np.arange(64))[0], *ycbcr(np.arange(0, 64, 2) + place)[1:]
    packed = np.concatenate([plane.round().ravel() for plane in planes]).astype(np.uint8)
    with av.open("a.mp4", "w") as file:  # H.264 says that it is on the left
        stream = file.add_stream("libx264", 25, {"qp": "0"}, width=64, height=32)
        for _ in range(2):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(packed.reshape(-1, 64), "yuv420p")))
        file.mux(stream.encode())
    assert convert("a.mp4", "b.mp4", "--scale", 1, "--no-detect").status == 0
    red = frames_of("b.mp4")[0].to_ndarray()[40:].reshape(16, 32)
    true = ycbcr(np.arange(0, 64, 2) + 0.5)[2]
    slope = np.gradient(true, 2, axis=1)
    shift = ((red - true) * slope)[:, 2:-2].sum() / (slope**2)[:, 2:-2].sum()
    assert shift == pytest.approx(0, abs=0.15)  # the two places are half a pixel apart


def test_grey_stays_grey(convert, still):
    write_video("a.mkv", [still] * 2, "ffv1", "gray")
    assert convert("a.mkv", "b.mp4").status == 0
    before, after = (rgb(frames_of(name)[0]) for name in ("a.mkv", "b.mp4"))
    assert not np.ptp(after, axis=-1).any()
    assert after.mean() == pytest.approx(before.mean(), abs=1)


@pytest.mark.parametrize(
    ("transfer", "name", "scale"),
    [(16, "b.mp4", 4), (18, "b.mkv", 4), (1, "b.mov", 2), (16, "b.mp4", 1)],
)
def test_deep_video_keeps_its_bits_tags_and_mastering(convert, transfer, name, scale):
    mastering = (
        "master-display=G(8500,39850)B(6550,2300)R(35400,14600)WP(15635,16450)L(10000000,50)"
    )
    options = {"x265-params": f"log-level=none:bframes=0:{mastering}:max-cll=900,300"}
    tags = {"matrix": "BT2020", "colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    pictures = flat(48, 64, (40_100, 20_100, 30_100), np.uint16)
    write_video("a.mp4", pictures, "libx265", "yuv420p10le", options, **tags)
    assert convert("a.mp4", name, "--scale", scale).status == 0
    before, after = frames_of("a.mp4")[0], frames_of(name)[0]
    assert after.format.name == "yuv420p10le"
    assert (after.colorspace, after.color_primaries, after.color_trc) == (9, 9, transfer)
    for key in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after.side_data[key]) == bytes(before.side_data[key])
    for planes in zip(before.planes, after.planes, strict=True):
        given, result = (np.median(np.frombuffer(plane, "<u2")[:32]) for plane in planes)
        assert abs(given - result) <= 1


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mov", "png", "rgba"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
    ],
)
def test_transparency_is_kept_or_refused_by_name(convert, name, codec, pix_fmt):
    opaque = flat(colour=(*COLOUR, 255))[0]
    cut_out = opaque.copy()
    cut_out[:, :8, 3] = 0
    write_video(name, [opaque, cut_out], codec, pix_fmt)
    assert convert(name, "out").status == 0
    (result,) = Path("out").glob("a.*")
    row = rgb(frames_of(result)[1], "rgba")[32]
    assert row[8, 3] <= 2
    assert row[56] == pytest.approx([*COLOUR, 255], abs=3)
    assert convert(name, "b.mp4").failed_with("transparency")


@pytest.mark.parametrize(("scale", "pix_fmt"), [(1, "yuv444p"), (2, "yuv420p")])
def test_odd_sides_and_wide_pixels_are_kept(convert, still, scale, pix_fmt):
    aspect = av.AVRational(4, 3)
    write_video("a.mp4", [still[:33, :45]] * 2, pix_fmt="yuv444p", sample_aspect_ratio=aspect)
    assert convert("a.mp4", "b.mp4", "--scale", scale).status == 0
    with opened("b.mp4") as file:
        video = file.streams.video[0]
        coded = video.codec_context
        assert (coded.width, coded.height, coded.pix_fmt) == (45 * scale, 33 * scale, pix_fmt)
        assert video.sample_aspect_ratio == aspect


@pytest.mark.parametrize("side", [3, 35])
def test_a_tiny_deep_video_is_encoded(convert, side):
    write_video("a.mkv", flat(side, side), "ffv1", "yuv444p10le")
    assert convert("a.mkv", "b.mp4", "--scale", 1).status == 0
    assert rgb(frames_of("b.mp4")[1]).mean((0, 1)) == pytest.approx(COLOUR, abs=2)


def test_a_second_video_stream_is_refused_by_name(convert):
    with recording("a.mp4") as made:
        made.video(flat())
        made.video(flat())
    assert convert("a.mp4", "out").failed_with("a.mp4", "2 video streams")


@pytest.mark.parametrize("kept", [0.5, 0.9])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {}),
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", "libx264", {}),
        ("a.webm", "libvpx", {}),
        ("a.avi", "mpeg4", {}),
        ("a.flv", "flv", {}),
        ("a.wmv", "wmv2", {}),
    ],
)
def test_a_video_that_is_cut_short_is_named(convert, name, codec, options, kept):
    with recording(name, **options) as made:
        made.video(np.random.default_rng(0).integers(0, 255, (20, 48, 64, 3), np.uint8), codec)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(kept * len(whole))])
    assert convert(name, "out").failed_with(name, "cut short")
    assert not list(Path().glob("out/a*"))


@pytest.mark.parametrize(
    ("name", "codec", "header"),
    [("a.avi", "mpeg4", 8), ("a.flv", "flv", 0), ("a.mxf", "mpeg2video", 0)],
)
def test_a_video_that_is_cut_between_two_frames_is_named(convert, fade, name, codec, header):
    write_video(name, fade, codec)
    assert convert(name, "whole.mp4").errors == []
    with opened(name) as file:
        end = list(file.demux())[8].pos - header
    Path(name).write_bytes(Path(name).read_bytes()[:end])
    assert convert(name, "out").failed_with(name, "cut short")


@pytest.mark.parametrize(
    ("name", "codec", "block"),
    [
        ("a.ts", "libx264", 1),
        ("a.ts", "libx264", 188),
        ("a.m2ts", "libx264", 192),
        ("a.ts", "libx265", 1),
        ("a.vob", "mpeg2video", 2048),
    ],
)
def test_a_broadcast_that_is_cut_inside_a_frame_gets_one_warning(convert, name, codec, block):
    write_video(name, np.random.default_rng(0).integers(0, 255, (4, 64, 64, 3), np.uint8), codec)
    assert convert(name, "whole.mp4").errors == []
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(0.6 * len(whole)) // block * block])
    finished = convert(name, "b.mp4")
    assert finished.status == 0
    assert ["cut short" in line for line in finished.errors] == [True]


def test_damage_that_a_player_would_hide_gets_a_warning(convert, fade):
    write_video("a.mp4", fade, "mpeg4")
    with opened("a.mp4") as file:
        first = next(file.demux())
    stored = bytearray(Path("a.mp4").read_bytes())
    stored[first.pos + first.size - 300 : first.pos + first.size - 100] = bytes(200)
    Path("a.mp4").write_bytes(stored)
    assert ["damaged" in line for line in convert("a.mp4", "b.mp4").errors] == [True]


def test_a_playlist_opens_no_other_file(convert):
    write_video("private.ts", flat())
    Path("a.mp4").write_text("ffconcat version 1.0\nfile private.ts\n")
    assert convert("a.mp4", "out").failed_with("a.mp4")


def test_a_video_is_saved_only_as_a_video(convert):
    write_video("a.mp4", flat())
    assert convert("a.mp4", "b.png").failed_with("a video is saved as")


@pytest.mark.parametrize("threads", [1, 3])
def test_the_encoders_take_as_many_threads_as_are_asked_for(convert, monkeypatch, threads):
    """Both write their settings into the stream."""
    write_video("a.mkv", flat(32, 32))
    write_video("deep.mkv", flat(32, 32), "ffv1", "yuv444p10le")
    monkeypatch.setenv("KERAS_GLN_THREADS", str(threads))
    assert convert("a.mkv", "b.mp4").status == convert("deep.mkv", "deep.mp4").status == 0
    assert f" threads={threads} ".encode() in Path("b.mp4").read_bytes()
    assert f" numa-pools={threads} ".encode() in Path("deep.mp4").read_bytes()
