"""Plain computations to check the product against. Nothing here imports it."""

import numpy as np
from scipy import ndimage


def psnr(truth, result):
    error = np.mean((np.asarray(truth, float) - np.asarray(result, float)) ** 2)
    return 10 * np.log10(255**2 / error) if error else np.inf


def largest_difference(first, second):
    first, second = np.asarray(first, float), np.asarray(second, float)
    assert first.shape == second.shape
    return np.abs(first - second).max()


def blur_and_sample(face, scale, sigma):
    """Blur with a Gaussian centred between pixels, then keep the middle of each block."""
    radius = int(np.ceil(3 * sigma))
    kernel = np.exp(-((np.arange(2 * radius) - radius + 0.5) ** 2) / (2 * sigma**2))
    blurred = ndimage.correlate(
        np.asarray(face, float), np.outer(kernel, kernel) / kernel.sum() ** 2, mode="reflect"
    )
    return blurred[scale // 2 :: scale, scale // 2 :: scale]
