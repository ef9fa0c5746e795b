"""How long a candidate takes to predict on a whole graph, estimated from its multiply-adds.

An estimate serves every candidate, and does not depend on how busy a worker was.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from laddernas.graphs.graph import Graph
from laddernas.models.candidate import Candidate
from laddernas.training.costs import MOST_COMPONENTS, STRUCTURAL_FEATURES
from laddernas.training.rungs import CHANNEL_HOPS, LABEL_FOLDS
from laddernas.training.unlabelled import SMOOTHING_STEPS

# A second, on two cores: multiply-adds of dense and sparse products; values of any other pass.
DENSE_RATE, SPARSE_RATE, PASS_RATE = 4e10, 6e9, 3e8


@dataclass(frozen=True)
class Sizes:
    nodes: int
    messages: int  # of one hop
    features: int
    classes: int
    column_seconds: float  # of the features times one column

    @classmethod
    def of(cls, graph: Graph) -> Self:
        messages = graph.nodes + 2 * sum(r.edge_index.shape[1] for r in graph.relations)
        features = graph.x.shape[1] or STRUCTURAL_FEATURES
        dense = isinstance(graph.x, np.ndarray)
        column = graph.nodes * features / DENSE_RATE if dense else graph.x.size / SPARSE_RATE
        return cls(graph.nodes, messages, features, len(graph.classes), column)

    def predict_seconds(self, c: Candidate, parameters: int) -> float:
        hops, width = len(c.hop_dims), sum(c.rung_dims)
        if c.model in ("ladder-gcn", "semantic-ladder", "sgc"):  # folded to a column a class
            return self._seconds(len(c.rung_dims) * self.classes, hops * self.classes, 0)
        if c.model == "ladder-mlp":
            wide = self.features > MOST_COMPONENTS
            own = c.own_dim if wide and not c.own_components else 0
            reach = hops + min(hops, CHANNEL_HOPS) * len(c.channels)
            passes = c.label_hops * (1 + len(c.channels)) * (LABEL_FOLDS if c.label_hops > 1 else 1)
            passes += SMOOTHING_STEPS * (c.smoothing > 0) + c.last_hop
            return self._seconds(
                own + MOST_COMPONENTS * (wide and bool(hops or c.own_components)),
                reach * min(self.features, MOST_COMPONENTS) + passes * self.classes,
                parameters - own * self.features,
            )
        laddered = c.model in ("ladder-gat", "stacked-ladder")
        spread = sum((k if laddered else 1) * dim for k, dim in enumerate(c.hop_dims, 1))
        read = width if laddered else c.hop_dims[0]
        per_edge = {"mlp": 0, "gated-gcn": 20}.get(c.model, 20 if c.aggregator == "gated" else 1)
        return self._seconds(read, c.layers * spread * per_edge, parameters - read * self.features)

    def _seconds(self, read: int, propagated: int, weights: int) -> float:
        """Columns made from the features; columns times hops; weights that meet every node."""
        dense = max(weights, 0) / DENSE_RATE + (read + propagated) / PASS_RATE
        return (
            read * self.column_seconds
            + propagated * self.messages / SPARSE_RATE
            + self.nodes * dense
        )
