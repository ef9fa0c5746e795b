"""Folds of nodes, so that a model can read labels without any node seeing its own."""

from hashlib import blake2b

import numpy as np

from laddernas.graphs.graph import Graph


def folds(graph: Graph, nodes: np.ndarray, count: int) -> np.ndarray:
    """Each node's fold. It follows from the id alone, so no other row or order changes it."""
    ids = graph.ids.take(nodes).to_pylist()
    return np.array(
        [blake2b(name.encode(), digest_size=1).digest()[0] % count for name in ids], int
    )
