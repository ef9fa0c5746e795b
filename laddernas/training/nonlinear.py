"""Training of a ladder-mlp on precomputed hops, with self-training and smoothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from laddernas.graphs.graph import TRAIN, VALIDATION
from laddernas.models.adjacency import SparseMatrix
from laddernas.models.candidate import Candidate
from laddernas.models.fast import fast_dtype
from laddernas.models.ladder_mlp import LadderMLP, Rows
from laddernas.training.adam import Adam
from laddernas.training.costs import steps_per_epoch
from laddernas.training.family import Fit, Weights
from laddernas.training.features import fitting_rows
from laddernas.training.inputs import Inputs, Transforms
from laddernas.training.metrics import Metric, class_weights
from laddernas.training.records import MetricName, Trial
from laddernas.training.rungs import Rung, Rungs

CHUNK = 1024  # rows of one product when predicting
SAMPLE = 2048  # nodes that give each rung's mean and length
SMOOTHING_STEPS = 10
# Self-training: the shares of training at which the targets are renewed, and the nodes it uses.
RENEWALS = (0.25, 0.4, 0.55, 0.7, 0.85)
UNLABELLED_ROWS = 256
SHARPNESS = 8.0  # the power that a target's probabilities are raised to
DOUBTFUL = 0.3  # share of the least sure targets, which are left out
GAIN = 2.0  # length of a node's inputs, all rungs together


class NonlinearLadders:
    """Each trial trains for its whole schedule, so validation chooses no epoch."""

    threaded = True

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.rungs = inputs, Rungs(inputs)
        self.classes, self.dtype = len(inputs.graph.classes), fast_dtype(inputs.device)
        self.everyone = np.arange(inputs.graph.nodes)

    def groups(self, trials: Sequence[Trial]) -> list[list[int]]:
        return [[i] for i in range(len(trials))]

    def transforms(self, candidate: Candidate) -> Transforms:
        return self.rungs.transforms(candidate)

    def fit(
        self, trials: Sequence[Trial], metric: MetricName, stop: Callable[[], bool], keep: bool
    ) -> list[Fit]:
        (trial,) = trials
        graph, weights = self.inputs.graph, self.train(trial, metric, stop)
        rows = graph.rows(VALIDATION)
        logits = self.logits(trial.candidate, weights, rows)
        score = Metric(metric, self.inputs.tensor(graph.y[rows]), self.classes, graph.positive)
        reward = score(logits).item() if logits.isfinite().all() else math.nan
        return [
            Fit(
                reward,
                sum(
                    w.numel()
                    for name, w in weights.items()
                    if not name.startswith(("mean", "scale", "prior"))
                ),
                weights,
            )
        ]

    def train(self, trial: Trial, metric: MetricName, stop: Callable[[], bool]) -> Weights:
        c, graph, rng = trial.candidate, self.inputs.graph, np.random.default_rng(trial.seed)
        rungs, train = self.rungs.of(c), rng.permutation(graph.rows(TRAIN))
        y = self.inputs.tensor(graph.y[train])
        sample = rng.permutation(self.everyone[fitting_rows(graph)])[:SAMPLE]
        standards = _standards(rungs, sample, c, y.bincount(minlength=self.classes) / len(y))
        module = self._module(c, rungs, rng)
        optimiser = Adam(module.parameters(), c.weight_decay)
        targets = F.one_hot(y, self.classes) * class_weights(metric, y, self.classes)[:, None]

        def read(nodes: np.ndarray) -> Rows:
            return self._read(rungs, nodes, standards, c, self.dtype)

        parts = steps_per_epoch(len(train))
        batches, answers = np.array_split(train, parts), targets.tensor_split(parts)
        steps = c.epochs * parts
        pool = self._unlabelled(rng, steps) if c.self_training else []
        renewals = {int(share * steps) for share in RENEWALS} if pool else set()
        # Once there are guesses, a step's rows are a labelled batch and then one of the pool's.
        paired = [read(np.append(batches[i % parts], nodes)) for i, nodes in enumerate(pool)]
        rows, wanted = list(map(read, batches)), [answer / len(answer) for answer in answers]
        turns: list[int] = []
        for step in range(steps):
            if step in renewals:
                guesses = self._guesses(c, module, pool, paired, targets.mean(0))
                rows, turns = paired, []
                wanted = [
                    torch.cat([answer / len(answer), c.self_training * guess / len(guess)])
                    for answer, guess in zip(cycle(answers), guesses)
                ]
            turns = turns or rng.permutation(len(rows)).tolist()
            turn = turns.pop()
            total = -(module(rows[turn]).log_softmax(1) * wanted[turn]).sum()
            warm, cool = min(1, (step + 1) / (0.05 * steps)), min(1, 1.5 * (1 - step / steps))
            optimiser.step(total, c.learning_rate * warm * cool)
            if stop():
                break
        return module.state_dict() | standards

    @torch.no_grad()
    def logits(self, candidate: Candidate, weights: Weights, nodes: np.ndarray) -> Tensor:
        rungs = self.rungs.of(candidate)
        module = self._module(candidate, rungs, np.random.default_rng(0)).eval()
        module.load_state_dict({name: weights[name] for name in module.state_dict()})
        needed = self.everyone if candidate.smoothing else nodes
        logits = torch.cat(
            [
                module(self._read(rungs, chunk, weights, candidate, torch.float32))
                for chunk in np.array_split(needed, -(-len(needed) // CHUNK))
            ]
        )
        if not candidate.smoothing:
            return logits
        return self._smoothed(candidate, logits.softmax(1))[nodes].clamp(min=1e-30).log()

    def _module(self, c: Candidate, rungs: list[Rung], rng: np.random.Generator) -> LadderMLP:
        columns, widths = [r.values.shape[1] for r in rungs], [r.width for r in rungs]
        module = LadderMLP(
            columns, widths, self.classes, rng, c.hidden, c.layers, c.dropout, c.input_dropout
        )
        return module.to(self.inputs.device)

    def _read(
        self,
        rungs: list[Rung],
        nodes: np.ndarray,
        standards: Weights,
        c: Candidate,
        dtype: torch.dtype,
    ) -> Rows:
        index, sparse = self.inputs.tensor(nodes), None
        dense = [torch.empty(len(nodes), 0, dtype=dtype, device=index.device)]
        for k, rung in enumerate(rungs):
            scale = standards[f"scale.{k}"].item()
            if isinstance(rung.values, Tensor):
                x = rung.values.index_select(0, index).to(dtype)
                x = _with_prior(x, standards["prior"]) if rung.is_labels else x
                x -= standards[f"mean.{k}"].to(x)
                dense.append(
                    (F.normalize(x, eps=1e-4) if c.unit_rows and rung.is_hop else x).mul_(scale)
                )
            else:
                sparse = SparseMatrix(rung.values[nodes] * np.float32(scale), self.inputs.device)
        return Rows(sparse, torch.cat(dense, 1))

    def _unlabelled(self, rng: np.random.Generator, steps: int) -> list[np.ndarray]:
        """Batches of nodes to self-train on: none of a later period or of a held-out graph."""
        graph = self.inputs.graph
        nodes = self.everyone[fitting_rows(graph)]
        nodes = rng.permutation(nodes[graph.split[nodes] != TRAIN])[: UNLABELLED_ROWS * steps // 2]
        count = max(-(-len(nodes) // UNLABELLED_ROWS), steps_per_epoch(len(graph.rows(TRAIN))))
        return np.array_split(nodes, count) if len(nodes) >= count else []

    @torch.no_grad()
    def _guesses(
        self,
        c: Candidate,
        module: LadderMLP,
        pool: list[np.ndarray],
        rows: list[Rows],
        prior: Tensor,
    ) -> list[Tensor]:
        """Targets for the pool: predictions, smoothed, sharpened, and drawn towards the prior."""
        nodes = self.inputs.tensor(np.concatenate(pool))
        module.eval()
        logits = [module(batch)[-len(own) :] for batch, own in zip(rows, pool, strict=True)]
        guess = torch.cat(logits).softmax(1)
        module.train()
        if c.smoothing:
            spread = guess.new_zeros(len(self.everyone), self.classes).index_copy_(0, nodes, guess)
            guess = self._smoothed(c, spread)[nodes]
        guess = (SHARPNESS * guess.clamp(min=1e-30).log()).softmax(1)
        guess = F.normalize(guess * (prior / guess.mean(0).clamp(min=1e-9)).sqrt(), p=1)
        sure = guess.max(1, keepdim=True).values
        guess *= sure >= sure.quantile(DOUBTFUL)
        return list(guess.split([len(batch) for batch in pool]))

    def _smoothed(self, c: Candidate, probabilities: Tensor) -> Tensor:
        """Personalised PageRank of the predictions, with the known labels in place of theirs.

        A node whose label is known keeps its prediction: that label would come back to it.
        """
        known, adjacency = self.rungs.known, self.inputs.adjacency(c.relations)
        labels = F.one_hot(self.rungs.known_y, self.classes).float()
        smooth = start = probabilities.index_copy(0, known, labels)
        for _ in range(SMOOTHING_STEPS):
            smooth = torch.lerp(start, adjacency @ smooth, c.smoothing)
        return F.normalize(smooth, p=1).index_copy_(0, known, probabilities[known])


def _with_prior(shares: Tensor, prior: Tensor) -> Tensor:
    """Where labelled neighbours are lacking, the training classes' shares stand in for theirs.

    Zeros would tell the model that the common class is absent.
    """
    hops = shares.unflatten(1, (-1, len(prior)))
    return (hops + (1 - hops.sum(2, keepdim=True)) * prior.to(shares)).flatten(1)


def _standards(rungs: list[Rung], sample: np.ndarray, c: Candidate, prior: Tensor) -> Weights:
    """Each rung's mean row, and the factor that gives it its share of the inputs' length.

    That share is its share of the widths, so a wide rung counts for more even under Adam.
    """
    found, total = {"prior": prior}, sum(rung.width for rung in rungs)
    for k, rung in enumerate(rungs):
        rows = rung.values[sample]
        if isinstance(rows, Tensor):
            rows = _with_prior(rows.float(), prior) if rung.is_labels else rows
            mean = found[f"mean.{k}"] = rows.float().mean(0)
            length = (
                1.0
                if c.unit_rows and rung.is_hop
                else (rows - mean).norm().item() / len(sample) ** 0.5
            )
        else:
            length = float(np.linalg.norm(rows.data)) / len(sample) ** 0.5
        gain = GAIN * (rung.width / total) ** 0.5
        found[f"scale.{k}"] = torch.tensor(gain / length if length > 1e-6 else 0.0)
    return found
