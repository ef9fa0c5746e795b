"""Sparse products: one hop of propagation, and sparse features times a weight."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from laddernas.graphs.graph import Relation

# gcn: D^-1/2 (A + I) D^-1/2. mean: D^-1 A. sum: A.
Normalisation = Literal["gcn", "mean", "sum"]
# The neighbours a node hears along a directed relation: all, its sources, or its targets.
Direction = Literal["both", "in", "out"]


class SparseMatrix:
    """A constant sparse matrix; `matrix @ x` is differentiable in x."""

    def __init__(
        self, matrix: sp.sparray, device: torch.device | str = "cpu", symmetric: bool = False
    ) -> None:
        self.csr = sp.csr_array(matrix)
        self.shape, self.device, self.symmetric = self.csr.shape, device, symmetric
        self.indices, self.offsets, self.values = (
            torch.from_numpy(np.require(part, requirements="W")).to(device)
            for part in (self.csr.indices, self.csr.indptr, self.csr.data)
        )

    @cached_property
    def _transposed(self) -> SparseMatrix:
        return SparseMatrix(self.csr.T, self.device)

    @property
    def T(self) -> SparseMatrix:
        return self if self.symmetric else self._transposed

    def __matmul__(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        # A weighted bag sum is a CSR product, and on CPUs three times as fast as torch.sparse's.
        return F.embedding_bag(
            matrix.indices,
            x.detach().contiguous(),
            matrix.offsets,
            mode="sum",
            per_sample_weights=matrix.values.to(x.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.T @ grad, None


class Adjacency:
    """The normalised adjacency matrix of some relations; `adjacency @ x` is one hop.

    A pair that several relations or both directions join keeps its largest weight. A meta-path
    stays factored as B B^T, so a pair weighs as many things as it shares.
    """

    def __init__(
        self,
        relations: Sequence[Relation],
        nodes: int,
        normalisation: Normalisation = "gcn",
        direction: Direction = "both",
        device: torch.device | str = "cpu",
    ) -> None:
        direct = sp.csr_array((nodes, nodes), dtype=np.float32)
        links = [_matrix(r, nodes) for r in relations if r.things is not None]
        for relation in relations:
            if relation.things is None:
                matrix = _oriented(_matrix(relation, nodes), relation.directed, direction)
                direct = direct.maximum(matrix) if direct.nnz else matrix
        link = sp.hstack(links, format="csr") if links else sp.csr_array((nodes, 0), dtype="f4")
        own_paths = link.power(2).sum(1)  # node-thing-node paths that return to their start
        degree = direct.sum(1) + np.maximum(link @ link.sum(0) - own_paths, 0)

        ones = np.ones(nodes, np.float32)
        if normalisation == "gcn":
            left = right = (degree + 1) ** -0.5
        elif normalisation == "mean":
            left, right = np.divide(1, degree, out=0 * ones, where=degree > 0), ones
        else:
            left = right = ones
        diagonal = (normalisation == "gcn") - own_paths
        if diagonal.any():
            direct = direct + sp.diags_array(diagonal, format="csr", dtype=np.float32)

        symmetric = left is right and direction == "both"
        self.degree = torch.from_numpy(degree.astype(np.float32)).to(device)
        self.direct = SparseMatrix(_scaled(direct, left, right), device, symmetric)
        self.paths: tuple[SparseMatrix, SparseMatrix] | None = None
        if links:
            things = np.ones(link.shape[1], np.float32)
            self.paths = (
                SparseMatrix(_scaled(link.copy(), left, things), device),
                SparseMatrix(_scaled(link, right, things).T, device),
            )

    @classmethod
    def from_edge_index(
        cls, edge_index: Tensor, nodes: int, edge_weight: Tensor | None = None
    ) -> Adjacency:
        """GCN's matrix, from a PyG edge list that has each edge once or in both directions."""
        keep = edge_index[0] != edge_index[1]
        weight = None if edge_weight is None else edge_weight[keep].numpy(force=True)
        relation = Relation("edges", edge_index[:, keep].numpy(force=True), weight)
        return cls([relation], nodes, device=edge_index.device)

    def rows(self, nodes: np.ndarray) -> tuple[np.ndarray, SparseMatrix]:
        """The neighbours that these nodes hear, and the matrix from those to them."""
        block = self.direct.csr[nodes]
        if self.paths is not None:
            block = block + self.paths[0].csr[nodes] @ self.paths[1].csr
        heard, places = np.unique(block.indices, return_inverse=True)
        parts = block.data, places.astype(block.indptr.dtype), block.indptr
        narrow = sp.csr_array(parts, shape=(len(nodes), len(heard)))
        return heard.astype(np.int64), SparseMatrix(narrow, self.direct.device)

    def out_of(self, nodes: np.ndarray) -> Adjacency:
        """The hop from these nodes alone: it takes a row for each of them."""
        part, device = copy.copy(self), self.direct.device
        part.direct = SparseMatrix(self.direct.csr[:, nodes], device)
        if self.paths is not None:
            part.paths = self.paths[0], SparseMatrix(self.paths[1].csr[:, nodes], device)
        return part

    def into(self, nodes: np.ndarray) -> Adjacency:
        """The hop to these nodes alone: it gives a row for each of them."""
        part, device = copy.copy(self), self.direct.device
        part.direct = SparseMatrix(self.direct.csr[nodes], device)
        if self.paths is not None:
            part.paths = SparseMatrix(self.paths[0].csr[nodes], device), self.paths[1]
        return part

    def __matmul__(self, x: Tensor) -> Tensor:
        out = self.direct @ x
        return out if self.paths is None else out + self.paths[0] @ (self.paths[1] @ x)


def _matrix(relation: Relation, nodes: int) -> sp.csr_array:
    """Row: source. Column: target."""
    source, target = relation.edge_index.astype(np.int32, copy=False)
    weight = np.ones(len(source), np.float32) if relation.weight is None else relation.weight
    shape = (nodes, nodes if relation.things is None else relation.things)
    return sp.csr_array((weight, (source, target)), shape=shape, dtype=np.float32)


def _oriented(matrix: sp.csr_array, directed: bool, direction: Direction) -> sp.csr_array:
    if direction == "both" or not directed:
        return matrix.maximum(matrix.T.tocsr())
    return matrix.T.tocsr() if direction == "in" else matrix


def _scaled(matrix: sp.csr_array, left: np.ndarray, right: np.ndarray) -> sp.csr_array:
    """diag(left) @ matrix @ diag(right), in place."""
    matrix.data *= np.repeat(left, np.diff(matrix.indptr))
    matrix.data *= right[matrix.indices]
    return matrix
