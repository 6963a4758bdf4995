"""Makes the examples that the reduction network learns from: scans, and sharp pictures like them.

python benchmarks/simulated_scans.py OUT.npz COUNT SEED scenes/train ffhq/train

Each scan is labelled by restoring it with `photo-x4` from every one of a ladder of sizes.
"""

import io
import string
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from PIL.Image import Resampling
from scipy.ndimage import gaussian_filter

from keras_gln.data.camera import Camera, scan_camera
from keras_gln.evaluate.metrics import psnr
from keras_gln.media.pixels import from_levels, luma, resize_channels, to_8_bits
from keras_gln.runtime.engine import Engine
from keras_gln.runtime.local import open_model

SIDE, LABELLED, BORDER = 144, 128, 8  # of an example, of its middle, and what of that is not scored
SIZES = (128, 100, 80, 64, 48, 40, 32, 24, 16)
FACTORS = LABELLED / np.array(SIZES)
SCAN_SHARE, FINE_SHARE = 0.6, 0.2  # of the examples, and of the scans
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE][..., None].astype(np.float32)

rng = np.random.default_rng(0)


def sometimes(share: float) -> bool:
    return rng.random() < share


def colour() -> tuple[int, ...]:
    grey = rng.choice([0, 255, rng.integers(256)])
    return tuple(rng.integers(256, size=3).tolist()) if sometimes(0.4) else (int(grey),) * 3


def clouds(cells: int) -> np.ndarray:
    return resize_channels(rng.normal(size=(cells, cells, 1)).astype(np.float32), SIDE, SIDE)


def cut(path: Path) -> np.ndarray:
    picture = Image.open(path).convert("RGB")
    side = SIDE if sometimes(0.4) else round(rng.uniform(SIDE, min(*picture.size, 2.5 * SIDE)))
    left, top = (int(rng.integers(length - side + 1)) for length in picture.size)
    box = left, top, left + side, top + side
    return from_levels(np.asarray(picture.crop(box).resize((SIDE, SIDE), Resampling.LANCZOS)))


