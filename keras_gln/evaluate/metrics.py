"""Picture quality, as the benchmark defines it: on 8-bit grey or RGB, with no border cut."""

from functools import lru_cache

import numpy as np
from scipy import ndimage

SSIM_SIGMA, SSIM_RADIUS = 1.5, 5
STEADY_MEAN, STEADY_CONTRAST = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def psnr(truth: np.ndarray, result: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB. A perfect result scores as if one level were off by one."""
    squared_error = np.square(np.subtract(truth, result, dtype=np.float64)).sum()
    return float(10 * np.log10(255**2 * truth.size / max(squared_error, 1)))


def ssim(truth: np.ndarray, result: np.ndarray) -> float:
    """Structural similarity (Wang et al., 2004) in a Gaussian window, as a mean over channels."""
    x, y = (
        np.moveaxis(each, -1, 0).astype(np.float32, order="C") - 128 for each in (truth, result)
    )
    down, across = map(_windows, truth.shape[:2])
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
