"""Whole pictures: scans are restored, and what is sharp or was meant stays as it is."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps
from references import largest_difference, psnr
from scipy import ndimage
from skimage import data
from toys import interpolator

from keras_gln import InputError, PhotoUpscaler, Upscaler, find_faces, upscale
from keras_gln.pipeline.pipeline import Pipeline
from keras_gln.runtime.local import open_model

ROWS, COLUMNS = np.mgrid[:288, :288][..., None]
HEAD, WALL = np.s_[80:170, 100:170], np.s_[:200, 250:]


@pytest.fixture(scope="module")
def sharp():
    """A head of about 130 pixels, with shoulders, before a wall."""
    return data.astronaut()[:288, 90:378]


def levels(values):
    return np.clip(values, 0, 255).round().astype(np.uint8)


def blurred(picture, sigma):
    return ndimage.gaussian_filter(np.asarray(picture, float), (sigma, sigma, 0))


def wave(pitch, degrees, fineness=1):
    rows, columns = np.mgrid[: 288 * fineness, : 288 * fineness][..., None] / fineness
    turn = np.radians(degrees)
    return np.cos(2 * np.pi / pitch * (columns * np.cos(turn) + rows * np.sin(turn)))


def grainy(picture, sigma=1.6, strength=9):
    clumps = blurred(np.random.default_rng(0).normal(size=(*picture.shape[:2], 1)), 0.7)
    return levels(blurred(picture, sigma) + strength * clumps / clumps.std())


def printed(picture, pitch=4.3):
    """Round dots, whose areas keep the tones."""
    screen = wave(pitch, 45, 3) + wave(pitch, 135, 3)
    thresholds = screen.ravel().argsort().argsort().reshape(screen.shape) / screen.size
    ink = picture.repeat(3, 0).repeat(3, 1) > 255 * thresholds
    return levels(255 * blurred(ink, 1.2)[1::3, 1::3])


def on_paper(picture):
    return levels(blurred(picture, 1.2) + 6 * sum(wave(5, turn) for turn in (10, 70, 130)))


def at_night(picture):
    return grainy(picture, sigma=0.4, strength=13)


def restored(picture, scale=1, **options):
    return upscale(picture, scale, **{"strength": 0} | options)


@pytest.mark.parametrize(
    ("spoil", "gain"), [(grainy, 2), (printed, 8), (on_paper, 2), (at_night, 1.5)]
)
def test_all_of_a_scan_is_restored(sharp, spoil, gain):
    scan = spoil(sharp)
    result = restored(scan)
    for part in (HEAD, WALL):
        assert psnr(sharp[part], result[part]) > psnr(sharp[part], scan[part]) + gain


@pytest.mark.parametrize("pitch", [3.4, 6, 9])
@pytest.mark.parametrize("options", [{"scale": 1}, {"scale": 2, "aligned": True}])
def test_no_trace_is_left_of_printed_dots(sharp, pitch, options):
    grey = np.asarray(Image.fromarray(sharp).convert("L"))[..., None]
    scan = printed(grey, pitch)
    result = np.asarray(Image.fromarray(restored(scan[..., 0], **options)).resize((288, 288)))

    def screen_in(picture):
        return abs(
            np.mean(picture * np.exp(2j * np.pi / pitch * (ROWS + COLUMNS)[..., 0] / 2**0.5))
        )

    assert screen_in(result - result.mean()) < 0.03 * screen_in(scan[..., 0] - scan.mean())


@pytest.mark.parametrize("scale", [1, 2])
def test_a_head_is_no_smoother_than_its_surroundings(sharp, scale):
    wall = np.full((288, 520, 3), 150, np.uint8)
    wall[60:190, 85:190] = sharp[60:190, 85:190]
    scan = grainy(wall)
    result = restored(scan, scale)[::scale, ::scale]
    beside, far = (result[80:170, left : left + 16].std() for left in (200, 440))
    assert far < 0.6 * scan[80:170, 440:456].std()
    assert beside == pytest.approx(far, abs=1)


def test_a_face_is_found_under_coarse_dots(sharp):
    (face,), (wanted,) = find_faces(printed(sharp, 6)), find_faces(sharp)
    assert face.box == pytest.approx(wanted.box, abs=12)


def test_a_finely_scanned_print_is_reduced_by_more_than_a_patch_shows(sharp):
    small = Image.fromarray(sharp).resize((64, 64))
    scan = grainy(np.asarray(small.resize((1024, 1024), Image.Resampling.LANCZOS)), 7, 8)
    result = restored(scan, fast=True)
    truth = np.asarray(Image.fromarray(sharp).resize((1024, 1024)))
    assert psnr(truth, result) > psnr(truth, scan) + 0.7
    assert find_faces(scan)[0].resolution < 1024 / 288 * 140 / 6


@pytest.mark.parametrize(
    "name",
    ["astronaut", "brick", "camera", "chelsea", "coffee", "gravel", "logo", "page", "rocket"],
)
def test_a_sharp_picture_stays_as_it_is(name):
    picture = getattr(data, name)()
    np.testing.assert_array_equal(upscale(picture, 1), picture)


def test_so_does_one_that_is_all_texture():
    cloth = levels(128 + 40 * wave(5, 0) + 40 * wave(5, 90))
    noise = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    for picture in (cloth, noise):
        np.testing.assert_array_equal(upscale(picture, 1), picture)


@pytest.mark.parametrize("pitch", [4, 5, 7, 8, 10])
@pytest.mark.parametrize("aligned", [False, True])
def test_so_does_a_sharp_head_behind_a_grid(sharp, pitch, aligned):
    is_line = (ROWS % pitch == 0) | (COLUMNS % pitch == 0)
    fenced = levels(sharp * (1 - 0.2 * is_line))[30:220, 40:230]
    np.testing.assert_array_equal(upscale(fenced, 1, aligned=aligned), fenced)


def test_all_of_a_once_enlarged_picture_is_restored():
    truth = Image.fromarray(data.coffee())
    enlarged = truth.resize((200, 133)).resize(truth.size)
    assert psnr(truth, restored(enlarged)) > psnr(truth, enlarged) + 0.3


def test_a_sharp_caption_on_a_soft_picture_stays_sharp():
    soft = levels(blurred(data.coffee(), 2.5))
    soft[-36:-16, 440:560] = data.page()[14:34, :120, None]
    result = restored(soft)
    assert psnr(soft[-34:-18, 444:556], result[-34:-18, 444:556]) > 35
    assert psnr(data.coffee()[:-40], result[:-40]) > psnr(data.coffee()[:-40], soft[:-40]) + 0.5


def test_a_soft_face_behind_a_sharp_one_is_restored_only_if_asked_for(sharp):
    behind = Image.fromarray(sharp).resize((200, 200)).filter(ImageFilter.GaussianBlur(2))
    photo = np.hstack([sharp, np.pad(behind, ((44, 44), (0, 0), (0, 0)), "edge")])
    (result,) = PhotoUpscaler(2, fast=True).results([photo])
    near, far = sorted(result.faces, key=lambda face: face.box[0])
    assert (near.model, far.model) == ("face-x4", None)
    np.testing.assert_array_equal(restored(photo), photo)
    assert largest_difference(restored(photo, boxes=[far.box])[:, 288:], photo[:, 288:]) > 10


def test_the_background_can_be_kept(sharp):
    scan = grainy(np.pad(sharp, ((0, 0), (0, 200), (0, 0)), "edge"))
    result = upscale(scan, 1, keep_background=True)
    assert psnr(sharp[HEAD], result[HEAD]) > psnr(sharp[HEAD], scan[HEAD]) + 2
    np.testing.assert_array_equal(result[:, 300:], scan[:, 300:])
    corner = scan[-60:, :100]
    np.testing.assert_array_equal(
        upscale(corner, keep_background=True), upscale(corner, model="photo-x4", reduce=1)
    )


def test_a_factor_overrides_the_measure(sharp, gln):
    np.testing.assert_array_equal(upscale(grainy(sharp), 1, reduce=1), grainy(sharp))
    (result,) = Upscaler(1, fast=True, reduce=4).results([sharp])
    assert result.faces[0].resolution == 72
    small = np.asarray(Image.fromarray(sharp).resize((72, 72), Image.Resampling.LANCZOS))
    assert psnr(upscale(small, aligned=True, fast=True, reduce=1), result.image) > 45

    Image.fromarray(sharp).save("in.png")
    options = "--scale", 1, "--fast", "--reduce", 2.5, "--keep-background"
    assert gln("upscale", "in.png", "-o", "out.png", *options).status == 0
    wanted = upscale(sharp, 1, fast=True, reduce=2.5, keep_background=True)
    np.testing.assert_array_equal(Image.open("out.png"), wanted)


def test_a_clip_takes_no_factor(gln, small):
    small.save("in.gif", save_all=True, append_images=[small.rotate(5)])
    assert gln("upscale", "in.gif", "-o", "out", "--reduce", 2).failed_with("still pictures")


@pytest.mark.parametrize("factor", [0, 0.5, -2, 65, float("nan"), "3"])
def test_an_impossible_factor_is_refused(factor):
    with pytest.raises(InputError, match="reduce must be"):
        PhotoUpscaler(reduce=factor)


@given(
    shape=st.tuples(st.integers(40, 900), st.integers(40, 400)),
    factor=st.floats(1.1, 5),
    scale=st.sampled_from([1, 2, 4]),
)
def test_tiles_of_a_reduced_picture_land_in_their_places(bicubic_model, shape, factor, scale):
    def waves(zoom):
        y, x = (np.mgrid[: shape[0] * zoom, : shape[1] * zoom] + 0.5) / zoom
        return 0.5 + 0.2 * np.cos(y / 7) + 0.2 * np.cos(x / 7)

    result = upscale(waves(1), scale, model=bicubic_model, reduce=factor, detect=False)
    inner = np.s_[15 * scale : -15 * scale, 15 * scale : -15 * scale]
    assert largest_difference(result[inner], waves(scale)[inner]) < 0.008


@pytest.fixture(scope="module")
def bicubic_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "bicubic.keras"
    interpolator(4).save(path)
    return path


def test_strength_acts_on_the_background_in_proportion():
    small = data.coffee()[::4, ::4][:48, :100] / np.float32(510) + 0.25
    faithful, half, sharpest = (upscale(small, strength=share) for share in (0, 0.5, 1))
    assert (
        np.abs(np.diff(sharpest, axis=1)).mean() > 1.05 * np.abs(np.diff(faithful, axis=1)).mean()
    )
    assert largest_difference(half, (faithful + sharpest) / 2) < 0.02  # their tiles differ
    np.testing.assert_array_equal(upscale(small, strength=1, fast=True), faithful)


def test_what_a_head_covers_is_not_enlarged_twice(sharp):

    class Counting:
        def __init__(self, name):
            self.engine, self.components = open_model(name, "cpu"), {}
            self.spec = self.engine.spec

        def __call__(self, batch):
            calls.append(len(batch))
            return self.engine(batch)

    def tiles_enlarged(faces):
        calls.clear()
        pipeline = Pipeline(
            2, "face-x4", strength=1, detector=lambda _: [], open_background=Counting
        )
        pipeline.restore([pipeline.read(sharp[:170, 30:280])], faces)
        return sum(calls)

    calls = []
    assert tiles_enlarged([(30, 20, 120, 120)]) <= tiles_enlarged([]) * 2 / 3


TONES = {
    "sepia": ("#20100a", "#fff0d8", "#a07850"),
    "cyanotype": ("#08204a", "#f0f4f0", "#3070a8"),
    "night": ("black", "#c0ffc0", "#20a020"),
}


@pytest.mark.parametrize("tone", TONES)
def test_a_toned_face_keeps_its_one_tone(small, tone):
    ImageOps.colorize(small.convert("L"), *TONES[tone]).save(
        file := io.BytesIO(), "JPEG", quality=90
    )
    result = upscale(file.getvalue())
    brightness, colours = np.asarray(result.convert("L")).ravel(), np.reshape(result, (-1, 3))
    for level in range(30, 160, 10):
        assert colours[brightness == level].std(axis=0).max() < 1.5
