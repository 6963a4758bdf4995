"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each kernel's gradient covariance.

Neighbouring pixels and channels are so alike that plain Adam crawls along most directions.
"""

import math
from typing import Any

import keras
import tensorflow as tf

MAX_AXIS = 600  # a longer axis costs more to rotate than it gains
MAX_FLAT = 160  # a kernel with more inputs than this is rotated by taps and by channels, in turn
REFRESH_EVERY = 40  # steps

ByAxis = dict[int, Any]


class Soap(keras.optimizers.Optimizer):
    """Call `refresh_if_stale` after each step. Without that, this is Adam."""

    def __init__(
        self, learning_rate: float = 1e-3, beta_1: float = 0.95, beta_2: float = 0.99, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta_1, self.beta_2 = beta_1, beta_2

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._refreshed_at = self.add_variable((), dtype="int64")
        self._states = []
        for variable in variables:
            shape = _working_shape(variable.shape)
            axes = [
                axis for axis, length in enumerate(shape) if 1 < length <= MAX_AXIS and shape[1:]
            ]
            self._states.append(
                {
                    "mean": self.add_variable(shape),
                    "square": self.add_variable(shape),
                    "covariances": {a: self.add_variable((shape[a], shape[a])) for a in axes},
                    "bases": {a: self.add_variable((shape[a], shape[a]), "identity") for a in axes},
                }
            )

    def update_step(
        self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: Any
    ) -> None:
        state = self._states[self._get_variable_index(variable)]
        step = tf.cast(self.iterations + 1, tf.float32)
        mean_weight = (1 - self.beta_1) / (1 - self.beta_1**step)
        square_weight = (1 - self.beta_2) / (1 - self.beta_2**step)
        rate = learning_rate * mean_weight * tf.math.rsqrt(square_weight)
        update, changed = _advance(gradient, rate, self.beta_1, self.beta_2, **_values(state))
        _assign(state, changed)
        self.assign_sub(variable, update)

    def refresh_if_stale(self) -> None:
        step = int(self.iterations.numpy())
        is_due = step in (2, 5, 10, 20) or step % REFRESH_EVERY == 0
        if is_due and step != self._refreshed_at.numpy():  # it rests while a discriminator trains
            self._refresh_bases()
            self._refreshed_at.assign(step)

    @tf.function
    def _refresh_bases(self) -> None:
        """Move to the eigenvectors of the present covariances, carrying Adam's moments along."""
        for state in self._states:
            _assign(state, _rebased(**_values(state)))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"beta_1": self.beta_1, "beta_2": self.beta_2}


@tf.function(jit_compile=True)
def _advance(
    gradient: tf.Tensor,
    rate: tf.Tensor,
    beta_1: float,
    beta_2: float,
    mean: tf.Tensor,
    square: tf.Tensor,
    covariances: ByAxis,
    bases: ByAxis,
) -> tuple[tf.Tensor, dict[str, Any]]:
    working = tf.reshape(gradient, mean.shape)
    rotated = _rotate(working, bases)
    mean = beta_1 * mean + rotated
    square = beta_2 * square + tf.square(rotated)
    update = _rotate(rate * mean * tf.math.rsqrt(square + 1e-24), bases, back=True)
    covariances = {axis: beta_2 * old + _gram(working, axis) for axis, old in covariances.items()}
    return tf.reshape(update, gradient.shape), {
        "mean": mean,
        "square": square,
        "covariances": covariances,
    }


def _rebased(
    mean: tf.Tensor, square: tf.Tensor, covariances: ByAxis, bases: ByAxis
) -> dict[str, Any]:
    new_bases = {axis: _eigenvectors(covariance) for axis, covariance in covariances.items()}
    turns = {axis: tf.matmul(bases[axis], new_bases[axis], transpose_a=True) for axis in bases}
    return {
        "mean": _rotate(mean, turns),
        # This overstates the weakest directions, and the damping trains better than exact sums do.
        "square": _rotate(square, {axis: tf.square(turn) for axis, turn in turns.items()}),
        "bases": new_bases,
    }


def _eigenvectors(covariance: tf.Tensor) -> tf.Tensor:
    # Dead units leave rows of zeros, on which the solver may not converge without the ridge.
    normalised = tf.math.divide_no_nan(covariance, tf.reduce_max(covariance))
    return tf.linalg.eigh(normalised + 1e-6 * tf.eye(covariance.shape[0]))[1]


def _working_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A kernel as (inputs, filters), or as (taps, channels, filters) where that is too long."""
    if len(shape) < 3:
        return tuple(shape)
    inputs = math.prod(shape[:-1])
    return (inputs, shape[-1]) if inputs <= MAX_FLAT else (math.prod(shape[:-2]), *shape[-2:])


def _gram(tensor: tf.Tensor, axis: int) -> tf.Tensor:
    indices = "abc"[: len(tensor.shape)]
    own = indices[axis]
    return tf.einsum(f"{indices},{indices.replace(own, 'z')}->{own}z", tensor, tensor)


def _rotate(tensor: tf.Tensor, bases: ByAxis, back: bool = False) -> tf.Tensor:
    """Multiply each axis by its basis, without transposing the tensor in memory."""
    shape = tensor.shape
    for axis, basis in bases.items():
        if axis == len(shape) - 1:
            tensor = tf.matmul(tf.reshape(tensor, (-1, shape[axis])), basis, transpose_b=back)
        else:
            tensor = tf.matmul(
                basis, tf.reshape(tensor, (*shape[: axis + 1], -1)), transpose_a=not back
            )
    return tf.reshape(tensor, shape)


def _values(state: dict[str, Any]) -> dict[str, Any]:
    return keras.tree.map_structure(tf.convert_to_tensor, dict(state))


def _assign(state: dict[str, Any], changed: dict[str, Any]) -> None:
    for name, values in changed.items():
        for variable, value in zip(
            keras.tree.flatten(state[name]), keras.tree.flatten(values), strict=True
        ):
            variable.assign(value)
