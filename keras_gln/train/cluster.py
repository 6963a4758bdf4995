"""The devices and workers that train together. One process on one device is a cluster too."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_gln.errors import InputError, first_line
from keras_gln.train.settings import has_workers

Batches = Callable[[int, int, slice], tf.data.Dataset]  # as `FacePairs.stream`

CPU_INFO = Path("/proc/cpuinfo")


class Cluster:
    """Every worker named in `TF_CONFIG`, or else every local device.

    All workers must call the methods that exchange values, and in the same order.
    """

    def __init__(self) -> None:
        self.strategy = _strategy()
        self.is_chief: bool = self.strategy.extended.should_checkpoint
        self.replicas: int = self.strategy.num_replicas_in_sync
        self._local_replicas = (
            len(self.strategy.extended.worker_devices) if has_workers() else self.replicas
        )
        self.has_gpu = bool(tf.config.list_physical_devices("GPU"))

    def __str__(self) -> str:
        gpus = map(
            tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU")
        )
        devices = ", ".join(gpu.get("device_name", "a GPU") for gpu in gpus) or "the CPU"
        if workers := self.replicas // self._local_replicas - 1:
            devices += f", with {workers} more worker{'s' * (workers > 1)}"
        if not self.has_gpu:
            devices += "; TensorFlow sees no GPU (on Linux, pip install '.[gpu]' brings CUDA)"
        return devices

    def total(self, values: ArrayLike) -> np.ndarray:
        """The sum of every worker's values."""
        values = np.asarray(values, np.float64)
        if self.replicas == self._local_replicas:
            return values
        return self._sum_over_replicas(values).numpy() / self._local_replicas

    def meet(self) -> None:
        """Wait for every worker."""
        self.total(0)

    def from_chief(self, values: ArrayLike) -> np.ndarray:
        return self.total(values if self.is_chief else np.zeros_like(values))

    def ask_chief(self, decide: Callable[[], Any]) -> Any:
        """Only the chief calls `decide`. Every worker gets the answer, as JSON, or a refusal."""
        try:
            answer = json.dumps(decide()).encode() if self.is_chief else b""
        except (InputError, OSError):
            self.from_chief(0)
            raise
        length = int(self.from_chief(len(answer)))
        if not length:
            raise InputError("the chief refused this run; its log says why")
        codes = self.from_chief(list(answer.ljust(length)))
        return json.loads(codes.astype(np.uint8).tobytes())

    def share(self, variables: Sequence[keras.Variable]) -> None:
        """Give every worker the chief's values, so that the others need not see its disk."""
        if self.replicas > self._local_replicas:
            arrays = [np.ravel(variable.numpy()) for variable in variables]
            ends = np.cumsum([array.size for array in arrays])[:-1]
            shared = np.split(self.from_chief(np.concatenate(arrays)), ends)
            for variable, values in zip(variables, shared, strict=True):
                variable.assign(values.reshape(variable.shape).astype(variable.dtype))

    def distribute(
        self, batches: Batches, first_step: int, batch_size: int
    ) -> tf.distribute.DistributedDataset:
        """Deal out global batches. A worker makes only its own `slice` of each."""

        def own_part(context: tf.distribute.InputContext) -> tf.data.Dataset:
            part = slice(context.input_pipeline_id, None, context.num_input_pipelines)
            return batches(first_step, batch_size, part).map(for_each_replica).unbatch()

        def for_each_replica(*batch: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return tuple(tf.stack(tf.split(each, self._local_replicas)) for each in batch)

        return self.strategy.distribute_datasets_from_function(own_part)

    @tf.function(autograph=False)
    def _sum_over_replicas(self, values: tf.Tensor) -> tf.Tensor:
        return self.strategy.reduce("SUM", self.strategy.run(tf.identity, (values,)), axis=None)


def trains_in_bfloat16() -> bool:
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text()
    details = tf.config.experimental.get_device_details(gpus[0])
    return details.get("compute_capability", (0,)) >= (8,)


def _strategy() -> tf.distribute.Strategy:
    if has_workers():
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, TypeError, KeyError, AttributeError, tf.errors.OpError) as error:
            raise InputError(
                f"cannot join the workers in TF_CONFIG: {first_line(error)}"
            ) from error
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy(devices)
