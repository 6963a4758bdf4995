"""The networks that `gln fit` can train, and how each likes to be trained."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import keras

from keras_gln.models import paper
from keras_gln.models.face import face_network
from keras_gln.models.photo import photo_network
from keras_gln.models.twostep import two_step


@dataclass(frozen=True)
class Architecture:
    build: Callable[[int], keras.Model]
    model_name: str  # what `build` calls its models, before the scale
    camera: str = "paper"
    has_lattice: bool = False
    # The paper's networks have no shortcut around their layers, so large steps wreck trained ones.
    fine_tuning_slowdown: float = 100


ARCHITECTURES = {
    "paper": Architecture(paper.gln, "gln8", has_lattice=True),
    "face": Architecture(face_network, "face", camera="realistic", fine_tuning_slowdown=20),
    "photo": Architecture(photo_network, "photo", camera="scene", fine_tuning_slowdown=10),
    "twostep": Architecture(two_step, "twostep", camera="twostep", fine_tuning_slowdown=10),
    "gln6": Architecture(partial(paper.gln, depth=6), "gln6", has_lattice=True),
    "gln4": Architecture(partial(paper.gln, depth=4), "gln4", has_lattice=True),
    "gn-only": Architecture(paper.gn_only, "gn_only"),
    "ln-only": Architecture(paper.ln_only, "ln_only", has_lattice=True),
}


def architecture_of(model: keras.Model) -> Architecture:
    """A user's own network is trained like the default one."""
    by_name = {architecture.model_name: architecture for architecture in ARCHITECTURES.values()}
    return by_name.get(model.name.rpartition("_x")[0], ARCHITECTURES["face"])
