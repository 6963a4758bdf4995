"""Picture quality, as the benchmark defines it: on 8-bit grey faces, with no border cut."""

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity


def psnr(truth: np.ndarray, result: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB. A perfect result scores as if one pixel were off by one."""
    squared_error = np.square(truth.astype(np.float64) - result).sum()
    return float(10 * np.log10(255**2 * truth.size / max(squared_error, 1)))


def ssim(truth: np.ndarray, result: np.ndarray) -> float:
    """Structural similarity, with the Gaussian window of Wang et al. (2004)."""
    return float(
        structural_similarity(
            truth,
            result,
            data_range=255,
            gaussian_weights=True,
            sigma=1.5,
            use_sample_covariance=False,
        )
    )


def fine_detail(face: np.ndarray) -> float:
    """The variance of the Laplacian, in grey levels squared."""
    return float(ndimage.laplace(face.astype(np.float64)).var())
