"""The hop features that linear ladders train on: the split's rows alone, in a small basis."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from laddernas.graphs.graph import TRAIN, VALIDATION, Matrix
from laddernas.models.candidate import Candidate
from laddernas.training.costs import FULL_BATCH_ROWS, table_columns
from laddernas.training.inputs import Inputs
from laddernas.training.threads import THREADS, torch_threads

CHUNK_VALUES = 1 << 25  # columns are propagated in chunks of about this many numbers


@dataclass(frozen=True)
class HopTable:
    """Rung k's rows are (P_k X - mean_k) basis_k, where the basis also scales them to unit length.

    With fewer training rows than features, the basis spans the training rows. Gradient descent from
    zero never leaves that span, so nothing is lost. Where the table would not fit, the features
    are first cut to their main components.
    """

    train: Tensor  # (rows, rungs, rank), shuffled
    scored: Tensor  # (rows, rungs, rank) of `Inputs.scored`
    train_y: Tensor
    validation_y: Tensor
    projection: Tensor | None  # (features, columns)
    means: list[Tensor]  # (columns,)
    scales: list[Tensor]
    bases: list[Tensor]  # (columns, rank); none where the rows span all columns

    @classmethod
    def compute(cls, inputs: Inputs, candidate: Candidate, dtype: torch.dtype) -> HopTable:
        graph = inputs.graph
        train = np.random.default_rng(0).permutation(graph.rows(TRAIN))
        rows = np.concatenate([train, inputs.scored])
        x, projection = inputs.scaled(candidate.features), None
        columns = table_columns(len(rows), x.shape[1], len(candidate.relations))
        if columns < x.shape[1]:
            projection = inputs.basis(candidate.features, columns)
            x = (inputs.x(candidate.features) @ projection).numpy(force=True)

        index, count = inputs.tensor(rows), len(train)
        rungs = [torch.empty(len(rows), columns, device=inputs.device) for _ in candidate.rung_dims]
        step = max(64, CHUNK_VALUES // graph.nodes)
        with torch_threads(1 if inputs.is_small else THREADS):
            for start in range(0, columns, step):
                for k, hop in enumerate(_rungs(inputs, candidate, x[:, start : start + step])):
                    rungs[k][:, start : start + step] = hop[index]

        # Rung by rung, so that not even rounding depends on how deep the table is.
        means, scales, bases = [], [], []
        for k, rung in enumerate(rungs):
            means.append(rung[:count].mean(0))
            length = rung.sub_(means[k])[:count].norm() / count**0.5
            scales.append(torch.where(length > 1e-6, 1 / length, 0))
            rung *= scales[k]
            if count < columns and count <= FULL_BATCH_ROWS:
                bases.append(torch.linalg.qr(rung[:count].T).Q)
                rungs[k] = rung @ bases[k]
        train_y, validation_y = (inputs.tensor(graph.y[r]) for r in (train, graph.rows(VALIDATION)))
        return cls(
            torch.stack([rung[:count].to(dtype) for rung in rungs], 1),
            torch.stack([rung[count:] for rung in rungs], 1),
            train_y,
            validation_y,
            projection,
            means,
            scales,
            bases,
        )

    def unfold(self, k: int, w: Tensor) -> tuple[Tensor, Tensor]:
        """Rung k's (rank, width) matrix as one over the features, and the shift of its output."""
        w = self.scales[k] * (self.bases[k] @ w if self.bases else w)
        return w if self.projection is None else self.projection @ w, -self.means[k] @ w


def _rungs(inputs: Inputs, candidate: Candidate, columns: Matrix) -> Iterator[Tensor]:
    x = inputs.tensor(columns if isinstance(columns, np.ndarray) else columns.toarray())
    if candidate.own_dim:
        yield x
    if candidate.model == "semantic-ladder":
        yield from (inputs.adjacency((name,)) @ x for name in candidate.relations)
        return
    for _ in candidate.hop_dims:
        x = inputs.adjacency(candidate.relations) @ x
        yield x
