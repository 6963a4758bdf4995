"""Picture quality, as the benchmark defines it: on 8-bit pictures, with no border cut.

PSNR and SSIM take grey or RGB. The first paper's other three metrics, WPSNR, NQM and IFC, take
grey: one result, or a stack of them, which then share the work on the ground truth. No maintained
library has those three, and the paper does not give its settings. Ours are the constants here, so
compare gains over bicubic with it, and not the figures themselves. Higher is better in each.
"""

from functools import lru_cache
from itertools import accumulate

import numpy as np
from scipy import fft, ndimage

SSIM_SIGMA, SSIM_RADIUS = 1.5, 5
STEADY_MEAN, STEADY_CONTRAST = (0.01 * 255) ** 2, (0.03 * 255) ** 2

WPSNR_PIXELS_PER_DEGREE = 120  # the finest detail lies at the eye's limit
NQM_PIXELS_PER_DEGREE = 32  # a 128-pixel face fills four degrees of the visual field
PEAK_FREQUENCY = 7.891  # cycles per degree, where the eye is most sensitive
IFC_WINDOWS = (17, 9, 5, 3)  # by octave, finest first
TINY = 1e-10


def psnr(ground_truth: np.ndarray, result: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB. A perfect result scores as if one level were off by one."""
    squared_error = np.square(np.subtract(ground_truth, result, dtype=np.float64)).sum()
    return float(10 * np.log10(255**2 * ground_truth.size / max(squared_error, 1)))


def ssim(ground_truth: np.ndarray, result: np.ndarray) -> float:
    """Structural similarity (Wang et al., 2004) in a Gaussian window, as a mean over channels."""
    x, y = (
        np.moveaxis(each, -1, 0).astype(np.float32, order="C") - 128
        for each in (ground_truth, result)
    )
    down, across = map(_windows, ground_truth.shape[:2])
    mean_x, mean_y, squares, products = down @ np.stack([x, y, x * x + y * y, x * y]) @ across.T
    covariance, variances = products - mean_x * mean_y, squares - mean_x**2 - mean_y**2
    mean_x, mean_y = mean_x + 128, mean_y + 128  # centred until now, to keep float32's precision
    brightness = (2 * mean_x * mean_y + STEADY_MEAN) / (mean_x**2 + mean_y**2 + STEADY_MEAN)
    structure = (2 * covariance + STEADY_CONTRAST) / (variances + STEADY_CONTRAST)
    return float(np.mean(brightness * structure))


def fine_detail(face: np.ndarray) -> float:
    """The variance of the Laplacian, in levels squared."""
    return float(ndimage.laplace(face.astype(np.float64), axes=(0, 1)).var())


@lru_cache(maxsize=4)
def _windows(length: int) -> np.ndarray:
    """A row for each window that lies wholly within `length` pixels."""
    every = ndimage.gaussian_filter1d(np.eye(length), SSIM_SIGMA, axis=0, radius=SSIM_RADIUS)
    return every[SSIM_RADIUS:-SSIM_RADIUS].astype(np.float32)


def wpsnr(ground_truth: np.ndarray, result: np.ndarray) -> np.ndarray:
    """PSNR of the error as weighted by the eye's contrast sensitivity, held at 1 below its peak."""
    frequency = WPSNR_PIXELS_PER_DEGREE * _polar(ground_truth.shape)[0]
    weight = _sensitivity(np.maximum(frequency, PEAK_FREQUENCY)) / _sensitivity(PEAK_FREQUENCY)
    error = fft.irfft2(
        weight.astype(np.float32) * fft.rfft2(ground_truth.astype(np.float32) - result),
        ground_truth.shape,
    )
    return _decibels(255**2 * ground_truth.size, error)


def nqm(ground_truth: np.ndarray, result: np.ndarray) -> np.ndarray:
    """Noise quality measure (Damera-Venkata et al., 2000): the SNR of what is visible, in dB."""
    (bands, contrasts), (result_bands, result_contrasts) = map(
        _contrast_pyramid, (ground_truth, result)
    )
    frequencies = 2.0 ** np.arange(1, 6) * NQM_PIXELS_PER_DEGREE / 128
    visible = 1 / (200 * _sensitivity(frequencies)).astype(np.float32)[:, None, None]
    masked = visible * (0.86 * (np.abs(contrasts) / visible - 1) + 0.3)
    unnoticed = np.abs(result_contrasts - contrasts) < masked
    seen = bands * (np.abs(contrasts) >= visible)
    result_seen = np.where(unnoticed, seen, result_bands * (np.abs(result_contrasts) >= visible))
    return _decibels(np.square(seen.sum(axis=0)).sum(), (seen - result_seen).sum(axis=-3))


def ifc(ground_truth: np.ndarray, result: np.ndarray) -> np.ndarray:
    """Information fidelity criterion (Sheikh, Bovik and de Veciana, 2005): log2(1 + SNR) a pixel.

    The vector form, on 3x3 blocks of four octaves by two orientations of a steerable pyramid.
    """
    planes = np.concatenate(
        [ground_truth[None], result.reshape(-1, *ground_truth.shape)], dtype=np.float64
    )
    spectra, bits = fft.rfft2(planes), np.zeros(len(planes) - 1)
    for number, band in enumerate(_steerable_filters(ground_truth.shape)):
        bands = _every_nth(2 ** (number // 2), band, spectra, ground_truth.shape)
        if min(bands.shape[1:]) >= 3:
            bits += _shared_bits(bands[0], bands[1:], IFC_WINDOWS[number // 2])
    return bits.reshape(result.shape[:-2]) / ground_truth.size


def _every_nth(
    step: int, band: np.ndarray, spectra: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Every `step`th row and column of a band. Only its low frequencies are worked on."""
    low = slice(shape[1] // (2 * step) + 1)
    rows = fft.ifft(band[:, low] * spectra[..., low], axis=-2)[:, ::step]
    return fft.irfft(rows, shape[1])[..., ::step]


@lru_cache(maxsize=16)
def _block_means(length: int, window: int) -> np.ndarray:
    """A row for the mean over `window` pixels around the centre of each block of three."""
    return ndimage.uniform_filter1d(np.eye(length), window, axis=0)[1 : length // 3 * 3 : 3]


def _shared_bits(given: np.ndarray, received: np.ndarray, window: int) -> np.ndarray:
    """The band is a scale mixture of Gaussians, sent through a local gain and added noise."""
    down, across = (_block_means(length, window) for length in given.shape)
    power, cross, received_power = (
        (down @ product @ across.T).reshape(-1, len(down) * len(across))
        for product in (given * given, given * received, received * received)
    )
    gain = np.maximum(cross, 0) / (power + TINY)
    noise = np.maximum(received_power - gain * cross, TINY)

    blocks = np.lib.stride_tricks.sliding_window_view(given, (3, 3))
    every = blocks.reshape(-1, 9)
    variances, axes = np.linalg.eigh(every.T @ every / len(every))
    variances = np.maximum(variances, TINY)
    scales = (np.square(blocks[::3, ::3].reshape(-1, 9) @ axes) / variances).mean(axis=1)
    ratios = (gain**2 * scales / noise).astype(np.float32)[..., None] * variances.astype(np.float32)
    return np.log2(1 + ratios).sum(axis=(1, 2), dtype=float)


def _contrast_pyramid(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Peli's: five octaves, and each as a share of the brightness that lies below it."""
    shape, spectrum = picture.shape[-2:], fft.rfft2(picture.astype(np.float32))
    layers = fft.irfft2(_octave_filters(shape) * spectrum[..., None, :, :], shape)
    below = np.stack(list(accumulate(np.moveaxis(layers, -3, 0)[:-1])), axis=-3)
    return layers[..., 1:, :, :], layers[..., 1:, :, :] / np.maximum(below, 1)


@lru_cache(maxsize=4)
def _octave_filters(shape: tuple[int, int]) -> np.ndarray:
    """A low pass, then raised cosines around 2 to 32 cycles in 128 pixels."""
    octave = np.log2(np.maximum(128 * _polar(shape)[0], 1))
    return np.stack([_bump(octave - centre) ** 2 for centre in range(6)], dtype=np.float32)


@lru_cache(maxsize=4)
def _steerable_filters(shape: tuple[int, int]) -> list[np.ndarray]:
    radius, angle = _polar(shape)
    octave = np.log2(np.maximum(4 * radius, TINY))
    turns = (1j * np.cos(angle) ** 5, 1j * np.sin(angle) ** 5)
    return [_bump(octave + level) * turn for level in range(len(IFC_WINDOWS)) for turn in turns]


@lru_cache(maxsize=4)
def _polar(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each `rfft2` bin's cycles per pixel, and its direction."""
    down, across = fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
    return np.hypot(down, across), np.arctan2(down, across)


def _bump(octaves: np.ndarray) -> np.ndarray:
    return np.cos(np.pi / 2 * octaves.clip(-1, 1))


def _sensitivity(cycles_per_degree: np.ndarray | float) -> np.ndarray:
    """Mannos and Sakrison (1974)."""
    scaled = 0.114 * np.asarray(cycles_per_degree)
    return 2.6 * (0.0192 + scaled) * np.exp(-(scaled**1.1))


def _decibels(energy: float, error: np.ndarray) -> np.ndarray:
    return 10 * np.log10(max(energy, 1) / np.maximum(np.square(error).sum((-2, -1), float), 1))
