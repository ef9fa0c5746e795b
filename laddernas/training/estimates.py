"""Seconds on two cores, estimated from multiply-adds. Imports no torch or NumPy.

An estimate serves candidates that were never run, and does not depend on how busy a worker was.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from laddernas.graphs.facts import Facts
from laddernas.models.candidate import Candidate
from laddernas.training import costs
from laddernas.training.costs import CHANNEL_HOPS, MOST_COMPONENTS, SMOOTHING_STEPS

if TYPE_CHECKING:
    from laddernas.graphs.graph import Graph

# A second: multiply-adds of dense and of sparse products; values of any other pass.
DENSE_RATE, SPARSE_RATE, PASS_RATE = 4e10, 6e9, 5e8
WORDS = 50  # in a node's bag, where they have not been counted
WIDEST_META_PATH = 50  # links of a node, likewise


@dataclass(frozen=True)
class Sizes:
    nodes: int
    edges: int
    relations: int
    features: int
    classes: int
    column_seconds: float  # of the features times one column

    @classmethod
    def of(cls, graph: Graph) -> Self:
        edges = sum(relation.edge_index.shape[1] for relation in graph.relations)
        features = graph.x.shape[1] or costs.STRUCTURAL_FEATURES
        dense = not hasattr(graph.x, "nnz")
        column = graph.nodes * features / DENSE_RATE if dense else graph.x.size / SPARSE_RATE
        return cls(graph.nodes, edges, len(graph.relations), features, len(graph.classes), column)

    @classmethod
    def guess(cls, facts: Facts) -> Self:
        most = WIDEST_META_PATH * facts.nodes
        edges = sum(min(r.edges, most) if r.meta_path else r.edges for r in facts.relations)
        features = facts.features or costs.STRUCTURAL_FEATURES
        column = facts.nodes * WORDS / SPARSE_RATE
        return cls(facts.nodes, edges, len(facts.relations), features, facts.classes, column)

    def predict_seconds(self, c: Candidate, parameters: int) -> float:
        """On the whole graph, propagation included."""
        hops, width = len(c.hop_dims), sum(c.rung_dims)
        if c.model in ("ladder-gcn", "semantic-ladder", "sgc"):  # folded to a column a class
            return self._read(len(c.rung_dims) * self.classes) + self._hops(hops * self.classes)
        if c.model == "ladder-mlp":
            return self._rungs(c) + self._smoothing(c) + self.nodes * self._row(c)
        laddered = c.model in ("ladder-gat", "stacked-ladder")
        spread = sum((k if laddered else 1) * dim for k, dim in enumerate(c.hop_dims, 1))
        gated = c.model == "gated-gcn" or c.aggregator == "gated"
        spread *= c.layers * (20 if gated else c.model != "mlp")
        read = width if laddered or not hops else c.hop_dims[0]
        weights = max(parameters - read * self.features, 0)
        return self._read(read) + self._hops(spread) + self.nodes * weights / DENSE_RATE

    def trial_seconds(self, c: Candidate, train: int) -> float:
        """Of a ladder-mlp that trains on so many nodes, and then predicts on all."""
        parts = costs.steps_per_epoch(train)
        rows = train + (c.self_training > 0) * parts * costs.UNLABELLED_ROWS
        guessing = (c.self_training > 0) * len(costs.renewals(c.epochs, parts)) * self._smoothing(c)
        return self.predict_seconds(c, 0) + guessing + 3 * c.epochs * rows * self._row(c)

    def scoring_seconds(self, c: Candidate) -> float:
        """Beyond the scored rows: a smoothed trial must predict on all nodes."""
        return self._smoothing(c) + self.nodes * self._row(c) if c.smoothing else 0.0

    def _rungs(self, c: Candidate) -> float:
        def routes(hops: int, columns: int) -> float:
            own = min(hops, CHANNEL_HOPS) * len(c.channels) * columns
            return self._hops(hops * columns) + self._hops(own, 1 / max(self.relations, 2))

        columns = min(self.features, MOST_COMPONENTS)
        folds = 1 + costs.LABEL_FOLDS * (c.label_hops > 1)
        labels = folds * routes(c.label_hops, self.classes)
        return self._read(columns) + routes(len(c.hop_dims), columns) + labels

    def _row(self, c: Candidate) -> float:
        """One node through a ladder-mlp."""
        wide = self.features > MOST_COMPONENTS
        widths = [*c.rung_dims, *c.hop_dims[:CHANNEL_HOPS] * len(c.channels)]
        labels = self.classes * (c.label_hops + min(c.label_hops, CHANNEL_HOPS) * len(c.channels))
        columns = c.components if wide else self.features
        inputs = columns * len(widths) + labels
        if not c.hidden:
            return inputs * (self.classes / DENSE_RATE + 1 / PASS_RATE)
        label_width = (labels > 0) * costs.label_width(c.own_dim, self.classes)
        width = sum(widths) + label_width
        head = [width, *[c.hidden] * (c.layers - 1), self.classes]
        weights = columns * sum(widths) + labels * label_width
        weights += sum(before * after for before, after in pairwise(head))
        return weights / DENSE_RATE + (inputs + width) / PASS_RATE / 3

    def _smoothing(self, c: Candidate) -> float:
        return self._hops(self.classes * (SMOOTHING_STEPS * (c.smoothing > 0) + c.last_hop))

    def _read(self, columns: int) -> float:
        return columns * (self.column_seconds + self.nodes / PASS_RATE)

    def _hops(self, columns: int, share: float = 1.0) -> float:
        """Of so many columns, each over one hop along a share of the edges."""
        return columns * (2 * share * self.edges / SPARSE_RATE + self.nodes / PASS_RATE)
