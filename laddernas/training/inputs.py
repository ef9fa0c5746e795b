"""A graph as trainers read it: scaled features, their main components, and adjacency matrices."""

import copy
import threading
from collections.abc import Callable, Hashable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from laddernas.errors import InputError
from laddernas.graphs.graph import TEST, VALIDATION, Graph, Matrix
from laddernas.graphs.periods import unrolled
from laddernas.models.adjacency import Adjacency, Direction, Normalisation, SparseMatrix
from laddernas.training.features import Kind, Scaler, fitting_rows, structure

Transforms = dict[str, dict[str, np.ndarray]]

SMALL_NODES = 50_000
BASIS_ROWS, BASIS_VALUES = 30_000, 1 << 24  # the most in the sample that gives the main components


class Inputs:
    """Computes each thing once, whichever thread asks first.

    Given a trained model's `transforms`, it prepares a new graph as that model's own was prepared.
    """

    def __init__(self, graph: Graph, device: str, transforms: Transforms | None = None) -> None:
        self.original, self.device = graph, device
        self.graph, self.rows = unrolled(graph)
        self._given = transforms or {}
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @property
    def scored(self) -> np.ndarray:
        """The validation nodes, then the test nodes."""
        return np.concatenate([self.graph.rows(VALIDATION), self.graph.rows(TEST)])

    @property
    def is_small(self) -> bool:
        """Whether a pass over the graph is too short to share among cores.

        They would mostly wait for each other, and on a busy machine for a hundred times as long.
        """
        edges = sum(relation.edge_index.shape[1] for relation in self.graph.relations)
        return self.graph.nodes + edges / 32 < SMALL_NODES

    def relabelled(self, graph: Graph) -> Inputs:
        """The same nodes and edges with another split. What is cached here ignores labels."""
        other = copy.copy(self)
        other.original = graph
        other.graph, other.rows = unrolled(graph)
        return other

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]

    def fitted(self, name: str, fit: Callable[[], dict[str, np.ndarray]]) -> Transforms:
        """The transform of this name, alone: a trained model's, or else fitted now."""
        return {name: self._given.get(name) or self.once(name, fit)}

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(array, requirements="W")).to(self.device)

    def operand(self, matrix: Matrix) -> Tensor | SparseMatrix:
        """The matrix on the device, ready for `@`."""
        if isinstance(matrix, np.ndarray):
            return self.tensor(matrix)
        return SparseMatrix(matrix, self.device)

    def plain(self, kind: Kind) -> Kind:
        """Without a bag of words, TF-IDF changes nothing, and needs no copy of everything."""
        (usual,) = self._scaler("rows").values()
        return "rows" if kind == "tfidf" and not usual["in_bag"].any() else kind

    def scaler(self, kind: Kind) -> Transforms:
        return self._scaler("rows") | self._scaler(self.plain(kind))

    def scaled(self, kind: Kind) -> Matrix:
        (state,) = self._scaler(kind := self.plain(kind)).values()
        return self.once(("scaled", kind), lambda: Scaler(**state).apply(self._source(kind)))

    def _scaler(self, kind: Kind) -> Transforms:
        return self.fitted(f"{kind}-scaler", lambda: asdict(Scaler.fit(self._source(kind), kind)))

    def _source(self, kind: Kind) -> Graph:
        def described() -> Graph:
            (usual,) = self._scaler("rows").values()
            columns = [structure(self.graph)]
            if usual["in_bag"].any():  # rows of unit length have lost how many words a node has
                size = np.log1p(np.abs(self.graph.x @ usual["in_bag"].astype(np.float32)))[:, None]
                around = self.adjacency(normalisation="mean") @ self.tensor(size)
                columns += [size, around.numpy(force=True)]
            return replace(self.graph, x=np.hstack(columns))

        return self.once("described", described) if kind == "structure" else self.graph

    def x(self, kind: Kind) -> Tensor | SparseMatrix:
        return self.once(("x", self.plain(kind)), lambda: self.operand(self.scaled(kind)))

    def components(self, kind: Kind, rank: int) -> Transforms:
        def fit() -> dict[str, np.ndarray]:
            rows = np.arange(self.graph.nodes)[fitting_rows(self.graph)]
            x = self.scaled(kind)
            most = np.clip(BASIS_VALUES * x.shape[0] // max(x.size, 1), 8 * rank, BASIS_ROWS)
            rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
            return {"basis": _main_directions(x[rows], rank)}

        return self.fitted(f"{self.plain(kind)}-{rank}-components", fit)

    def basis(self, kind: Kind, rank: int) -> Tensor:
        """(features, at most rank): the directions in which the features vary most, best first."""
        (state,) = self.components(kind, rank).values()
        return self.tensor(state["basis"])

    def adjacency(
        self,
        relations: tuple[str, ...] = (),
        normalisation: Normalisation = "gcn",
        direction: Direction = "both",
    ) -> Adjacency:
        """Of the named relations together; of all, if none is named."""
        known = {relation.name: relation for relation in self.graph.relations}
        if missing := [name for name in relations if name not in known]:
            raise InputError(f"The graph has no relation {missing[0]!r}. It has: {list(known)}.")
        chosen = [known[name] for name in relations or known]
        return self.once(
            ("adjacency", tuple(relations or known), normalisation, direction),
            lambda: Adjacency(chosen, self.graph.nodes, normalisation, direction, self.device),
        )


def _main_directions(matrix: Matrix, rank: int) -> np.ndarray:
    """Randomised subspace iteration on the covariance. On the CPU, so that all workers agree."""
    x = torch.from_numpy(matrix) if isinstance(matrix, np.ndarray) else SparseMatrix(matrix)
    rows, columns = matrix.shape
    mean = x.T @ torch.full((rows, 1), 1 / rows)

    def covariance_times(q: Tensor) -> Tensor:
        return x.T @ (x @ q) / rows - mean @ (mean.T @ q)

    q = torch.randn(columns, min(rank + 16, columns), generator=torch.Generator().manual_seed(0))
    for _ in range(3):
        q = torch.linalg.qr(covariance_times(q)).Q
    basis = (q @ torch.linalg.eigh(q.T @ covariance_times(q)).eigenvectors).flip(1)[:, :rank]
    signs = basis.gather(0, basis.abs().argmax(0, keepdim=True)).sign()
    return (basis * signs).contiguous().numpy()
