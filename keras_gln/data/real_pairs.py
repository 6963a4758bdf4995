"""A camera's own low-resolution pictures, each beside the sharp picture of the same name."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from keras_gln.data.cache import DiskCache
from keras_gln.data.folders import list_pictures
from keras_gln.data.portraits import SHARP_ENOUGH, levels_of, plain_picture
from keras_gln.errors import InputError
from keras_gln.media.files import naming, read_picture
from keras_gln.media.pixels import BICUBIC
from keras_gln.threads import in_parallel

logger = logging.getLogger(__name__)

NAMED = 20  # of the pictures that have no partner
SHAPE_TOLERANCE = 0.05
FARTHEST_SHIFT = 1  # whole pixels of the low-resolution picture
LEAST_LIKENESS = 0.7  # a poor camera's pairs score over 0.9, and two aligned strangers about 0.4

Pair = tuple[np.ndarray, np.ndarray]  # 8-bit: the low-resolution picture, and its ground truth


class RealPairs:
    """Reads every pair once, and names and leaves out those that are missing or out of line.

    Attributes:
        paths: The sharp pictures that are left.
    """

    def __init__(
        self, paths: Sequence[Path], low_res_folder: Path, scale: int, colour: bool
    ) -> None:
        partners = _match(paths, list_pictures(low_res_folder))
        if not partners:
            raise InputError(
                f"{low_res_folder}: no picture has the name of a sharp one, like {paths[0]}"
            )
        _name([path for path in paths if path not in partners], f"no partner in {low_res_folder}")
        self._cache = DiskCache(partial(_read_pair, partners, scale, colour))
        problems = dict(zip(partners, in_parallel(self._problem, partners), strict=True))
        self.paths = [path for path, problem in problems.items() if not problem]
        if not self.paths:
            raise InputError(f"none of the pairs can be used; {next(iter(problems.values()))}")
        for problem in filter(None, problems.values()):
            logger.warning("skipping %s", problem)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Pair:
        return self._cache[self.paths[index]]

    def _problem(self, path: Path) -> str | None:
        try:
            self._cache[path]
        except InputError as error:
            return str(error)
        return None


def name_strays(folder: Path, low_res_folder: Path) -> None:
    """Warn of low-resolution pictures that have no sharp one, in any split."""
    low_res = list_pictures(low_res_folder)
    matched = set(_match(list_pictures(folder, low_res_folder), low_res).values())
    if matched:  # or else `RealPairs` refuses the folder
        _name([path for path in low_res if path not in matched], f"no partner in {folder}")


def _name(paths: Sequence[Path], reason: str) -> None:
    for path in paths[:NAMED]:
        logger.warning("skipping %s: %s", path, reason)
    if len(paths) > NAMED:
        logger.warning("skipping %d more with %s", len(paths) - NAMED, reason)


def _match(sharp: Sequence[Path], low_res: Sequence[Path]) -> dict[Path, Path]:
    """By name without the suffix. Where names repeat, as many folders as it takes count too."""
    partners: dict[Path, Path] = {}
    depth = 1
    while sharp and low_res and depth <= max(len(path.parts) for path in sharp):
        groups: dict[tuple[str, ...], tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for side, paths in enumerate((sharp, low_res)):
            for path in paths:
                groups[(*path.parent.parts, path.stem)[-depth:]][side].append(path)
        sharp, low_res, depth = [], [], depth + 1
        for ours, theirs in groups.values():
            if len(ours) == len(theirs) == 1:
                partners[ours[0]] = theirs[0]
            elif ours and theirs:
                sharp += ours
                low_res += theirs
    return dict(sorted(partners.items()))


def _read_pair(partners: Mapping[Path, Path], scale: int, colour: bool, path: Path) -> Pair:
    """The ground truth is the whole sharp picture, at `scale` times the size of its partner."""
    low_res = read_picture(
        partners[path], lambda low_res: plain_picture(low_res, colour, low_res.size)
    )
    size = scale * low_res.width, scale * low_res.height
    sharp = read_picture(path, partial(plain_picture, colour=colour, enough=(max(size),) * 2))
    with naming(path):
        if abs(np.log(sharp.width / sharp.height * size[1] / size[0])) > SHAPE_TOLERANCE:
            raise InputError(f"its shape is not that of {partners[path]}")
        if sharp.width < SHARP_ENOUGH * size[0]:
            raise InputError(
                f"at {sharp.width}x{sharp.height} it is too small to be the x{scale} ground truth "
                f"of {partners[path]}, which is {low_res.width}x{low_res.height}"
            )
        high_res = sharp.resize(size, BICUBIC)
        shift, likeness = alignment(low_res, high_res.reduce(scale))
        if likeness < LEAST_LIKENESS:
            raise InputError(f"{partners[path]} does not show the same picture")
        if shift > FARTHEST_SHIFT:
            raise InputError(f"{partners[path]} is out of line by about {shift} of its pixels")
    pair = levels_of(low_res), levels_of(high_res)
    if pair[0].shape[-1] == pair[1].shape[-1]:
        return pair
    return levels_of(low_res.convert("L")), levels_of(
        high_res.convert("L")
    )  # colour is not invented


def alignment(first: Image.Image, second: Image.Image) -> tuple[int, float]:
    """The shift at which two pictures' outlines agree best, and their correlation there.

    Outlines are a band of middle frequencies, so tint, exposure, noise and blur count for little.
    """
    planes = np.stack([np.asarray(each.convert("L"), float) for each in (first, second)])
    fine, coarse = (ndimage.gaussian_filter(planes, (0, sigma, sigma)) for sigma in (1, 3))
    outlines = fine - coarse
    strengths = np.sqrt(np.square(outlines).mean((1, 2)))
    if strengths[1] < 0.5:  # a flat picture lines up with anything
        return 0, 1.0
    spectra = np.fft.rfft2(outlines)
    products = np.fft.irfft2(spectra[0] * spectra[1].conj(), planes.shape[1:])
    peak = np.array(np.unravel_index(products.argmax(), products.shape))
    likeness = products.max() / products.size / max(strengths.prod(), 1e-9)
    return int(np.minimum(peak, products.shape - peak).max()), float(likeness)
