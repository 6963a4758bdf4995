from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence
from references import psnr

DURATIONS = [50, 120, 80]


@pytest.fixture(scope="module")
def frames(small):
    return [small.rotate(degrees) for degrees in (0, 10, 20)]


def write(name, frames, **options):
    frames[0].save(name, save_all=True, append_images=frames[1:], **options)


def frames_of(name, mode="RGB"):
    return [frame.convert(mode) for frame in ImageSequence.Iterator(Image.open(name))]


@pytest.mark.parametrize(
    "names", [("a.gif", "out/a.png"), ("a.png", "b.gif"), ("a.webp", "b.webp")]
)
def test_an_animation_keeps_its_frames_and_their_timing(convert, upscale, frames, names):
    write(names[0], frames, duration=DURATIONS, loop=3)
    assert convert(names[0], names[1].removesuffix("/a.png")).status == 0
    assert Image.open(names[1]).info["loop"] == 3
    for before, after in zip(*map(frames_of, names), strict=True):
        assert psnr(upscale(before), after) > 30
        assert after.info["duration"] == before.info["duration"]
    assert convert(names[0], "still.jpg").failed_with("an animation is saved as")


@pytest.mark.parametrize("name", ["b.gif", "b.png", "b.webp"])
def test_a_frame_without_a_delay_gains_none(convert, frames, name):
    write("a.gif", frames, duration=[0, 120, 80])
    assert convert("a.gif", name).status == 0
    assert [frame.info.get("duration", 0) for frame in frames_of(name)] == [0, 120, 80]


def test_a_gif_that_plays_once_still_does(convert, frames):
    write("a.gif", frames, duration=DURATIONS)
    convert("a.gif", "b.png")
    convert("b.png", "c.gif")
    assert Image.open("b.png").info["loop"] == 1
    assert "loop" not in Image.open("c.gif").info


@pytest.mark.parametrize("count", [1, 3])
def test_an_apngs_hidden_picture_is_not_shown(convert, frames, count):
    cut_outs = [frame.convert("RGBA") for frame in frames[:count]]
    for frame in cut_outs:
        frame.paste(0, (0, 0, 12, 32))
    hidden = Image.new("RGBA", (32, 32), "red")
    write("a.png", [hidden, *cut_outs], default_image=True, duration=DURATIONS[:count], blend=1)
    assert convert("a.png", "b.png").status == 0
    results = frames_of("b.png", "RGBA")
    assert [frame.info["duration"] for frame in results] == DURATIONS[:count]
    assert {frame.getpixel((8, 64))[3] for frame in results} == {0}


def test_an_avif_keeps_its_timing_and_plays_for_ever(convert, frames):
    write("a.avif", frames, duration=DURATIONS)
    assert convert("a.avif", "b.png").status == 0
    assert Image.open("b.png").info["loop"] == 0
    assert [frame.info["duration"] for frame in frames_of("b.png")] == DURATIONS


def test_a_gif_that_begins_grey_keeps_its_later_colours(convert, upscale, small):
    write("a.gif", [small.convert("L").quantize(16), small.quantize()], duration=100)
    assert convert("a.gif", "b.png").status == 0
    assert psnr(upscale(small), frames_of("b.png")[1]) > 30


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tif"])
def test_one_that_is_cut_short_is_named_as_damaged(convert, frames, suffix):
    write(path := Path(f"a.{suffix}"), frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert convert(path, "out").failed_with(path, "damaged")


def test_no_page_of_a_tiff_is_dropped(convert, small):
    write("a.tif", [small, small.convert("L").resize((21, 24))])
    assert convert("a.tif", "big.png").failed_with("pages of different sizes")
    assert convert("a.tif", "big.tif").status == 0
    pages = ImageSequence.Iterator(Image.open("big.tif"))
    assert [(page.mode, page.size) for page in pages] == [("RGB", (128, 128)), ("L", (84, 96))]


def test_pages_of_different_kinds_share_one_png(convert, upscale, small):
    pages = [small.convert("LA"), small]
    write("a.tif", pages)
    assert convert("a.tif", "big.png").status == 0
    for page, result in zip(pages, frames_of("big.png", "RGBA"), strict=True):
        np.testing.assert_array_equal(upscale(page).convert("RGBA"), result)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_deep_pages_keep_their_levels(convert, upscale, frames, mode):
    pages = [np.asarray(frame.convert(mode)).astype(np.uint16) * 250 for frame in frames]
    with tifffile.TiffWriter("a.tif") as file:
        for page in pages:
            file.write(page, photometric="rgb" if mode == "RGB" else "minisblack")
    for name in ("big.tif", "big.gif"):
        assert convert("a.tif", name).status == 0
    expected = np.array([upscale(page) for page in pages])
    np.testing.assert_array_equal(tifffile.imread("big.tif"), expected, strict=True)
    assert psnr(expected / 257, frames_of("big.gif", mode)) > 33


@pytest.mark.parametrize("name", ["b.avif", "b.gif", "b.webp"])
def test_delays_that_a_format_must_round_keep_their_sum(convert, frames, name):
    write("a.png", frames, duration=100 / 3)
    assert convert("a.png", name).status == 0
    assert sum(frame.info["duration"] for frame in frames_of(name)) == 100


def test_a_delay_that_is_too_long_for_gif_becomes_its_longest(convert, frames):
    write("a.webp", frames, duration=[700_000, 50, 50])
    assert convert("a.webp", "b.gif").status == 0
    assert [frame.info["duration"] for frame in frames_of("b.gif")] == [655_350, 50, 50]


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("plays", [0, 1, 3])
def test_an_avif_result_keeps_its_timing_and_plays_for_ever(convert, frames, plays, mode):
    write("a.png", [each.convert(mode).rotate(5) for each in frames], duration=50, loop=plays)
    assert convert("a.png", "b.avif").status == convert("b.avif", "c.png").status == 0
    assert Image.open("c.png").info["loop"] == 0
    assert [frame.info["duration"] for frame in frames_of("b.avif")] == [50] * 3
