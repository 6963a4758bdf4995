"""Colour that a file states by tags, as an ICC profile for formats that have no such tags."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

Curve = Callable[[np.ndarray], np.ndarray]  # from levels to linear light, with white at 1

# White, red, green and blue as (x, y), by their number in ITU-T H.273.
D65 = (0.3127, 0.329)
SRGB_PRIMARIES = (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
PRIMARIES = {
    5: (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
PQ, HLG = 16, 18
HDR_WHITE = 203  # cd/m², from ITU-R BT.2408
KNEE = 0.6  # the share of white above which HDR is squeezed into what a profile can show


def is_like_srgb(primaries: int, transfer: int) -> bool:
    """Viewers show the remaining curves, which are video's, as they do sRGB."""
    return primaries not in PRIMARIES and transfer not in (*GAMMAS, PQ, HLG)


def profile_of(chunks: Mapping[bytes, bytes], is_grey: bool) -> bytes | None:
    """A profile that says what these PNG chunks do, unless they say sRGB."""
    if b"cICP" in chunks:
        return _of_code_points(chunks[b"cICP"], is_grey)
    if b"sRGB" in chunks or b"gAMA" not in chunks:
        return None
    gamma = 1e5 / max(1, int.from_bytes(chunks[b"gAMA"]))
    primaries = tuple(np.frombuffer(chunks.get(b"cHRM", b""), ">u4") / 1e5) or SRGB_PRIMARIES
    if np.allclose((gamma, *primaries), (2.2, *SRGB_PRIMARIES), rtol=0.01):
        return None
    return _profile(primaries, lambda levels: levels**gamma, is_grey)


@lru_cache(maxsize=4)
def _of_code_points(cicp: bytes, is_grey: bool) -> bytes | None:
    primaries, transfer = cicp[:2]
    if is_like_srgb(primaries, transfer):
        return None
    return _profile(PRIMARIES.get(primaries, SRGB_PRIMARIES), _curve(transfer), is_grey)


def _curve(transfer: int) -> Curve:
    if transfer in GAMMAS:
        return lambda levels: levels ** GAMMAS[transfer]
    if transfer in (PQ, HLG):
        return lambda levels: _rolled_off((_pq if transfer == PQ else _hlg)(levels) / HDR_WHITE)
    return lambda levels: np.where(
        levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4
    )


def _pq(levels: np.ndarray) -> np.ndarray:
    """In cd/m², by SMPTE ST 2084."""
    root = levels ** (32 / 2523)
    return 10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)


def _hlg(levels: np.ndarray) -> np.ndarray:
    """In cd/m² on the reference display of ITU-R BT.2100, taking each channel alone."""
    upper = (np.exp((levels - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(levels <= 0.5, levels**2 / 3, upper) ** 1.2


def _rolled_off(light: np.ndarray) -> np.ndarray:
    excess = (light - KNEE).clip(0) / (1 - KNEE)
    return np.minimum(light, KNEE) + (1 - KNEE) * excess / (1 + excess)


def _profile(primaries: tuple[float, ...], curve: Curve, is_grey: bool) -> bytes:
    import imagecodecs

    return imagecodecs.cms_profile(
        "gray" if is_grey else "rgb",
        whitepoint=primaries[:2],
        primaries=None if is_grey else primaries[2:],
        transferfunction=np.rint(0xFFFF * curve(np.linspace(0, 1, 1024))).astype(np.uint16),
    )
