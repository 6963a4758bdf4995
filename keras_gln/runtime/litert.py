"""Runs converted graphs on LiteRT, which starts in milliseconds and needs no TensorFlow."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from threading import Event

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from keras_gln.runtime.graphs import MAIN
from keras_gln.spec import Spec
from keras_gln.startup import without_native_logs
from keras_gln.threads import in_parallel

_HAS_STARTED = Event()  # LiteRT announces itself once in a process


class LiteNetwork:
    """A graph with one input and one output, which is resized to whatever it is given.

    Each call borrows an interpreter that has one thread. That is faster than splitting layers among
    threads, lets callers overlap, and leaves nothing running to hang a forked process.
    """

    def __init__(self, graph: bytes) -> None:
        self._graph = graph
        self._idle: deque[_Session] = deque(maxlen=os.cpu_count())  # a burst's others are dropped

    def __call__(self, given: np.ndarray) -> np.ndarray:
        with self._borrowed() as session:
            return session.run(given)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return LiteNetwork, (self._graph,)

    def one_by_one(self, batch: np.ndarray) -> np.ndarray:
        """As separate calls, so that no result depends on the rest of its batch."""
        results = list(in_parallel(self, batch[:, None]))
        return results[0] if len(results) == 1 else np.concatenate(results)

    @contextmanager
    def _borrowed(self) -> Iterator["_Session"]:
        try:
            session = self._idle.pop()
        except IndexError:
            session = _Session(self._graph)
        yield session
        self._idle.append(session)


class LiteEngine:
    def __init__(self, spec: Spec, graphs: Mapping[str, bytes]) -> None:
        self.spec = spec
        self.components = {name: LiteNetwork(graph).one_by_one for name, graph in graphs.items()}
        self._network = self.components.pop(MAIN)

    def __call__(self, low_res: np.ndarray) -> np.ndarray:
        return self._network(low_res)


class _Session:
    def __init__(self, graph: bytes) -> None:
        self._interpreter = Interpreter(model_content=graph, num_threads=1)
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._shape: tuple[int, ...] = ()

    def run(self, given: np.ndarray) -> np.ndarray:
        if given.shape != self._shape:
            self._interpreter.resize_tensor_input(self._input, given.shape)
            with nullcontext() if _HAS_STARTED.is_set() else without_native_logs(b"XNNPACK"):
                self._interpreter.allocate_tensors()
            _HAS_STARTED.set()
            self._shape = given.shape
        self._interpreter.set_tensor(self._input, given)
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output)
