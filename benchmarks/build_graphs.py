"""Converts presets' weights to the LiteRT graphs that ship beside them.

python benchmarks/build_graphs.py [NAME...]
"""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from ai_edge_litert.schema_py_generated import Model

from keras_gln.models.specs import spec_of
from keras_gln.presets.cards import Card, cards
from keras_gln.presets.loading import load
from keras_gln.runtime.conversion import model_graphs
from keras_gln.runtime.graphs import INDEX, Loan, lendable_bytes, write_graphs

SMALLEST_LOAN = 4096  # bytes


def build(card: Card) -> None:
    model = load(card.name)
    graphs = model_graphs(model, card.precision)
    write_graphs(card.graphs_path, graphs, spec_of(model), list(loans(graphs, lender(card))))
    print(f"{card.graphs_path.name}: {card.graphs_path.stat().st_size / 1e6:.1f} MB")


def lender(card: Card) -> Path:
    """The graph of an earlier preset with the same weights, or else those weights."""
    first = next(other for other in cards().values() if other.weights == card.weights)
    return card.weights_path if first is card else first.graphs_path


def loans(graphs: Mapping[str, bytes], archive: Path) -> Iterator[Loan]:
    with np.load(archive) as arrays:
        held = {key: lendable_bytes(archive, key).tobytes() for key in arrays if key != INDEX}
    for name, graph in graphs.items():
        for constant in constants(graph):
            for array, contents in held.items():
                if (start := contents.find(constant)) >= 0:
                    yield Loan(
                        name, graph.find(constant), len(constant), archive.name, array, start
                    )
                    break


def constants(graph: bytes) -> list[bytes]:
    model = Model.GetRootAs(graph)
    buffers = map(model.Buffers, range(model.BuffersLength()))
    return [each.DataAsNumpy().tobytes() for each in buffers if each.DataLength() >= SMALLEST_LOAN]


if __name__ == "__main__":
    # What borrows from a graph must be built again with it.
    weights = {cards()[name].weights for name in sys.argv[1:] or cards()}
    for card in cards().values():
        if card.weights in weights:
            build(card)
