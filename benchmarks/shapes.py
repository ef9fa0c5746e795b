"""Generated graphs of shapes that nothing was tuned for. Classes show in features and in edges.

python -m benchmarks.shapes FOLDER [--scale 1] writes each as FOLDER/NAME.npz.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from laddernas.graphs.graph import TEST, TRAIN, UNUSED, VALIDATION, Graph
from tests.graphs_for_tests import communities

HOMOPHILY = 0.6


@dataclass(frozen=True)
class Shape:
    nodes: int
    features: int = 32
    classes: int = 8
    relations: int = 1
    edges_a_node: int = 5  # in each relation
    labelled: float = 0.1
    hub: bool = False  # node 0 is every other node's neighbour


SHAPES = {
    "many-classes": Shape(20_000, features=64, classes=500, labelled=0.8),
    "wide-features": Shape(10_000, features=4096),
    "hub": Shape(1_000_001, features=8, edges_a_node=1, labelled=0.01, hub=True),
    "many-relations": Shape(20_000, relations=50, edges_a_node=1),
    "half-labelled": Shape(200_000, labelled=0.5),
}


def write(name: str, folder: Path, scale: float = 1) -> Path:
    """`scale` multiplies the nodes."""
    shape, rng = SHAPES[name], np.random.default_rng(0)
    nodes = max(round(scale * shape.nodes), 4 * shape.classes)
    y = np.arange(nodes) % shape.classes
    centres = rng.standard_normal((shape.classes, shape.features), np.float32)
    x = rng.standard_normal((nodes, shape.features), np.float32)
    x += centres[y] * (1.5 / shape.features**0.5)
    arrays = {"x": x, "y": np.where(rng.random(nodes) < shape.labelled, y, -1)}
    for relation in range(shape.relations):
        source, target = rng.integers(nodes, size=(2, shape.edges_a_node * nodes))
        alike = (target - y[target] + y[source]) % nodes
        edges = np.stack([source, np.where(rng.random(len(source)) < HOMOPHILY, alike, target)])
        if shape.hub:
            edges = np.hstack([edges, [np.zeros(nodes - 1, int), np.arange(1, nodes)]])
        arrays[f"edge_index_r{relation}"] = edges
    np.savez(path := folder / f"{name}.npz", **arrays)
    return path


def like_cora() -> Graph:
    """Its nodes, features, classes and split, and about its edges."""
    graph = communities(2708, classes=7, features=1433, sparse=True)
    split = np.repeat(np.int8([TRAIN, VALIDATION, TEST, UNUSED]), [140, 500, 1000, 1068])
    y = np.where(split == UNUSED, -1, graph.y)
    return replace(graph, y=y, split=split, relations=graph.relations[:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in SHAPES:
        print(write(name, arguments.folder, arguments.scale))


if __name__ == "__main__":
    main()
