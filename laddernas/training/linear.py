"""The batched trainer: many linear ladders in a few matrix products a step.

A ladder's logits are sum_k H_k W_k U_k + b. Under momentum descent from W = 0, the rung's output
never leaves the span of U_k's first value, which has at most `classes` dimensions. So whatever its
width, a rung trains as a (rank, classes) matrix W and a (classes, classes) matrix U, exactly as
the full-size one would, and all candidates of one depth have one shape.
"""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from laddernas.graphs.graph import TRAIN
from laddernas.models.candidate import Candidate
from laddernas.models.fast import fast_dtype
from laddernas.models.ladder import LadderGCN, SemanticLadder
from laddernas.training.costs import steps_per_epoch, tile_size
from laddernas.training.family import Fit, Task, Weights, grouped
from laddernas.training.hops import HopTable
from laddernas.training.inputs import Inputs, Transforms
from laddernas.training.metrics import Metric, class_weights
from laddernas.training.records import Trial

MOMENTUM = 0.8
TABLES_KEPT = 2
CUDA_TILES = 8  # a card takes this many CPU tiles at once


@dataclass
class Tile:
    """The weights of some ladders, with rungs and classes before the long axis."""

    w: Tensor  # (ladders, rungs, classes, rank): W_k transposed
    u: Tensor  # (ladders, rungs, classes, classes)
    b: Tensor  # (ladders, classes, 1)

    def logits(self, rows: Tensor) -> Tensor:
        """rows (n, rungs * rank) -> (ladders, classes, n). The product runs in the rows' dtype."""
        folded = (self.u.mT @ self.w).transpose(1, 2)
        folded = folded.to(rows.dtype, memory_format=torch.contiguous_format)
        return (folded.reshape(-1, rows.shape[1]) @ rows.T).unflatten(0, self.b.shape[:2]) + self.b

    def only(self, ladder: int) -> Tile:
        return Tile(*(part[ladder, None] for part in (self.w, self.u, self.b)))

    def replaced(self, chosen: Tensor, by: Tile) -> Tile:
        """No ladder is indexed by the mask, which would make a GPU's host wait."""
        mask = chosen.view(-1, 1, 1, 1)
        return Tile(
            by.w.where(mask, self.w), by.u.where(mask, self.u), by.b.where(mask[:, 0], self.b)
        )


def first_head(dims: Sequence[int], classes: int, seed: int) -> np.ndarray:
    """(rungs, classes, classes): R of each block's QR, for a head drawn from N(0, 1 / sum(dims)).

    Bartlett's decomposition gives R without drawing the head.
    """
    rng = np.random.default_rng(seed)
    diagonal = np.arange(classes)
    freedom = np.array(dims)[:, None] - diagonal
    r = rng.standard_normal((len(dims), classes, classes))
    r[:, diagonal, diagonal] = np.sqrt(rng.chisquare(np.maximum(freedom, 1)))
    kept = (freedom > 0)[:, :, None] & (diagonal[:, None] <= diagonal)
    return r * kept / sum(dims) ** 0.5


def rate_factor(step: int, steps: int, mini_batches: bool) -> float:
    """With mini-batches the rate falls to zero over the second half, which averages their noise."""
    return min(1.0, 2 * (1 - step / steps)) if mini_batches else 1.0


