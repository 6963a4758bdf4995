"""The file that holds a model's LiteRT graphs: a NumPy archive of each one's bytes, and an index.

A graph may borrow bytes that another archive in its folder already holds, and is then stored with
zeros in their place. So the package ships each large array once, however many presets use it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from keras_gln.media.atomic import atomic_path
from keras_gln.spec import Spec

MAIN = "main"  # the graph that enlarges; any others are the two-step method's autoencoders
INDEX = "index"

# NumPy reads headers with Python's own parser, which in some versions fails on parallel threads.
_PARSING = Lock()


class Loan(NamedTuple):
    """`length` bytes at `offset` of a graph are those at `start` of an array in another archive."""

    graph: str
    offset: int
    length: int
    archive: str
    array: str
    start: int


def write_graphs(
    path: Path, graphs: Mapping[str, bytes], spec: Spec | None = None, loans: Sequence[Loan] = ()
) -> None:
    arrays = {name: np.frombuffer(graph, np.uint8).copy() for name, graph in graphs.items()}
    for loan in loans:
        arrays[loan.graph][loan.offset :][: loan.length] = 0
    arrays[INDEX] = np.array(json.dumps({"spec": spec and asdict(spec), "loans": loans}).encode())
    with atomic_path(path) as partial:
        # Weights hardly compress, and inflating them would slow every start.
        (np.savez_compressed if loans else np.savez)(partial, allow_pickle=False, **arrays)


def read_graphs(path: Path) -> tuple[dict[str, bytes], Spec | None]:
    with _PARSING, np.load(path) as archive:
        arrays = dict(archive)
    index = json.loads(arrays.pop(INDEX).item())
    lent = cache(lendable_bytes)
    for loan in map(Loan._make, index["loans"]):
        borrowed = lent(path.parent / loan.archive, loan.array)[loan.start :][: loan.length]
        arrays[loan.graph][loan.offset :][: loan.length] = borrowed
    graphs = {name: array.tobytes() for name, array in arrays.items()}
    return graphs, index["spec"] and Spec(**index["spec"])


def lendable_bytes(archive: Path, array: str) -> np.ndarray:
    """In LiteRT's order, in which a kernel's output channels come first."""
    with _PARSING, np.load(archive) as arrays:
        return np.moveaxis(arrays[array], -1, 0).ravel().view(np.uint8)
