"""Step 2 of the two-step method: restores the eyes, nose and mouth in step 1's output."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from keras_gln.media.pixels import fade, resize
from keras_gln.runtime.engine import Network
from keras_gln.spec import COMPONENT_SHAPES

LFW_FACE = 106  # pixels; the paper's patch sizes are for a face of this size
ZOOMS = (0.6, 1.5)  # a smaller face has no use for so much detail, and a larger one has more
LANDMARKS = {"left_eye": [0], "right_eye": [1], "nose": [2], "mouth": [3, 4]}


@dataclass(frozen=True)
class Component:
    """A part of a face, and the exposure that brings it into an autoencoder's range."""

    name: str
    place: tuple[slice, slice]
    level: float
    contrast: float

    def patch(self, plane: np.ndarray) -> np.ndarray:
        cut = resize(plane[self.place], *COMPONENT_SHAPES[self.name])
        return (0.5 + (cut - self.level) / self.contrast)[..., None]


def find_components(plane: np.ndarray) -> Iterator[Component]:
    """Those that lie wholly within this plane of luma."""
    from keras_gln.faces.mtcnn.detection import find_faces

    for face in find_faces(plane[..., None], smallest=ZOOMS[0] * LFW_FACE):
        zoom = np.sqrt(face.box[2:].prod()) / LFW_FACE
        if face.landmarks is None or not ZOOMS[0] <= zoom <= ZOOMS[1]:
            continue
        for name, shape in COMPONENT_SHAPES.items():
            size = np.round(zoom * np.array(shape)).astype(int)
            centre = face.landmarks[LANDMARKS[name]].mean(axis=0)[::-1]
            start = np.round(centre - size / 2).astype(int)
            if (start >= 0).all() and (start + size <= plane.shape).all():
                place = slice(start[0], start[0] + size[0]), slice(start[1], start[1] + size[1])
                cut = plane[place]
                yield Component(name, place, float(cut.mean()), 8 * float(cut.std()) + 0.05)


def restore_components(batch: np.ndarray, autoencoders: Mapping[str, Network]) -> np.ndarray:
    """Changes a batch of step 1's output in place. Without autoencoders, there is no step 2."""
    for picture in batch if autoencoders else ():
        plane = picture[..., 0].copy()
        for component in find_components(plane):
            picture[component.place] += _change(component, plane, autoencoders[component.name])
    return batch


def _change(component: Component, plane: np.ndarray, autoencoder: Network) -> np.ndarray:
    from scipy.ndimage import gaussian_filter  # slow to import, and only this preset needs it

    patch = component.patch(plane)
    change = (autoencoder(patch[None])[0] - patch)[..., 0]
    # The input fixes the shading. Changing only finer detail, and fading out, leaves no seam.
    change = component.contrast * (change - gaussian_filter(change, 1.5))
    shape = plane[component.place].shape
    edge = min(shape) / 3
    weight = np.outer(*(fade(length, edge, edge) for length in shape))
    return (weight * resize(change, *shape))[..., None]
