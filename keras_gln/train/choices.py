"""Turns the names in a user's settings into a model, a recipe and a camera."""

import math
from dataclasses import replace
from typing import TypeVar

import keras

from keras_gln.data.camera import CameraSource, paper_camera, random_camera, two_step_camera
from keras_gln.data.framing import (
    Framing,
    aligned_framing,
    patch_framing,
    scene_framing,
    varied_framing,
)
from keras_gln.errors import InputError
from keras_gln.presets.loading import load
from keras_gln.spec import DEFAULT_SCALE
from keras_gln.train.architectures import ARCHITECTURES, Architecture, architecture_of
from keras_gln.train.recipes import RECIPES, Recipe
from keras_gln.train.settings import Settings

T = TypeVar("T")

CAMERAS = {
    "paper": (paper_camera, aligned_framing),
    "realistic": (random_camera, varied_framing),
    "scene": (random_camera, scene_framing),
    "twostep": (two_step_camera, patch_framing),
}


def starting_model(settings: Settings) -> tuple[keras.Model, Architecture]:
    architecture = _choose(ARCHITECTURES, settings.arch or "paper", "architecture")
    if settings.init:
        model = load(settings.init)
        if settings.arch and architecture_of(model) != architecture:
            raise InputError(f"{settings.init} is not a {settings.arch} network; leave out --arch")
        return model, architecture_of(model)
    model = architecture.build(settings.scale or DEFAULT_SCALE)
    if settings.transfer:
        weights = load(settings.transfer).get_weights()
        if [array.shape for array in weights] != [variable.shape for variable in model.weights]:
            raise InputError(
                f"the weights of {settings.transfer} do not fit the network {model.name}"
            )
        model.set_weights(weights)
    return model, architecture


def chosen_recipe(settings: Settings, architecture: Architecture, replicas: int) -> Recipe:
    recipe = _choose(RECIPES, settings.recipe, "recipe")
    if settings.init:
        recipe = recipe.slowed(architecture.fine_tuning_slowdown)
    batch_size = settings.batch_size or replicas * math.ceil(recipe.batch_size / replicas)
    if batch_size % replicas:
        raise InputError(f"--batch-size {batch_size} cannot be split among {replicas} devices")
    return replace(
        recipe,
        learning_rate=settings.learning_rate or recipe.learning_rate,
        batch_size=batch_size,
        weight_decay=settings.weight_decay,
    )


def chosen_camera(settings: Settings, architecture: Architecture) -> tuple[CameraSource, Framing]:
    return _choose(CAMERAS, settings.camera or architecture.camera, "camera")


def _choose(options: dict[str, T], name: str, kind: str) -> T:
    if name not in options:
        raise InputError(f"{name}: no such {kind}; choose from {', '.join(options)}")
    return options[name]
