"""Halves a `.keras` file by storing large weights as float16, which Keras widens on loading."""

import io
import zipfile
from pathlib import Path

import h5py
import numpy as np

WEIGHTS = "model.weights.h5"
MIN_NARROWED = 5000  # values; smaller arrays save nothing, and include the most delicate layers


def write_compact(source: Path, target: Path) -> None:
    with (
        zipfile.ZipFile(source) as full,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as compact,
    ):
        for name in full.namelist():
            contents = full.read(name)
            compact.writestr(name, _narrowed(contents) if name == WEIGHTS else contents)


def _narrowed(weights: bytes) -> bytes:
    narrowed = io.BytesIO()
    with h5py.File(io.BytesIO(weights)) as full, h5py.File(narrowed, "w") as compact:

        def copy(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                compact.require_group(name).attrs.update(item.attrs)
            else:
                compact[name] = (
                    item[()].astype(np.float16) if item.size >= MIN_NARROWED else item[()]
                )

        full.visititems(copy)
    return narrowed.getvalue()
