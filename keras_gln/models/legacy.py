"""Gives a spec to the models that this package saved before it stored one."""

import re
from dataclasses import replace

import keras

from keras_gln.models.specs import spec_of
from keras_gln.models.twostep import two_step_spec
from keras_gln.spec import Spec

# Their names are all that they say of their kind. The luma `face` and `photo` networks are no
# longer in the registry, and need nothing from it: their files hold their layers.
ARCHITECTURES = {
    "gln8": "paper",
    "gln6": "gln6",
    "gln4": "gln4",
    "gn_only": "gn-only",
    "ln_only": "ln-only",
    "twostep": "twostep",
}


def legacy_spec(model: keras.Model) -> Spec | None:
    architecture = ARCHITECTURES.get(re.sub(r"_x[48]$", "", model.name))
    if architecture is None:
        return None
    measured = spec_of(model)
    if architecture == "twostep":
        return two_step_spec(measured.scale)
    return replace(measured, architecture=architecture)
