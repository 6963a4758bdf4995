"""A training run, from settings to a saved model."""

import json
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

import keras

from keras_gln.data.camera import paper_camera, random_camera
from keras_gln.data.dataset import face_dataset
from keras_gln.data.download import default_faces
from keras_gln.data.framing import aligned_framing, varied_framing
from keras_gln.errors import InputError
from keras_gln.geometry import DEFAULT_SCALE, check_scale
from keras_gln.pipeline.files import whole_file
from keras_gln.presets.loading import load, model_scale
from keras_gln.train.architectures import ARCHITECTURES, Architecture, architecture_of
from keras_gln.train.lattice import Lattice
from keras_gln.train.loop import WholeModel, train_stage
from keras_gln.train.monitor import MODEL_FILE, Monitor
from keras_gln.train.recipes import RECIPES, Budget, Recipe
from keras_gln.train.settings import Settings

T = TypeVar("T")

DEFAULT_STEPS = 10_000
CAMERAS = {"paper": (paper_camera, aligned_framing), "realistic": (random_camera, varied_framing)}


@dataclass(frozen=True)
class Outcome:
    model_path: Path
    steps: int
    minutes: float
    val_psnr: float
    bicubic_psnr: float


def fit(settings: Settings) -> Outcome:
    """Train, leaving the best model, a sample sheet, logs and `run.json` in the run's folder."""
    start = time.monotonic()
    keras.utils.set_random_seed(settings.seed)
    model, architecture = _starting_model(settings)
    scale = check_scale(model_scale(model), settings.scale, settings.init)
    recipe = _recipe(settings, architecture)
    camera, framing = _choose(CAMERAS, settings.camera or architecture.camera, "camera")
    out = settings.out or Path("runs", model.name)
    if (out / MODEL_FILE).exists():
        raise InputError(f"{out} already holds a trained model; pass another --out")

    folder = settings.data or default_faces()
    training, validation = (
        face_dataset(
            folder,
            scale,
            split=split,
            batch_size=recipe.batch_size,
            camera=camera,
            framing=framing,
            seed=settings.seed,
        )
        for split in ("train", "val")
    )
    batches = iter(training.repeat())
    monitor = Monitor(model, validation, out)

    steps = 0
    budget = Budget(settings.steps or DEFAULT_STEPS)
    if settings.minutes:
        budget = Budget(settings.steps, settings.minutes * 60)
    if settings.init or settings.transfer:
        monitor.validate(steps)
    elif architecture.has_lattice and recipe.shortcuts:
        sparse_budget, budget = budget.split(step_share=0.99, time_share=0.75)
        steps += train_stage(
            "lattice", Lattice(model), recipe, sparse_budget, batches, monitor, steps
        )
        recipe = recipe.slowed(architecture.fine_tuning_slowdown)
    steps += train_stage("training", WholeModel(model), recipe, budget, batches, monitor, steps)

    minutes = (time.monotonic() - start) / 60
    outcome = Outcome(out / MODEL_FILE, steps, minutes, monitor.best_psnr, monitor.bicubic_psnr)
    with whole_file(out / "run.json") as partial:
        partial.write_text(
            json.dumps({"settings": asdict(settings)} | asdict(outcome), indent=2, default=str)
        )
    return outcome


def _starting_model(settings: Settings) -> tuple[keras.Model, Architecture]:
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


def _recipe(settings: Settings, architecture: Architecture) -> Recipe:
    recipe = _choose(RECIPES, settings.recipe, "recipe")
    if settings.init:
        recipe = recipe.slowed(architecture.fine_tuning_slowdown)
    return replace(
        recipe,
        learning_rate=settings.learning_rate or recipe.learning_rate,
        batch_size=settings.batch_size or recipe.batch_size,
        weight_decay=settings.weight_decay,
    )


def _choose(options: dict[str, T], name: str, kind: str) -> T:
    if name not in options:
        raise InputError(f"{name}: no such {kind}; choose from {', '.join(options)}")
    return options[name]
