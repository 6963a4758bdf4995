"""The first paper's other three metrics, on 8-bit grey pictures. Higher is better in each.

No maintained library has them, and the paper does not give its settings. Ours are the constants
here, so compare gains over bicubic with it, and not the figures themselves.
"""

from functools import lru_cache

import numpy as np
from scipy import fft, ndimage

WPSNR_PIXELS_PER_DEGREE = 120  # the finest detail lies at the eye's limit
NQM_PIXELS_PER_DEGREE = 32  # a 128-pixel face fills four degrees of the visual field
PEAK_FREQUENCY = 7.891  # cycles per degree, where the eye is most sensitive
IFC_WINDOWS = (17, 9, 5, 3)  # by octave, finest first
TINY = 1e-10


def wpsnr(truth: np.ndarray, result: np.ndarray) -> float:
    """PSNR of the error as weighted by the eye's contrast sensitivity, held at 1 below its peak."""
    frequency = WPSNR_PIXELS_PER_DEGREE * _polar(truth.shape)[0]
    weight = _sensitivity(np.maximum(frequency, PEAK_FREQUENCY)) / _sensitivity(PEAK_FREQUENCY)
    error = fft.irfft2(weight * fft.rfft2(truth.astype(np.float64) - result), truth.shape)
    return _decibels(255**2 * truth.size, error)


def nqm(truth: np.ndarray, result: np.ndarray) -> float:
    """Noise quality measure (Damera-Venkata et al., 2000): the SNR of what is visible, in dB."""
    (bands, contrasts), (result_bands, result_contrasts) = map(_contrast_pyramid, (truth, result))
    frequencies = 2.0 ** np.arange(1, 6) * NQM_PIXELS_PER_DEGREE / 128
    visible = 1 / (200 * _sensitivity(frequencies))[:, None, None]
    masked = visible * (0.86 * (np.abs(contrasts) / visible - 1) + 0.3)
    unnoticed = np.abs(result_contrasts - contrasts) < masked
    seen = bands * (np.abs(contrasts) >= visible)
    result_seen = np.where(unnoticed, seen, result_bands * (np.abs(result_contrasts) >= visible))
    return _decibels(np.square(seen.sum(axis=0)).sum(), (seen - result_seen).sum(axis=0))


def ifc(truth: np.ndarray, result: np.ndarray) -> float:
    """Information fidelity criterion (Sheikh, Bovik and de Veciana, 2005): log2(1 + SNR) a pixel.

    The vector form, on 3x3 blocks of four octaves by two orientations of a steerable pyramid.
    """
    spectra = fft.rfft2(np.stack([truth, result]).astype(np.float64))
    bits = 0.0
    for number, band in enumerate(_steerable_filters(truth.shape)):
        step = 2 ** (number // 2)
        given, received = fft.irfft2(band * spectra, truth.shape)[:, ::step, ::step]
        if min(given.shape) >= 3:
            bits += _shared_bits(given, received, IFC_WINDOWS[number // 2])
    return bits / truth.size


def _shared_bits(given: np.ndarray, received: np.ndarray, window: int) -> float:
    """The band is a scale mixture of Gaussians, sent through a local gain and added noise."""
    rows, columns = (length // 3 * 3 for length in given.shape)
    products = np.stack([given * given, given * received, received * received])
    local = ndimage.uniform_filter(products, (1, window, window))[:, 1:rows:3, 1:columns:3]
    power, cross, received_power = local.reshape(3, -1)
    gain = np.maximum(cross, 0) / (power + TINY)
    noise = np.maximum(received_power - gain * cross, TINY)

    blocks = np.lib.stride_tricks.sliding_window_view(given, (3, 3))
    every = blocks.reshape(-1, 9)
    variances, axes = np.linalg.eigh(every.T @ every / len(every))
    variances = np.maximum(variances, TINY)
    scales = (np.square(blocks[::3, ::3].reshape(-1, 9) @ axes) / variances).mean(axis=1)
    return float(np.log2(1 + np.outer(gain**2 * scales / noise, variances)).sum())


def _contrast_pyramid(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Peli's: five octaves, and each as a share of the brightness that lies below it."""
    layers = fft.irfft2(_octave_filters(picture.shape) * fft.rfft2(picture), picture.shape)
    return layers[1:], layers[1:] / np.maximum(np.cumsum(layers, axis=0)[:-1], 1)


@lru_cache(maxsize=4)
def _octave_filters(shape: tuple[int, int]) -> np.ndarray:
    """A low pass, then raised cosines around 2 to 32 cycles in 128 pixels."""
    octave = np.log2(np.maximum(128 * _polar(shape)[0], 1))
    return np.stack([_bump(octave - centre) ** 2 for centre in range(6)])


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


def _decibels(energy: float, error: np.ndarray) -> float:
    return float(10 * np.log10(max(energy, 1) / max(np.square(error).sum(), 1)))
