import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from references import psnr

from keras_gln import PhotoUpscaler, upscale

TIMES = [0, 40, 80, 200, 230, 400]  # ms; a phone's frames are not evenly spaced


@pytest.fixture(scope="module")
def picture(photo):
    return np.asarray(photo.crop((30, 0, 126, 64)))


def write_video(name, picture, rotation=0, codecs=("libx264", "aac")):
    with av.open(str(Path(name).absolute()), "w") as file:
        file.metadata["location"] = "+51.5000-000.1000/"
        stored = np.ascontiguousarray(np.rot90(picture, -rotation // 90))
        video = file.add_stream(
            codecs[0], 25, {"crf": "2"}, height=len(stored), width=stored.shape[1]
        )
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        video.set_display_rotation(rotation)
        audio = file.add_stream(codecs[1], 48000, layout="mono")
        sound = av.AudioFrame.from_ndarray(
            np.sin(np.arange(20000, dtype="f")[None] / 9), "fltp", "mono"
        )
        sound.sample_rate, sound.pts = 48000, 0
        file.mux([*audio.encode(sound), *audio.encode()])
        for time in TIMES:
            frame = av.VideoFrame.from_ndarray(stored)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(video.encode(frame))
        file.mux(video.encode())


def frames_of(name):
    with av.open(str(Path(name).absolute())) as file:
        return list(file.decode(video=0))


def sound_of(name):
    with av.open(str(Path(name).absolute())) as file:
        return [bytes(packet) for packet in file.demux(audio=0)]


@pytest.mark.parametrize(("name", "rotation"), [("a.mp4", 0), ("10:30 é.MOV", 90), ("a.mkv", -90)])
def test_sound_timing_and_rotation_are_kept(gln, picture, name, rotation):
    write_video(name, picture, rotation)
    for _ in range(2):
        assert gln("upscale", name, "-o", "out").status == 0
    target = f"out/{name.lower()}"
    before, after = frames_of(name), frames_of(target)
    assert [frame.time for frame in after] == pytest.approx([frame.time for frame in before])
    assert sound_of(target) == sound_of(name)
    assert {frame.rotation for frame in after} == {rotation}
    shown = np.rot90(after[0].to_ndarray(format="rgb24"), rotation // 90)
    grey = [0.299, 0.587, 0.114]
    assert psnr(upscale(picture) @ grey, shown @ grey) > 34
    assert np.abs(shown.mean((0, 1)) - picture.mean((0, 1))).max() < 3


def test_another_container_becomes_matroska(gln, picture):
    write_video("a.webm", picture, codecs=("libvpx-vp9", "libopus"))
    assert gln("upscale", "a.webm", "-o", "out").status == 0
    assert sound_of("out/a.mkv") == sound_of("a.webm")
    assert gln("upscale", "a.webm", "-o", "b.png").failed_with("a video is saved as")


def test_location_is_copied_only_on_request(gln, picture):
    write_video("a.mp4", picture[:32, :32])
    for options, copied in (((), False), (("--keep-metadata",), True)):
        assert gln("upscale", "a.mp4", "-o", "big.mp4", *options).status == 0
        assert ("location" in av.open("big.mp4").metadata) == copied


def test_a_bad_video_is_named_and_no_other_is_overwritten(gln, picture):
    write_video("whole.mp4", picture)
    Path("cut.mp4").write_bytes(Path("whole.mp4").read_bytes()[:3000])
    assert gln("upscale", "cut.mp4", "-o", "out").failed_with("cut.mp4")
    assert not list(Path().glob("out/*"))
    Path("out").mkdir(exist_ok=True)
    write_video("out/whole.mp4", picture)
    assert gln("upscale", "whole.mp4", "-o", "out").failed_with("would overwrite")


def test_a_face_holds_still_through_noise_and_missed_frames_and_then_fades(picture):
    upscaler, rng = PhotoUpscaler(), np.random.default_rng(0)
    upscale_frame = upscaler.clip()

    def heads_in(frame):
        noisy = (frame / 255 + rng.normal(0, 0.01, frame.shape)).clip(0, 1)
        return upscale_frame(upscaler.read(noisy)).heads

    blank = np.full_like(picture, 128)
    steady = [heads_in(frame) for frame in [picture] * 5 + [blank] * 2 + [picture] * 2]
    assert [len(heads) for heads in steady] == [1] * 9
    assert len({heads[0] for heads in steady}) == 1
    for shift in range(2, 22, 2):
        (moved,) = heads_in(np.roll(picture, shift, axis=1))
    assert moved.x == pytest.approx(steady[0][0].x + 20, abs=4)
    weights = [sum(head.weight for head in heads_in(blank)) for _ in range(12)]
    assert weights[-1] == 0
    assert np.abs(np.diff(weights)).max() <= 0.25


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("av", "video", ["upscale", "a.mp4", "-o", "out"]),
        ("gradio", "demo", ["demo"]),
        ("dlib", "recognition", ["evaluate", "--verify", "--data", "faces"]),
    ],
)
def test_a_missing_extra_names_its_install_command(
    gln, faces, monkeypatch, module, extra, arguments
):
    Path("a.mp4").touch()
    Path("faces").symlink_to(faces)
    monkeypatch.setitem(sys.modules, module, None)
    assert gln(*arguments).failed_with(f"pip install '.[{extra}]'")
