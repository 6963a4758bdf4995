"""Trains the network that says how far to reduce a picture, and writes its LiteRT graph.

python benchmarks/train_reduction.py VALIDATION.npz TRAINING.npz...

The examples come from `simulated_scans.py`.
"""

import sys
from collections.abc import Sequence

import keras
import numpy as np
from keras import KerasTensor, layers, ops
from scipy.special import expit
from simulated_scans import FACTORS, SIDE

from keras_gln.faces.reduction import GRAPH, PATCH, SURE, features, patches_of
from keras_gln.media.pixels import from_levels
from keras_gln.runtime.conversion import convert

BAG = 16  # patches of one picture
VIEWS = (128, 128, 128, 64)  # the sides of the parts of an example that are learned from
WIDTH, BATCH_SIZE, EPOCHS = 112, 256, 12
MEMBERS = 3  # one network alone is fickle about borderline pictures
NEAR_BEST, WORST_REGRET = 0.08, 3  # dB; the factors that are near the best one are averaged
# A whole picture has more detail to lose than most of its parts, so a smaller factor is preferred.
RELUCTANCE, MOST_RELUCTANCE = 0.4, 0.25  # in dB an octave, and in octaves
TOLERATED_LOSS = 0.15  # dB; losing faint grain is worth this much

Examples = tuple[np.ndarray, np.ndarray]  # bags of features, and the gain at each factor

rng = np.random.default_rng(0)


def bag(picture: np.ndarray, side: int) -> np.ndarray:
    top, left = rng.integers(SIDE - side + 1, size=2)
    part = np.rot90(picture[top : top + side, left : left + side], rng.integers(4))
    return features(patches_of(from_levels(part))).repeat(BAG // (side // PATCH) ** 2, axis=0)


def read(paths: Sequence[str], views: Sequence[int]) -> Examples:
    bags, gains = [], []
    for archive in map(np.load, paths):
        bags += [bag(picture, side) for picture in archive["pictures"] for side in views]
        gains.append(archive["gains"].repeat(len(views), axis=0))
    return np.array(bags), np.concatenate(gains)


def labels(gains: np.ndarray) -> np.ndarray:
    """The chance that restoring helps, whether it is a scan, and each factor's regret in dB."""
    is_scan, gains = ~np.isnan(gains[:, :1]), np.nan_to_num(gains)
    best = gains.max(axis=1, keepdims=True)
    helps = expit(1.5 * (best / TOLERATED_LOSS + 1))
    regrets = np.minimum(best - gains, WORST_REGRET)
    return np.hstack([is_scan * helps, is_scan, regrets], dtype=np.float32)


def loss(wanted: KerasTensor, given: KerasTensor) -> KerasTensor:
    """Squared errors give mean regrets, so a factor that risks leaving dots is avoided."""
    regrets, predicted = wanted[:, 2:], ops.softplus(given[:, 1:])
    error = ops.mean(ops.square(regrets - predicted), axis=1)
    chosen = ops.sum(ops.softmax(-predicted / (2 * NEAR_BEST)) * regrets, axis=1)
    return 1.5 * ops.binary_crossentropy(wanted[:, 0], given[:, 0], True) + 2 * wanted[:, 1] * (
        error + chosen
    )


def decided(outputs: KerasTensor) -> KerasTensor:
    """The log-odds, and the factor in octaves."""
    regrets, octaves = ops.softplus(outputs[:, 1:]), np.log2(FACTORS, dtype=np.float32)

    def best(costs: KerasTensor) -> KerasTensor:
        return ops.matmul(ops.softmax(-costs / NEAR_BEST), octaves[:, None])

    first = best(regrets)
    chosen = ops.maximum(best(regrets + RELUCTANCE * octaves), first - MOST_RELUCTANCE)
    return ops.concatenate([outputs[:, :1], chosen], axis=1)


def pooled(patches: KerasTensor, axis: int) -> KerasTensor:
    """The typical patch and the extreme ones, in ways that do not grow with their number."""
    extreme = ops.log(ops.mean(ops.exp(ops.clip(patches, -12, 12)), axis, keepdims=True))
    return ops.concatenate([ops.mean(patches, axis, keepdims=True), extreme], axis=-1)


def report(outputs: np.ndarray, gains: np.ndarray) -> None:
    is_scan, is_restored = ~np.isnan(gains[:, 0]), outputs[:, 0] > SURE
    pairs = zip(outputs[is_scan, 1], gains[is_scan], strict=True)
    got = is_restored[is_scan] * [np.interp(at, np.log2(FACTORS), row) for at, row in pairs]
    possible = gains[is_scan].max(axis=1).clip(0)
    print(f"Sharp pictures left alone: {1 - is_restored[~is_scan].mean():.1%}")
    print(f"Scans gain {got.mean():.2f} dB of a possible {possible.mean():.2f}")


def trained(examples: Examples, held_out: Examples) -> keras.Model:
    """From the patches of one picture to the log-odds that it needs restoring, and the regrets."""
    bags, gains = examples
    spread = bags.std((0, 1))
    standardise = layers.Rescaling(1 / spread, -bags.mean((0, 1)) / spread)
    encoder = [standardise, layers.Dense(WIDTH, "relu"), layers.Dense(WIDTH * 3 // 4)]
    judge = [
        layers.Dense(WIDTH, "relu"),
        layers.Dense(WIDTH, "relu"),
        layers.Dense(1 + len(FACTORS)),
    ]

    def network(shape: Sequence[int]) -> keras.Model:
        """The last axis but one holds a picture's patches."""
        given = values = keras.Input(shape)
        for layer in encoder:
            values = layer(values)
        values = layers.Flatten()(pooled(values, -2))
        for layer in judge:
            values = layer(values)
        return keras.Model(given, values)

    model = network(bags.shape[1:])
    rate = keras.optimizers.schedules.CosineDecay(3e-3, EPOCHS * len(bags) // BATCH_SIZE)
    model.compile(keras.optimizers.AdamW(rate, weight_decay=0.15), loss, steps_per_execution=32)
    checks = held_out[0], labels(held_out[1])
    model.fit(bags, labels(gains), BATCH_SIZE, EPOCHS, validation_data=checks, verbose=2)
    report(np.asarray(decided(model(held_out[0]))), held_out[1])
    return network(bags.shape[2:])


def ensemble(members: Sequence[keras.Model]) -> keras.Model:
    patches = keras.Input(members[0].input_shape[1:])
    return keras.Model(patches, decided(sum(each(patches) for each in members) / len(members)))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    training, validation = read(sys.argv[2:], VIEWS), read(sys.argv[1:2], VIEWS[:1])
    reduction = ensemble([trained(training, validation) for _ in range(MEMBERS)])
    GRAPH.write_bytes(convert(reduction, "float16", batch=None))
