"""What the rungs of a ladder-mlp read: hops of features, hops of known labels, and structure."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from laddernas.graphs.graph import TRAIN, UNLABELLED
from laddernas.models.adjacency import Direction, Normalisation
from laddernas.models.candidate import Candidate
from laddernas.training.costs import (
    CHANNEL_HOPS,
    LABEL_FOLDS,
    MOST_COMPONENTS,
    SMALL_RUNG,
    label_width,
)
from laddernas.training.features import Kind, fitting_rows
from laddernas.training.folds import folds
from laddernas.training.inputs import Inputs, Transforms

Route = tuple[tuple[str, ...], Normalisation, Direction]  # the arguments of `Inputs.adjacency`

FAINT = 0.02  # a share of labelled neighbours below which their classes count for little
CACHE_BYTES = 3 << 30


@dataclass(frozen=True)
class Rung:
    values: Tensor | sp.csr_array  # (nodes, columns)
    width: int
    unit_rows: bool = False  # its rows are scaled to unit length
    is_labels: bool = False  # shares of the classes, which sum to less where few labels are near


def main_route(candidate: Candidate) -> Route:
    return candidate.relations, "gcn" if candidate.aggregator == "gcn" else "mean", "both"


class Blocks:
    """Tensors by key. When they outgrow the cache, the longest unused go."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Tensor] = {}
        self._lock = threading.Lock()
        self._computing: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, compute: Callable[[], Tensor]) -> Tensor:
        with self._computing.setdefault(key, threading.Lock()):
            value = self._values.get(key)
            value = compute().bfloat16() if value is None else value
            with self._lock:
                self._values.pop(key, None)
                while sum(each.nbytes for each in self._values.values()) > CACHE_BYTES:
                    del self._values[next(iter(self._values))]
                self._values[key] = value
            return value


class Rungs:
    """Hops are kept in bfloat16 on every machine, so that a model reads the same anywhere."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.classes = inputs, len(inputs.graph.classes)
        self._features, self._labels = inputs.once("hops", Blocks), Blocks()
        graph = inputs.graph
        self.known = inputs.tensor(np.flatnonzero((graph.y != UNLABELLED) & (graph.split <= TRAIN)))
        self.known_y = inputs.tensor(graph.y)[self.known]

    def of(self, candidate: Candidate) -> list[Rung]:
        c, rungs, kind = candidate, [], self.inputs.plain(candidate.features)
        columns = c.components if self._is_wide(kind) else None

        def of_hop(values: Tensor, width: int) -> Rung:
            return Rung(values[:, :columns], width, c.unit_rows)

        if c.own_dim and (c.own_components or columns is None):
            rungs.append(of_hop(self._hop(kind, None, 0), c.own_dim))
        elif c.own_dim:
            own = self.inputs.scaled(kind)
            rungs.append(Rung(own if sp.issparse(own) else self.inputs.x(kind), c.own_dim))
        merged = main_route(c)
        channels: list[Route] = [((name,), "mean", direction) for name, direction in c.channels]
        for k, width in enumerate(c.hop_dims, 1):
            routes = [merged, *channels] if k <= CHANNEL_HOPS else [merged]
            rungs += [of_hop(self._hop(kind, route, k), width) for route in routes]
        if c.label_hops:
            reach: list[tuple[Route, int]] = [((c.relations, "mean", "both"), c.label_hops)]
            reach += [(route, min(c.label_hops, CHANNEL_HOPS)) for route in channels]
            width = label_width(c.own_dim, self.classes)
            rungs.append(Rung(self._label_rung(tuple(reach)), width, is_labels=True))
        if c.degree:
            rungs.append(Rung(self.inputs.tensor(self.inputs.scaled("structure")), SMALL_RUNG))
        return rungs

    def transforms(self, candidate: Candidate) -> Transforms:
        kind, inputs = self.inputs.plain(candidate.features), self.inputs
        found = inputs.scaler(kind) | (inputs.scaler("structure") if candidate.degree else {})
        if self._is_wide(kind) and (candidate.hop_dims or candidate.own_components):
            found |= inputs.components(kind, MOST_COMPONENTS) | self._centre(kind)
        return found

    def _is_wide(self, kind: Kind) -> bool:
        return self.inputs.scaled(kind).shape[1] > MOST_COMPONENTS

    def _centre(self, kind: Kind) -> Transforms:
        def fit() -> dict[str, np.ndarray]:
            x = self.inputs.scaled(kind)[fitting_rows(self.inputs.graph)]
            return {"mean": x.mean(0).astype(np.float32)}

        return self.inputs.fitted(f"{kind}-centre", fit)

    def _hop(self, kind: Kind, route: Route | None, k: int) -> Tensor:
        inputs = self.inputs

        def compute() -> Tensor:
            if route and k:
                return inputs.adjacency(*route) @ self._hop(kind, route, k - 1).float()
            if not self._is_wide(kind):
                x = inputs.scaled(kind)
                return inputs.tensor(x if isinstance(x, np.ndarray) else x.toarray())
            basis, (centre,) = inputs.basis(kind, MOST_COMPONENTS), self._centre(kind).values()
            return inputs.x(kind) @ basis - inputs.tensor(centre["mean"]) @ basis

        return self._features.get((kind, route if k else None, k), compute)

    def _label_rung(self, reach: tuple[tuple[Route, int], ...]) -> Tensor:
        return self._labels.get(
            reach, lambda: torch.cat([self._label_hops(*each) for each in reach], 1)
        )

    def _label_hops(self, route: Route, hops: int) -> Tensor:
        """(nodes, hops * classes): the classes among each node's labelled neighbours, hop by hop.

        A walk can come back to its start. So the training nodes fall into folds, and each fold's
        rows are computed with all of that fold's labels hidden: no node sees its own.
        """
        adjacency, known = self.inputs.adjacency(*route), self.known.numpy(force=True)
        labels = F.one_hot(self.known_y, self.classes).float()
        steps = [adjacency.out_of(known), *[adjacency] * (hops - 1)]
        safe = int(adjacency.paths is None)  # one step along plain edges never returns
        seen = list(accumulate(steps, lambda x, step: step @ x, initial=labels))[1:]
        for fold in self._folds if hops > safe else ():
            reached = labels.index_fill(0, self.inputs.tensor(known.searchsorted(fold)), 0)
            for k, step in enumerate(steps[:-1]):
                reached = step @ reached
                if k >= safe:
                    seen[k][fold] = reached[fold]
            seen[-1][fold] = steps[-1].into(fold) @ reached
        return torch.cat([s.div_(s.sum(1, keepdim=True) + FAINT).bfloat16() for s in seen], 1)

    @cached_property
    def _folds(self) -> list[np.ndarray]:
        train = self.inputs.graph.rows(TRAIN)
        fold_of = folds(self.inputs.graph, train, LABEL_FOLDS)
        return [train[fold_of == i] for i in np.unique(fold_of)]
