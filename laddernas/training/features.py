"""Scaling of a graph's features, and structural features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch

from laddernas.graphs.graph import TRAIN, Graph, Matrix
from laddernas.models.adjacency import Adjacency

Kind = Literal["rows", "tfidf", "structure"]

SMALLEST_BAG = 32  # fewer sparse columns than this are not a bag of words, but flags
DENSE_FROM = 0.25  # share of non-zeros from which a dense matrix is the faster form
FURTHEST = 10.0  # standard deviations


@dataclass(frozen=True)
class Scaler:
    """Bags of words get rows of unit length, and all other columns are standardised.

    Scaling a whole row would erase a lone number, so the bag holds only flags and columns that are
    mostly zero. Both parts have the same mean length. "tfidf" reads every column without negative
    values as a word count, damps the counts, and weighs rare words more.
    """

    in_bag: np.ndarray  # (columns,) bool
    shift: np.ndarray  # (columns,)
    scale: np.ndarray  # (columns,)
    damped: np.ndarray  # () bool

    @classmethod
    def fit(cls, graph: Graph, kind: Kind = "rows") -> Scaler:
        x = _columns(graph)[fitting_rows(graph)]
        low, high = (_flat(extreme) for extreme in (x.min(0), x.max(0)))
        share = _flat((x != 0).sum(0)) / x.shape[0]
        in_bag = (low >= 0) & ((share < 0.5) | ((high == 1) & (_flat((x == 1).sum(0)) > 1)))
        if in_bag.sum() < SMALLEST_BAG:
            in_bag[:] = False
        elif kind == "tfidf":
            in_bag = low >= 0
        shift, scale = np.zeros((2, x.shape[1]), np.float32)
        scale[in_bag] = 1 - np.log(share[in_bag] + 1 / x.shape[0]) if kind == "tfidf" else 1
        numbers = _dense(x[:, ~in_bag] if in_bag.any() else x)
        spread = numbers.std(0, dtype=np.float64)
        shift[~in_bag] = numbers.mean(0, dtype=np.float64)
        scale[~in_bag] = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12)
        return cls(in_bag, shift, scale, np.array(kind == "tfidf"))

    def apply(self, graph: Graph) -> Matrix:
        """The scaled features: the numbers, then the bag."""
        x, bag = _columns(graph), self.in_bag
        numbers = _dense(x[:, ~bag] if bag.any() else x) - self.shift[~bag]
        numbers *= self.scale[~bag]
        numbers.clip(-FURTHEST, FURTHEST, out=numbers)
        numbers /= np.float32(max(numbers.shape[1], 1) ** 0.5)
        if not bag.any():
            return numbers
        words = sp.csr_array(x if bag.all() else x[:, bag], copy=True)
        if self.damped:
            words.data = np.arcsinh(words.data)
        words.data *= self.scale[bag][words.indices]
        length = np.sqrt(words.power(2).sum(1))
        words.data /= np.repeat(np.maximum(length, 1e-12), np.diff(words.indptr))
        if numbers.shape[1]:
            words = sp.hstack([sp.csr_array(numbers), words], format="csr")
        return words.toarray() if words.nnz > DENSE_FROM * np.prod(words.shape) else words


def fitting_rows(graph: Graph) -> np.ndarray | slice:
    """The nodes that statistics may come from: those of graphs, or periods, with training nodes."""
    if graph.graph_id is None:
        return slice(None)
    return np.flatnonzero(np.isin(graph.graph_id, graph.graph_id[graph.rows(TRAIN)]))


def structure(graph: Graph) -> np.ndarray:
    """(nodes, 7): a node's degrees, its neighbours' degrees, and its PageRank, on a log scale."""
    total = Adjacency(graph.relations, graph.nodes, "sum")
    degree = total.degree[:, None]
    share = torch.where(degree > 0, 1 / degree, 0)
    size = degree.log1p()
    moments = share * (total @ torch.cat([size, size.square()], 1))
    mean, spread = moments[:, :1], (moments[:, 1:] - moments[:, :1].square()).clamp(min=0).sqrt()
    rank = torch.ones_like(degree)
    for _ in range(10):
        rank = 0.15 + 0.85 * (total @ (rank * share))
    directed = np.zeros((graph.nodes, 2), np.float32)
    for relation in graph.relations:
        if relation.directed and relation.things is None:
            for side, ends in enumerate(relation.edge_index):
                directed[:, side] += np.bincount(ends, minlength=graph.nodes)
    walks = (total @ degree).clamp(min=0).log1p()
    return np.hstack([size, mean, spread, walks, rank.log(), np.log1p(directed)])


def _columns(graph: Graph) -> Matrix:
    return graph.x if graph.x.shape[1] else structure(graph)


def _dense(x: Matrix) -> np.ndarray:
    return x.toarray() if isinstance(x, sp.csr_array) else x


def _flat(vector: np.ndarray | sp.sparray) -> np.ndarray:
    return (vector.toarray() if sp.issparse(vector) else vector).ravel()  # type: ignore[union-attr]
