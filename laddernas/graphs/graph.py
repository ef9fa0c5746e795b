"""A graph as plain arrays. Every reader makes one, and every trainer starts from one."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

UNUSED, TRAIN, VALIDATION, TEST = -1, 0, 1, 2
UNLABELLED = -1

type Matrix = np.ndarray | sp.csr_array


@dataclass(frozen=True)
class Relation:
    """One kind of edge.

    `edge_index` is (2, edges), source then target, without repeats or self-loops. An undirected
    edge is listed once. When `things` is set, targets are not nodes but that many other things
    (actors, for movies), and the relation is the meta-path node-thing-node.
    """

    name: str
    edge_index: np.ndarray
    weight: np.ndarray | None = None  # (edges,) float32, positive
    features: np.ndarray | None = None  # (edges, columns) float32
    period: np.ndarray | None = None  # (edges,) the first of TRAIN, VALIDATION, TEST that sees it
    directed: bool = False
    things: int | None = None


@dataclass(frozen=True)
class Graph:
    """Nodes, their relations and their labels.

    `classes` names the labels of training and validation nodes, so it never depends on a test
    label. A test node whose label is none of them has `y == len(classes)`, and is always wrong.
    """

    x: Matrix  # (nodes, features) float32, finite; may have no columns
    y: np.ndarray  # (nodes,) int64: an index into `classes`, or UNLABELLED
    split: np.ndarray  # (nodes,) int8: TRAIN, VALIDATION or TEST for a labelled node, else UNUSED
    relations: tuple[Relation, ...]
    classes: tuple[str, ...]
    ids: pa.Array  # (nodes,) the user's ids, as text
    positive: int | None = None  # of two classes: the one the user named, else the rarer
    period: np.ndarray | None = None  # (nodes,) with a split by date: the first period that sees it
    graph_id: np.ndarray | None = None  # (nodes,) in a data set of many small graphs
    schema: dict[str, Any] = field(default_factory=dict)  # JSON: how to read another graph alike

    @property
    def nodes(self) -> int:
        return len(self.y)

    def rows(self, part: int) -> np.ndarray:
        """The nodes of one part of the split."""
        return np.flatnonzero(self.split == part)

    def without_test_labels(self) -> Graph:
        return replace(self, y=np.where(self.split == TEST, UNLABELLED, self.y))
