"""Edges one by one, for the operators that compute something on each: attention and gates."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from laddernas.graphs.edges import pairs
from laddernas.graphs.graph import Relation
from laddernas.models.adjacency import SparseMatrix

FLAGS = 3  # a relation's own edge features: along it, against it, and the log of its weight
BLOCK = 8192  # edges whose temporaries stay in a CPU's cache
NARROWEST = 8  # torch samples a product of fewer columns ten times as slowly

# A process's first CSR tensor warns that they are a beta feature. Filters are not thread-safe, so
# that first one is made here.
with warnings.catch_warnings(action="ignore"):
    torch.zeros(1, 1).to_sparse_csr()


class Reweighable(SparseMatrix):
    """A sparse matrix whose entries can be replaced without sorting anything again."""

    @cached_property
    def _by_column(self) -> Tensor:
        order = np.arange(self.csr.nnz, dtype=self.csr.indptr.dtype)
        places = sp.csr_array((order, self.csr.indices, self.csr.indptr), shape=self.shape)
        return torch.from_numpy(places.tocsc().data).to(self.device)

    def with_values(self, values: Tensor) -> SparseMatrix:
        matrix = copy(self)
        matrix.values = values
        if torch.is_grad_enabled():
            matrix._transposed = copy(self.T)
            matrix._transposed.values = values.index_select(0, self._by_column)
        return matrix


@dataclass(frozen=True)
class Block:
    """All the messages to a run of nodes."""

    nodes: slice
    edges: slice
    source: Tensor
    starts: Tensor  # of each node's messages, within the block

    def sum(self, messages: Tensor) -> Tensor:
        """(edges, channels) -> (nodes, channels)."""
        rows = torch.arange(len(messages), dtype=self.starts.dtype, device=messages.device)
        return F.embedding_bag(rows, messages, self.starts, mode="sum")


class Edges:
    """The messages j -> i of some relations, sorted by i. Every pair sends both ways, once.

    Gathering to edges and summing over them are sparse products, which are faster than indexing
    and scattering, and give the same result on every run.
    """

    def __init__(
        self, relations: Sequence[Relation], nodes: int, loops: bool, device: torch.device | str
    ) -> None:
        self.relations, self.nodes, self.device = relations, nodes, device
        self._pairs = [pairs(relation, nodes) for relation in relations]
        merged = sp.eye_array(nodes, format="csr", dtype=np.float32) * loops
        for (source, target), weight in self._pairs:
            weight = np.ones(len(source), np.float32) if weight is None else weight
            ends = (target.astype(np.int32), source.astype(np.int32))
            matrix = sp.csr_array((weight, ends), shape=merged.shape, dtype=np.float32)
            merged = merged.maximum(matrix).maximum(matrix.T.tocsr())
        merged.eliminate_zeros()
        self.matrix = Reweighable(merged, device)
        self.weight = None if (merged.data == 1).all() else self.matrix.values[:, None]
        self._source = merged.indices
        self._target = np.repeat(np.arange(nodes, dtype=np.int32), np.diff(merged.indptr))

    @cached_property
    def targets(self) -> SparseMatrix:
        """(edges, nodes): `targets @ x` is x_i, and `targets.T @ e` sums each node's messages."""
        return self._selection(self._target)

    @cached_property
    def sources(self) -> SparseMatrix:
        """(edges, nodes): `sources @ x` is x_j."""
        return self._selection(self._source)

    @cached_property
    def blocks(self) -> list[Block]:
        """Of about `BLOCK` edges on a CPU. A GPU takes all at once."""
        offsets, source = self.matrix.csr.indptr, self.matrix.indices
        cuts = np.unique([0, *(self._target[::BLOCK] if source.is_cpu else ()), self.nodes])
        blocks = []
        for first, last in pairwise(cuts.tolist()):
            nodes, edges = slice(first, last), slice(offsets[first], offsets[last])
            starts = self.matrix.offsets[nodes] - edges.start
            blocks.append(Block(nodes, edges, source[edges], starts))
        return blocks

    @cached_property
    def _both_ends(self) -> SparseMatrix:
        return self._selection(self._target, self._source)

    def add_ends(self, of_target: Tensor, of_source: Tensor) -> Tensor:
        """Two of (nodes, channels) -> (edges, channels): of_target_i + of_source_j."""
        return self._both_ends @ torch.cat([of_target, of_source])

    def propagate(self, weights: Tensor, x: Tensor, hops: int) -> Tensor:
        """Σ_j weights_ij x_j, `hops` times, differentiable in both, with no tensor of messages."""
        return _Powers.apply(weights, x, self.matrix.with_values(weights.detach()), hops)

    @cached_property
    def features(self) -> Tensor:
        """(edges, `edge_channels`): for each relation its flags, then its edges' own features.

        Unweighted edges that are all alike have one row, which they `share`.
        """
        keys = self._target.astype(np.int64) * self.nodes + self._source
        out = np.zeros((len(keys), edge_channels(self.relations)), np.float32)
        start = 0
        for relation, (edge_index, weight) in zip(self.relations, self._pairs, strict=True):
            block = out[:, start : start + edge_channels([relation])]
            start += block.shape[1]
            source, target = edge_index.astype(np.int64)
            along = np.searchsorted(keys, target * self.nodes + source)
            against = np.searchsorted(keys, source * self.nodes + target)
            for rows, flag in ((against, int(relation.directed)), (along, 0)):
                block[rows, flag] = 1
                if weight is not None:
                    block[rows, 2] = np.log(weight)
                if relation.features is not None and relation.things is None:
                    block[rows, FLAGS:] = np.arcsinh(relation.features)  # tames long tails
        alike = self.weight is None and (out == out[:1]).all()
        return torch.from_numpy(out[:1].copy() if alike else out).to(self.device)

    def share(self, state: Tensor) -> bool:
        return len(state) < len(self._source)

    def _selection(self, *ends: np.ndarray) -> SparseMatrix:
        columns = np.stack([end + side * self.nodes for side, end in enumerate(ends)], 1).ravel()
        offsets = np.arange(
            0, len(columns) + 1, len(ends), dtype=sp.get_index_dtype(maxval=len(columns))
        )
        shape = (len(self._source), len(ends) * self.nodes)
        ones = np.ones(len(columns), np.float32)
        return SparseMatrix(sp.csr_array((ones, columns, offsets), shape=shape), self.device)


def edge_channels(relations: Sequence[Relation]) -> int:
    return sum(FLAGS + (0 if r.features is None else r.features.shape[1]) for r in relations)


class _Powers(torch.autograd.Function):
    """matrix^hops @ x. Each entry ij gets the gradient <grad_i, x_j>, summed over the hops."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, x: Tensor, matrix: SparseMatrix, hops: int) -> Tensor:
        inputs = []
        for _ in range(hops):
            inputs.append(x)
            x = matrix @ x
        ctx.save_for_backward(*inputs)
        ctx.matrix = matrix
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        inputs, matrix = ctx.saved_tensors, ctx.matrix
        grads: list[Tensor] = []
        for _ in inputs:
            grads.insert(0, grad)
            grad = matrix.T @ grad
        dtype = torch.promote_types(grad.dtype, torch.float32)
        padding = grad.new_zeros(len(grad), -len(inputs) * grad.shape[1] % NARROWEST)
        left, right = (torch.cat([*side, padding], 1).to(dtype) for side in (grads, inputs))
        parts = (matrix.offsets, matrix.indices, matrix.values.to(dtype))
        pattern = torch.sparse_csr_tensor(*parts, matrix.shape, check_invariants=False)
        return torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values(), grad, None, None
