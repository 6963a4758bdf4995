"""Trains the network that proposes faces at any angle, and writes its LiteRT graph.

python benchmarks/train_rotation_network.py ffhq/train fairface/train lfw-a/train

It learns from turned crops of pictures of faces, model-labelled by the upright detector.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
from keras import KerasTensor, layers, ops
from PIL import Image

from keras_gln.faces.mtcnn.candidates import DIRECTIONS
from keras_gln.faces.mtcnn.cascade import SIDES, graph_path
from keras_gln.faces.mtcnn.detection import find_faces
from keras_gln.faces.mtcnn.pyramid import Pyramid
from keras_gln.media.pixels import luma, resize_channels
from keras_gln.runtime.conversion import convert

SIDE = SIDES["rotation"]
OUTPUTS = 3 + len(DIRECTIONS) + 1  # a shift, a growth, votes for directions, and the log-odds
PICTURES_A_FOLDER, CLOUDS = 1300, 500
# How far off a square may be, in sides and in octaves. One of those scanned is always a hit.
HIT, MISS = (0.14, 0.3), (0.22, 0.6)
EPOCHS, BATCH_SIZE = 16, 256
GAIN, OFFSET = 1 / 64, -1.75  # from levels to inputs of about unit spread

Examples = tuple[np.ndarray, np.ndarray]  # crops, and the outputs that they should get

rng = np.random.default_rng(0)


def around_faces(path: Path) -> Iterator[Examples]:
    pixels = np.atleast_3d(np.asarray(Image.open(path)))
    faces = find_faces(pixels, smallest=24, turned=False)
    if not faces or (faces[0].score or 0) < 0.9:
        return
    pyramid = Pyramid(pixels)
    boxes = np.array([face.box for face in faces])
    places, sizes = (boxes[:, :2] + boxes[:, 2:] / 2) @ (1, 1j), boxes[:, 2:].max(axis=1)

    tops = turned(sizes[0] * 2 ** rng.uniform(-HIT[1], HIT[1], 80))
    shifts = scattered(-HIT[0], HIT[0], len(tops))
    seen = np.exp(-1j * np.radians(faces[0].angle)) * sizes[0] / tops
    votes = np.maximum(0, 1 - abs(np.angle(seen[:, None] / DIRECTIONS) / np.angle(DIRECTIONS[1])))
    wanted = np.column_stack([shifts.real, shifts.imag, np.log(abs(seen)), votes, votes.sum(1)])
    yield crops(pyramid, places[0] - shifts * tops, tops), wanted.astype(np.float32)

    anywhere, nearby = scattered(0, len(pixels), 300), scattered(-0.5, 0.5, 60)
    centres = np.append(anywhere, places[0] + sizes[0] * nearby)
    sides = np.append(2 ** rng.uniform(4, 7, 300), sizes[0] * 2 ** rng.uniform(-1.2, 1.2, 60))
    is_off = abs(centres[:, None] - places) > MISS[0] * sides[:, None]
    is_miss = (is_off | (abs(np.log2(sides[:, None] / sizes)) > MISS[1])).all(axis=1)
    yield misses(pyramid, centres[is_miss], sides[is_miss])


def in_clouds() -> Examples:
    """Portraits have soft backgrounds, so these stand in for leaves, gravel and cloth."""
    octaves = (rng.normal(0, rng.random() ** 2, (side, side, 3)) for side in (8, 16, 32, 64, 128))
    clouds = np.sum([resize_channels(each.astype(np.float32), 128, 128) for each in octaves], 0)
    clouds = clouds[..., :1] + rng.uniform(0, 0.4) * clouds
    if rng.random() < 0.5:
        clouds = np.sqrt(abs(clouds))  # patches with dark cracks between them
    clouds = (clouds - clouds.mean()) / clouds.std() * rng.uniform(0.05, 0.35)
    pyramid = Pyramid(clouds + rng.normal(rng.uniform(0.25, 0.75), 0.08, 3))
    return misses(pyramid, scattered(16, 112, 400), 2 ** rng.uniform(4, 6, 400))


def misses(pyramid: Pyramid, centres: np.ndarray, sides: np.ndarray) -> Examples:
    return crops(pyramid, centres, turned(sides)), np.zeros((len(sides), OUTPUTS), np.float32)


def scattered(low: float, high: float, count: int) -> np.ndarray:
    return rng.uniform(low, high, (count, 2)) @ (1, 1j)


def turned(sides: np.ndarray) -> np.ndarray:
    return sides * np.exp(2j * np.pi * rng.random(len(sides)))


def crops(pyramid: Pyramid, centres: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """Some grey and some tinted, under many lights, with their pixels in pairs."""
    cut = pyramid.squares(centres.astype(np.complex64), tops.astype(np.complex64), SIDE)
    is_grey = rng.random(len(cut)) < 0.3
    cut[is_grey] = luma(cut[is_grey])
    contrast, gain, chance = rng.uniform(0.5, 1.3, (3, len(cut), 1, 1, 1))
    tint = 1 + rng.normal(0, 0.1, (len(cut), 1, 1, 3)) * (chance > 0.9)
    mean = cut.mean(axis=(1, 2, 3), keepdims=True)
    cut = (cut - mean) * contrast * (gain * tint) + mean * gain * tint
    return cut.clip(0, 255).astype(np.uint8).reshape(-1, SIDE, SIDE // 2, 6)


def loss(wanted: KerasTensor, given: KerasTensor) -> KerasTensor:
    is_face = wanted[:, -1]
    place = ops.sum(ops.square(wanted[:, :3] - given[:, :3]), axis=1)
    direction = -ops.sum(wanted[:, 3:-1] * ops.log_softmax(given[:, 3:-1]), axis=1)
    presence = ops.binary_crossentropy(is_face, given[:, -1], from_logits=True)
    return presence + is_face * 5 * place + 0.7 * direction


def trained(given: np.ndarray, wanted: np.ndarray) -> keras.Model:
    network = keras.Sequential(
        [
            keras.Input((None, None, 6)),
            layers.Conv2D(16, (4, 2), (2, 1), activation="relu"),
            layers.Conv2D(32, 3, 2, activation="relu"),
            layers.Conv2D(64, 3, activation="relu"),
            layers.Conv2D(64, 1, activation="relu"),
            layers.Conv2D(OUTPUTS, 1),
        ]
    )
    levels = keras.Input(given.shape[1:], dtype="uint8")
    model = keras.Model(levels, layers.Flatten()(network(layers.Rescaling(GAIN, OFFSET)(levels))))

    def fit(chosen: np.ndarray, epochs: int) -> None:
        rate = keras.optimizers.schedules.CosineDecay(4e-3, epochs * chosen.sum() // BATCH_SIZE)
        model.compile(keras.optimizers.Adam(rate), loss, steps_per_execution=64)
        model.fit(given[chosen], wanted[chosen], BATCH_SIZE, epochs, verbose=2)

    # Most misses are easy, so after a first look only the harder ones are worth their time.
    fit(rng.random(len(given)) < 0.7, 1)
    odds, is_face = model.predict(given, 1024, verbose=0)[:, -1], wanted[:, -1] > 0
    is_hard = odds > np.quantile(odds[~is_face], 0.75)
    fit(is_face | is_hard | (rng.random(len(given)) < 0.08), EPOCHS)

    kernel, biases = network.layers[0].get_weights()
    network.layers[0].set_weights([kernel * GAIN, biases + OFFSET * kernel.sum(axis=(0, 1, 2))])
    return network


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    examples = [in_clouds() for _ in range(CLOUDS)]
    for folder in map(Path, sys.argv[1:]):
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        for number in rng.permutation(len(paths))[:PICTURES_A_FOLDER]:
            examples += around_faces(paths[number])
    given, wanted = map(np.concatenate, zip(*examples, strict=True))
    graph_path("rotation").write_bytes(convert(trained(given, wanted), "int8"))