def checkpoints(steps: int, mini_batches: bool) -> set[int]:
    """The steps after which ladders are validated; the best of them is the trial's model."""
    return {steps} if mini_batches else {-(-steps * quarter // 4) for quarter in (2, 3, 4)}


class LinearLadders:
    """Ladder-GCN and the semantic ladder, trained by momentum descent."""

    threaded = True

    def __init__(self, inputs: Inputs, dtype: torch.dtype | None = None) -> None:
        self.inputs, self.dtype = inputs, dtype or fast_dtype(inputs.device)
        self.classes = len(inputs.graph.classes)
        self.tile = tile_size(len(inputs.graph.rows(TRAIN)), self.classes)
        if inputs.device.startswith("cuda"):
            self.tile *= CUDA_TILES
        self._tables: dict[Hashable, HopTable] = {}
        self._lock = threading.Lock()

    def groups(self, trials: Sequence[Trial]) -> list[list[int]]:
        shapes = [
            (self._table_key(c), len(c.hop_dims), c.epochs) for c in (t.candidate for t in trials)
        ]
        return grouped(shapes, self.tile)

    def table(self, candidate: Candidate) -> HopTable:
        """A table with the candidate's rungs first. A deeper one than needed serves as well."""
        key = self._table_key(candidate)
        with self._lock:
            table = self._tables.pop(key, None)
            if table is None or table.train.shape[1] < len(candidate.rung_dims):
                if table is not None:  # the search is growing: look ahead
                    depth = max(len(candidate.hop_dims), min(10, 2 * table.train.shape[1]))
                    candidate, table = candidate.changed(hop_dims=[1] * depth), None
                while len(self._tables) >= TABLES_KEPT:
                    del self._tables[next(iter(self._tables))]
                table = HopTable.compute(self.inputs, candidate, self.dtype)
            self._tables[key] = table
            return table

    def forget_tables(self) -> None:
        with self._lock:
            self._tables.clear()

    def fit(self, trials: Sequence[Trial], task: Task) -> list[Fit]:
        table, keep = self.table(trials[0].candidate), task.keep
        # A full tile has one shape, so rounding cannot depend on a trial's batch-mates.
        padded = [*trials, *[trials[0]] * (self.tile - len(trials))]
        rewards, best = self._descend(padded, table, task)
        scored = table.scored[:, : best.w.shape[1]].flatten(1)
        features = self.inputs.scaled(trials[0].candidate.features).shape[1]
        return [
            Fit(
                reward,
                (features + self.classes) * sum(trial.candidate.rung_dims) + self.classes,
                self._weights(trial.candidate, table, best, i) if keep else None,
                best.only(i).logits(scored)[0].T if keep else None,
            )
            for i, (trial, reward) in enumerate(zip(trials, rewards.tolist(), strict=False))
        ]

    def transforms(self, candidate: Candidate) -> Transforms:
        return self.inputs.scaler(candidate.features)

    def _table_key(self, c: Candidate) -> Hashable:
        return c.model, self.inputs.plain(c.features), c.relations, c.own_dim > 0

    def _descend(self, trials: Sequence[Trial], table: HopTable, task: Task) -> tuple[Tensor, Tile]:
        """Each ladder's best validation score (NaN: it diverged) and, if kept, those weights."""
        candidates, classes = [trial.candidate for trial in trials], self.classes
        metric, keep = task.metric, task.keep
        rungs, rank = len(candidates[0].rung_dims), table.train.shape[2]
        validation = table.scored[: len(table.validation_y), :rungs].flatten(1)
        score = Metric(metric, table.validation_y, classes, self.inputs.graph.positive)
        parts = steps_per_epoch(len(table.train))
        batches = zip(
            table.train[:, :rungs].flatten(1).tensor_split(parts),
            F.one_hot(table.train_y, classes).T.to(validation).tensor_split(parts, 1),
            class_weights(metric, table.train_y, classes).tensor_split(parts),
            strict=True,
        )

        heads = [first_head(t.candidate.rung_dims, classes, t.seed) for t in trials]
        u = torch.from_numpy(np.stack(heads)).to(validation)
        now = Tile(
            u.new_zeros(len(trials), rungs, classes, rank), u, u.new_zeros(len(trials), classes, 1)
        )
        velocity = Tile(*map(torch.zeros_like, (now.w, now.u, now.b)))
        best = now
        rate = u.new_tensor([c.learning_rate for c in candidates]).view(-1, 1, 1, 1)
        decay = u.new_tensor([c.weight_decay for c in candidates]).view(-1, 1, 1, 1)
        rewards = torch.full((len(trials),), torch.nan, dtype=torch.float64, device=u.device)
        gradient = torch.empty_like(now.w)  # of the loss by the folded matrices, (W_k U_k)^T
        w, u, g, dw, du = (t.flatten(0, 1) for t in (now.w, u, gradient, velocity.w, velocity.u))

        steps = candidates[0].epochs * parts
        validated = checkpoints(steps, parts > 1)
        for step, (rows, target, weight) in zip(range(steps), cycle(batches)):
            error = now.logits(rows).softmax(1).sub_(target).mul_(weight / len(rows))
            product = error.flatten(0, 1).to(rows.dtype) @ rows
            gradient.copy_(product.view(-1, classes, rungs, rank).transpose(1, 2))
            dw.baddbmm_(u, g, beta=MOMENTUM)
            du.baddbmm_(w, g.mT, beta=MOMENTUM)
            velocity.b.mul_(MOMENTUM).add_(error.sum(2, keepdim=True))
            factor = -rate_factor(step, steps, parts > 1)
            now.w.addcmul_(velocity.w.addcmul_(now.w, decay), rate, value=factor)
            now.u.addcmul_(velocity.u.addcmul_(now.u, decay), rate, value=factor)
            now.b.addcmul_(velocity.b, rate[:, 0], value=factor)

            late = task.stop()
            if late or step + 1 in validated:
                logits = now.logits(validation)
                scores = score(logits.mT)
                better = logits.sum((1, 2)).isfinite() & ~(scores <= rewards)
                rewards = torch.where(better, scores, rewards)
                if keep:
                    best = best.replaced(better, now)
            if late:
                break
        return rewards, best

    def _weights(self, candidate: Candidate, table: HopTable, tile: Tile, i: int) -> Weights:
        """Ladder i as the plain module's state, without the columns that stayed zero."""
        weights, heads, bias = {}, [], tile.b[i, :, 0]
        for k, dim in enumerate(candidate.rung_dims):
            weights[f"rungs.{k}"], shift = table.unfold(k, tile.w[i, k, :dim].T)
            heads.append(tile.u[i, k, :dim])
            bias = bias + shift @ heads[-1]
        return weights | {"head.weight": torch.cat(heads).T, "head.bias": bias}

    @torch.no_grad()
    def logits(self, candidate: Candidate, weights: Weights, nodes: np.ndarray) -> Tensor:
        inputs, semantic = self.inputs, candidate.model == "semantic-ladder"
        x = inputs.x(candidate.features)
        dims = [min(dim, self.classes) for dim in candidate.hop_dims]
        with torch.device("meta"):
            module = (SemanticLadder if semantic else LadderGCN)(
                x.shape[1], dims, self.classes, min(candidate.own_dim, self.classes)
            )
        module.load_state_dict(weights, assign=True)
        module.to(inputs.device).eval()
        if semantic:
            return module(x, [inputs.adjacency((name,)) for name in candidate.relations])[nodes]
        return module(x, inputs.adjacency(candidate.relations))[nodes]
