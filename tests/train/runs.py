"""Small runs of `gln fit` in processes of their own."""

import json
import os
import subprocess
import sys
import time

import keras
import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_gln
from keras_gln.models.registry import register

# Runs `gln fit` after some set-up, and keeps the weights that this process ends with.
PROGRAM = """
import sys
sys.path.append({tests!r})
from keras_gln.startup import import_tensorflow_quietly
import_tensorflow_quietly()
import numpy as np, tensorflow as tf
from keras_gln.cli import main
from keras_gln.train import chief, run
from runs import register_tiny
register_tiny()
{set_up}
train = run.Run.train
def train_and_keep(self):
    outcome = train(self)
    np.savez("weights.npz", *self.model.get_weights())
    return outcome
run.Run.train = train_and_keep
sys.exit(main(["fit", *sys.argv[1:]]))
"""


def tiny_model(channels=1, side=16, features=4):
    """A user's own x8 network, which starts close to nearest-neighbour enlargement."""
    keras.utils.set_random_seed(0)
    small = keras.Input((side, side, channels))
    hidden = keras.layers.Conv2D(features, 3, padding="same", activation="tanh")(small)
    detail = keras.layers.Conv2DTranspose(channels, 8, strides=8)(hidden)
    return keras.Model(small, keras.layers.UpSampling2D(8)(small) + 0.1 * detail)


def register_tiny():
    """For tests of a run's stages, which any network goes through: `--arch tiny`, and in colour."""
    register("tiny", camera="paper")(lambda scale: tiny_model())
    register("tiny-colour", camera="scene")(lambda scale: tiny_model(3, side=None, features=16))


def start(folder, *arguments, set_up="", **environment):
    folder.mkdir(exist_ok=True)
    program = PROGRAM.format(tests=os.path.dirname(__file__), set_up=set_up)
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    """Its exit status and all that it printed."""
    try:
        printed, _ = process.communicate(timeout=240)
    finally:
        process.kill()
    return process.returncode, printed


def record(run):
    return json.loads((run / "run.json").read_text())


def logged(run, name):
    """By step."""
    events = EventAccumulator(str(run / "logs"), {"tensors": 0}).Reload().Tensors(name)
    return {event.step: float(tf.make_ndarray(event.tensor_proto)) for event in events}


def saved_steps(run):
    try:
        with np.load(run / "checkpoint.npz") as saved:
            return json.loads(saved["position"].item())["steps"]
    except FileNotFoundError:
        return -1


def wait_for_step(process, run, step):
    while saved_steps(run) < step:
        assert process.poll() is None, finish(process)[1]
        time.sleep(0.005)


def flat(weights):
    return np.concatenate([np.ravel(array) for array in weights])


def weights_in(model):
    return flat(keras_gln.load(model).get_weights())


def final_weights(folder):
    return flat(np.load(folder / "weights.npz").values())
