"""A graph's structure, in whichever form a network asks for."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from laddernas.errors import InputError
from laddernas.graphs.graph import Relation
from laddernas.models.adjacency import Adjacency, Normalisation
from laddernas.models.edges import Edges


class Links:
    """Some relations over `nodes` nodes. Each form is built on first use, and kept."""

    def __init__(
        self, relations: Sequence[Relation], nodes: int, device: torch.device | str = "cpu"
    ) -> None:
        self.relations, self.nodes, self.device = tuple(relations), nodes, device
        self._adjacencies: dict[Normalisation, Adjacency] = {}
        self._edges: dict[bool, Edges] = {}
        self._subsets: dict[tuple[str, ...], Links] = {}

    @classmethod
    def from_edge_index(
        cls, edge_index: Tensor, nodes: int, edge_attr: Tensor | None = None
    ) -> Links:
        """From a PyG edge list, in which each edge stands once or in both directions."""
        keep = edge_index[0] != edge_index[1]
        features = None if edge_attr is None else edge_attr[keep].numpy(force=True)
        relation = Relation("edges", edge_index[:, keep].numpy(force=True), features=features)
        return cls([relation], nodes, edge_index.device)

    def adjacency(self, normalisation: Normalisation = "gcn") -> Adjacency:
        if normalisation not in self._adjacencies:
            self._adjacencies[normalisation] = Adjacency(
                self.relations, self.nodes, normalisation, device=self.device
            )
        return self._adjacencies[normalisation]

    def edges(self, loops: bool) -> Edges:
        if loops not in self._edges:
            self._edges[loops] = Edges(self.relations, self.nodes, loops, self.device)
        return self._edges[loops]

    def only(self, names: tuple[str, ...]) -> Links:
        """The named relations, in that order. No name means all of them."""
        known = {relation.name: relation for relation in self.relations}
        if not names or names == tuple(known):
            return self
        if missing := [name for name in names if name not in known]:
            raise InputError(
                f"The graph has no relation {missing[0]!r}. It has: {', '.join(known) or 'none'}."
            )
        if names not in self._subsets:
            self._subsets[names] = Links([known[name] for name in names], self.nodes, self.device)
        return self._subsets[names]

    def each(self) -> list[Links]:
        return [self.only((relation.name,)) for relation in self.relations]

    def most_messages(self) -> int:
        """A bound on the number of `edges`, found without building a meta-path."""
        total = 0.0
        for relation in self.relations:
            ends = relation.edge_index[1]
            if relation.things is None:
                total += 2 * len(ends)
            else:
                total += min(np.square(np.bincount(ends), dtype=float).sum(), self.nodes**2)
        return int(total)
