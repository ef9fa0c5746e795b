"""Ladder-mlps of one shape, with what they read."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from laddernas.models.adjacency import Adjacency
from laddernas.models.candidate import Candidate
from laddernas.models.ladder_mlp import LadderMLP, Rows
from laddernas.training.family import Weights
from laddernas.training.reading import Reader

CHUNK = 1024  # rows of one product when predicting


@dataclass(frozen=True)
class Stack:
    candidates: list[Candidate]
    module: LadderMLP
    reader: Reader
    last_hop: Adjacency | None

    def read(self, nodes: np.ndarray, dtype: torch.dtype) -> Rows:
        if self.last_hop is None:
            return self.reader.read(nodes, dtype)
        heard, onward = self.last_hop.rows(nodes)
        return self.reader.read(heard, dtype)._replace(onward=onward)

    @torch.no_grad()
    def logits(self, nodes: np.ndarray) -> Tensor:
        """(ladders, nodes, classes), before smoothing."""
        needed = nodes if self.last_hop is None else np.arange(len(self.last_hop.degree))
        chunks = np.array_split(needed, max(1, -(-len(needed) // CHUNK)))
        logits = torch.cat([self.module(self.reader.read(c, torch.float32)) for c in chunks], 1)
        if self.last_hop is None:
            return logits
        return torch.stack([(self.last_hop @ own)[nodes] for own in logits])

    def weights(self, ladder: int) -> Weights:
        own = {name: w[ladder] for name, w in self.module.state_dict().items()}
        return own | self.reader.state()