def behind_a_fence(pixels: np.ndarray) -> np.ndarray:
    pitch = int(rng.integers(4, 17))
    turn = 0 if sometimes(0.6) else rng.uniform(0, np.pi)
    width, wires = 1 if sometimes(0.7) else rng.uniform(0.7, 1 + pitch / 8), np.zeros_like(ROWS)
    for angle in (turn, turn + np.pi / 2)[: 1 + sometimes(0.8)]:
        along = ROWS * np.sin(angle) + COLUMNS * np.cos(angle)
        wires = np.maximum(wires, (width / 2 + 0.5 - abs(along % pitch - pitch // 2)).clip(0, 1))
    shade = 0 if sometimes(0.7) else np.array(colour()) / 255
    return pixels + rng.uniform(0.12, 0.4 if sometimes(0.6) else 1) * wires * (shade - pixels)


def with_fabric(pixels: np.ndarray) -> np.ndarray:
    """Unlike a paper's texture, it bends with its folds and ends at an edge."""
    pitch, turn, threads = rng.uniform(2.3, 9), rng.uniform(0, np.pi), np.zeros_like(ROWS)
    for angle in (turn, turn + np.pi / 2)[: 1 + sometimes(0.7)]:
        along = ROWS * np.sin(angle) + COLUMNS * np.cos(angle) + rng.uniform(1, 5) * clouds(4)
        threads += np.tanh(rng.uniform(1, 3) * np.cos(2 * np.pi / pitch * along))
    threads += rng.uniform(0, 0.8) * rng.normal(size=threads.shape)
    cloth = rng.uniform(0.15, 0.8) + rng.normal(0, 0.08, 3)
    cloth = cloth * (1 + 0.15 * clouds(5)) * (1 + rng.uniform(0.04, 0.35) * threads)
    shape = clouds(3)
    return pixels + (40 * (shape - np.quantile(shape, rng.uniform(0.2, 0.7)))).clip(0, 1) * (
        cloth - pixels
    )


def with_text(pixels: np.ndarray, lines: int) -> np.ndarray:
    picture, size = Image.fromarray(to_8_bits(pixels)), int(rng.integers(8, 22))
    draw, font, ink = ImageDraw.Draw(picture), ImageFont.load_default(size), colour()
    top = rng.uniform(0, max(4, SIDE - 1.3 * size * lines))
    if sometimes(0.4):
        draw.rectangle((0, top, SIDE, top + 1.3 * size * lines), colour())
    for line in range(lines):
        words = "".join(rng.choice(list(string.ascii_letters + 10 * " "), 40))
        draw.text((rng.uniform(-5, 20), top + 1.3 * size * line), words, ink, font)
    return from_levels(np.asarray(picture))


def graphic() -> np.ndarray:
    fine = int(rng.choice([1, 3]))  # with hard edges, or with smooth ones
    picture = Image.new("RGB", (fine * SIDE, fine * SIDE), colour())
    draw = ImageDraw.Draw(picture)
    for _ in range(rng.integers(12)):
        corners = np.sort(rng.uniform(-20, SIDE + 20, (2, 2)) * fine, axis=0).ravel().tolist()
        shape = draw.ellipse if sometimes(0.5) else draw.rectangle
        shape(corners, colour() if sometimes(0.6) else None, colour(), fine * int(rng.integers(3)))
    return from_levels(np.asarray(picture.resize((SIDE, SIDE))))


def with_shallow_focus(pixels: np.ndarray, behind: np.ndarray) -> np.ndarray:
    sigma = rng.uniform(1.2, 7)
    x, y = rng.uniform(0.2 * SIDE, 0.8 * SIDE, 2)
    inside = rng.uniform(0.22, 0.45) * SIDE + 6 * clouds(5) - np.hypot(COLUMNS - x, ROWS - y)
    soft = gaussian_filter(behind, (sigma, sigma, 0))
    return soft + (inside / rng.uniform(1, 8)).clip(0, 1) * (pixels - soft)


def ground_truth(folders: Sequence[Sequence[Path]], is_scan: bool) -> np.ndarray:
    def photo() -> np.ndarray:
        paths = folders[0 if sometimes(0.6) else int(rng.integers(1, len(folders)))]
        return cut(paths[int(rng.integers(len(paths)))])

    often = 0.03 if is_scan else 0.1  # these are what a sharp picture could be mistaken by
    pixels = graphic() if sometimes(often / 2) else photo()
    if sometimes(often):
        pixels = with_fabric(pixels)
    if sometimes(1.5 * often) and pixels.std() > 0.1:
        pixels = with_shallow_focus(pixels, pixels if sometimes(0.5) else photo())
    if sometimes(often):
        pixels = with_text(pixels, int(rng.integers(1, 12)))
    if not is_scan and sometimes(often):
        pixels = behind_a_fence(pixels)
    return to_8_bits(luma(pixels) if sometimes(0.35) else pixels)


def good_camera() -> Camera:
    return Camera(
        resampler=Resampling.BICUBIC,
        defocus=rng.uniform(0, 0.85) * sometimes(0.4),
        sharpening=rng.uniform(0.2, 1.5) * sometimes(0.25),
        grain=rng.uniform(0, 1.4) * sometimes(0.3),
        grain_size=rng.uniform(0.2, 0.8),
        jpeg_quality=round(rng.triangular(10, 90, 98)) if sometimes(0.5) else None,
        jpeg_offset=(int(rng.integers(16)), int(rng.integers(16))),
    )


def fine_camera() -> Camera:
    """A scan that was reduced for the web: sharp, under grain that is fine or faint."""
    return replace(
        good_camera(),
        grain=rng.triangular(2.2, 3.5, 10),
        grain_size=rng.triangular(0.1, 0.45, 1.1),
        grain_colour=rng.random() ** 2,
        paper=rng.uniform(1, 4) * sometimes(0.3),
        paper_pitch=rng.uniform(2, 4.5),
        paper_axes=int(rng.integers(4)),
        stripes=rng.uniform(0.5, 2) * sometimes(0.2),
        jpeg_quality=int(rng.integers(75, 98)) if sometimes(0.7) else None,
    )


def aged(pair: np.ndarray, is_grainy: bool) -> np.ndarray:
    """The ground truth and its copy, both faded, toned and mounted alike."""
    if pair.shape[-1] == 3 and sometimes(
        0.3
    ):  # weak dyes under coloured grain, as in an autochrome
        tints = pair - luma(pair)
        pair = (
            pair
            + rng.uniform(-0.7, 0) * tints[0]
            + rng.uniform(-0.8, 1.5) * (tints - tints[0]) * is_grainy
        )
    if sometimes(0.35):  # deep shadows and burnt highlights, which hide grain
        pair = pair * (1 + rng.uniform(0.2, 0.7) * clouds(3)).clip(0.05, 1.3)
        pair = (pair - rng.uniform(0, 0.1)).clip(0, 1)
    if sometimes(0.5):
        pair = pair.clip(0, 1) ** np.exp(rng.normal(0.1, 0.3))
        contrast = rng.uniform(0.6, 1.1)
        pair = contrast * pair + rng.random() * (1 - contrast)
    if sometimes(0.4):
        pair = pair * rng.uniform(0.65, 1.05, 3)
    pair = np.broadcast_to(pair, (2, SIDE, SIDE, 3)).copy()
    if sometimes(0.08):
        pair[:, : rng.integers(8, 56)] = np.array(colour()) / 255
    return to_8_bits(pair)


def copied(levels: np.ndarray, is_scan: bool) -> np.ndarray:
    """As pictures are passed on: with dust, a caption, a palette or one more compression."""
    picture = Image.fromarray(levels)
    if is_scan and sometimes(0.2):
        for x, y, size in rng.uniform(0, (SIDE, SIDE, 2), (rng.integers(12), 3)).tolist():
            ImageDraw.Draw(picture).ellipse((x, y, x + size, y + size), (225, 220, 210))
    if sometimes(0.1):
        picture = picture.filter(ImageFilter.UnsharpMask(1, int(rng.integers(20, 70)), 0))
    if sometimes(0.04):
        picture = picture.quantize(int(rng.integers(64, 256))).convert("RGB")
    if sometimes(0.2):
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(65, 96)))
        picture = Image.open(file)
    return np.asarray(picture)


def gains(truth: np.ndarray, scan: np.ndarray, engine: Engine) -> list[float]:
    """In dB over the scan, for each of the sizes."""
    middle = (slice((SIDE - LABELLED) // 2, (SIDE + LABELLED) // 2),) * 2
    scored = (slice(BORDER, -BORDER),) * 2
    truth, picture, scores = truth[middle][scored], Image.fromarray(scan[middle]), []
    for size in SIZES:
        small = from_levels(np.asarray(picture.resize((size, size), Resampling.LANCZOS)))
        restored = Image.fromarray(to_8_bits(engine(small[None])[0])).resize(picture.size)
        scores.append(psnr(truth, np.asarray(restored)[scored]))
    return [score - psnr(truth, scan[middle][scored]) for score in scores]


def example(folders: Sequence[Sequence[Path]], engine: Engine) -> tuple[np.ndarray, list[float]]:
    """A picture and its gains. A sharp picture has none."""
    is_scan = sometimes(SCAN_SHARE)
    truth = ground_truth(folders, is_scan)
    camera = scan_camera(rng) if is_scan else good_camera()
    if is_scan and sometimes(FINE_SHARE):
        camera = fine_camera()
    truth, picture = aged(
        np.stack([from_levels(truth), camera.shoot(truth, 1, rng)]), camera.grain > 2
    )
    picture = copied(picture, is_scan)
    if not is_scan:
        return picture, [np.nan] * len(SIZES)
    labels = gains(truth, picture, engine)
    return to_8_bits(with_text(from_levels(picture), 1)) if sometimes(0.05) else picture, labels


if __name__ == "__main__":
    out, count, seed, *sources = sys.argv[1:]
    rng = np.random.default_rng(int(seed))
    files = [sorted(Path(source).iterdir()) for source in sources]
    photo_x4 = open_model("photo-x4", "cpu")
    pictures, labelled = zip(*(example(files, photo_x4) for _ in range(int(count))), strict=True)
    np.savez(out, pictures=pictures, gains=labelled)
