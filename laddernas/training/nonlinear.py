"""The batched trainer of ladder-mlps: those of one shape train as a stack, on the same rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from laddernas.graphs.graph import TRAIN, VALIDATION
from laddernas.models.adjacency import Adjacency
from laddernas.models.candidate import Candidate
from laddernas.models.fast import Masks, fast_dtype
from laddernas.models.ladder_mlp import LadderMLP, Rows
from laddernas.training.adam import Adam
from laddernas.training.costs import LOOSE_FIELDS, UNLABELLED_ROWS, renewals, steps_per_epoch
from laddernas.training.family import GLIMPSE_AT, Fit, Task, Weights, grouped
from laddernas.training.features import fitting_rows
from laddernas.training.inputs import Inputs, Transforms
from laddernas.training.metrics import Metric, class_weights
from laddernas.training.reading import Reader, label_columns
from laddernas.training.records import MetricName, Trial
from laddernas.training.rungs import Rung, Rungs, main_route
from laddernas.training.stack import Stack
from laddernas.training.unlabelled import guesses, smoothed

SAMPLE = 2048  # nodes that give each rung's mean and length, and that a glimpse is scored on
KEPT_VALUES = 1 << 26  # up to this many inputs, a step's rows are read once and kept
STACK, CUDA_STACK = 4, 32


class NonlinearLadders:
    """A trial trains for its whole schedule unless it is poor, so validation chooses no epoch.

    Its seed draws its first weights and its dropout. The rows' order is the same for all.
    """

    threaded = True

    def __init__(self, inputs: Inputs, dtype: torch.dtype | None = None) -> None:
        self.inputs, self.rungs, graph = inputs, Rungs(inputs), inputs.graph
        self.classes, self.dtype = len(graph.classes), dtype or fast_dtype(inputs.device)
        self.everyone, self.masks = np.arange(graph.nodes), Masks(inputs.device, self.dtype)
        rng = np.random.default_rng(0)
        self.labelled = rng.permutation(graph.rows(TRAIN))
        # No node of a later period or of a held-out graph is learnt from in any way.
        self.fitting = rng.permutation(self.everyone[fitting_rows(graph)])
        self.glimpsed = rng.permutation(graph.rows(VALIDATION))[:SAMPLE]

    def groups(self, trials: Sequence[Trial]) -> list[list[int]]:
        shapes = [
            (c.model_dump_json(exclude=set(LOOSE_FIELDS)), c.self_training > 0, c.smoothing > 0)
            for c in (trial.candidate for trial in trials)
        ]
        if self.inputs.device != "cpu":
            return grouped(shapes, CUDA_STACK)
        # Products of mini-batches already fill a core, and a stack would leave the others idle.
        return grouped(shapes, STACK if steps_per_epoch(len(self.labelled)) == 1 else 1)

    def transforms(self, candidate: Candidate) -> Transforms:
        return self.rungs.transforms(candidate)

    def fit(self, trials: Sequence[Trial], task: Task) -> list[Fit]:
        stack, glimpses = self.train(trials, task)
        rows = self.inputs.graph.rows(VALIDATION)
        logits = self._logits(stack, self.inputs.scored if task.keep else rows)
        on_validation = logits[:, : len(rows)]
        parameters = sum(w.numel() for w in stack.module.parameters()) // len(trials)
        return [
            Fit(reward, parameters, stack.weights(i), logits[i], glimpses[i])
            for i, reward in enumerate(self._scores(on_validation, rows, task.metric))
        ]

    def train(self, trials: Sequence[Trial], task: Task) -> tuple[Stack, list[float | None]]:
        """The trained stack, and each ladder's early score. One under the bar stays as it was."""
        candidates, rngs = (
            [t.candidate for t in trials],
            [np.random.default_rng(t.seed) for t in trials],
        )
        c, order = candidates[0], np.random.default_rng(0)
        y = self.inputs.tensor(self.inputs.graph.y[self.labelled])
        rungs, prior = self.rungs.of(c), y.bincount(minlength=self.classes) / len(y)
        module = self._module(c, rungs, rngs)
        stack = Stack(
            candidates, module, Reader.fit(rungs, self.fitting[:SAMPLE], prior), self._last_hop(c)
        )
        parameters = list(module.parameters())
        learning = {
            i: Adam([p.detach()[i] for p in parameters], each.weight_decay)
            for i, each in enumerate(candidates)
        }
        make_up = torch.tensor([1 / (1 - each.dropout) for each in candidates], device=y.device)

        def drop(h: Tensor) -> Tensor:
            for own, rng, each in zip(h.detach(), rngs, candidates, strict=True):
                if each.dropout:
                    own += self.masks.terms(rng, own.shape, each.dropout)
            return make_up[:, None, None]

        steps = c.epochs * steps_per_epoch(len(y))
        glimpses: list[float | None] = [None] * len(trials)
        for step, (rows, wanted) in enumerate(self._steps(stack, y, steps, task.metric, order)):
            if c.input_dropout:
                factors = self.masks.factors(order, rows.dense.shape, c.input_dropout)
                rows = rows._replace(dense=rows.dense * factors)
            logits = module(rows, drop)
            error = logits.detach().softmax(2) * wanted.sum(-1, keepdim=True) - wanted
            gradients = torch.autograd.grad(logits, parameters, error)
            warm, cool = min(1, (step + 1) / (0.05 * steps)), min(1, 1.5 * (1 - step / steps))
            for i, adam in learning.items():
                adam.follow([g[i] for g in gradients], candidates[i].learning_rate * warm * cool)
            if task.bar is not None and step == int(GLIMPSE_AT * steps):
                early = self._scores(stack.logits(self.glimpsed), self.glimpsed, task.metric)
                glimpses = [score if math.isfinite(score) else None for score in early]
                learning = {i: adam for i, adam in learning.items() if not early[i] < task.bar}
            if not learning or task.stop():
                break
        return stack, glimpses

    def logits(self, candidate: Candidate, weights: Weights, nodes: np.ndarray) -> Tensor:
        rungs = self.rungs.of(candidate)
        module = self._module(candidate, rungs, [np.random.default_rng(0)])
        module.load_state_dict({name: weights[name][None] for name in module.state_dict()})
        reader = Reader.load(rungs, weights, self.inputs.device)
        return self._logits(Stack([candidate], module, reader, self._last_hop(candidate)), nodes)[0]

    def _steps(
        self, stack: Stack, y: Tensor, steps: int, metric: MetricName, order: np.random.Generator
    ) -> Iterator[tuple[Rows, Tensor]]:
        """Each step's rows, and their targets: weighted so that the loss is their sum."""
        targets = F.one_hot(y, self.classes) * class_weights(metric, y, self.classes)[:, None]
        parts = steps_per_epoch(len(y))
        batches = np.array_split(self.labelled, parts)
        wanted = answers = [answer / len(answer) for answer in targets.tensor_split(parts)]
        pool = self._pool(steps, parts) if stack.candidates[0].self_training else []
        guessing = renewals(steps // parts, parts) if pool else set()

        def read(turn: int, with_pool: bool) -> Rows:
            nodes = batches[turn % parts]
            return stack.read(np.append(nodes, pool[turn]) if with_pool else nodes, self.dtype)

        held = len(y) if stack.last_hop is None else parts * len(self.everyone)
        rows = cache(read) if held * len(stack.reader.means) <= KEPT_VALUES else read
        turns: list[int] = []
        for step in range(steps):
            if step in guessing:
                with torch.no_grad():
                    logits = [stack.module(rows(i, True))[:, -len(n) :] for i, n in enumerate(pool)]
                nodes, predicted = np.concatenate(pool), torch.cat(logits, 1).softmax(2)
                guessed = guesses(
                    self.rungs,
                    stack.candidates,
                    self.inputs.tensor(nodes),
                    predicted,
                    targets.mean(0),
                )
                wanted, turns = [], []
                for i, guess in enumerate(guessed.split(list(map(len, pool)), 1)):
                    answer = answers[i % parts].expand(len(guess), -1, -1)
                    wanted.append(torch.cat([answer, guess / guess.shape[1]], 1))
            turns = turns or order.permutation(len(wanted)).tolist()
            turn = turns.pop()
            yield rows(turn, wanted is not answers), wanted[turn]

    def _last_hop(self, c: Candidate) -> Adjacency | None:
        return self.inputs.adjacency(*main_route(c)) if c.last_hop else None

    def _pool(self, steps: int, parts: int) -> list[np.ndarray]:
        """Batches of nodes to self-train on."""
        nodes = self.fitting[self.inputs.graph.split[self.fitting] != TRAIN]
        nodes = nodes[: UNLABELLED_ROWS * steps // 2]
        count = max(-(-len(nodes) // UNLABELLED_ROWS), parts)
        return np.array_split(nodes, count) if len(nodes) >= count else []

    def _logits(self, stack: Stack, nodes: np.ndarray) -> Tensor:
        if not stack.candidates[0].smoothing:
            return stack.logits(nodes)
        probabilities = stack.logits(self.everyone).softmax(2)
        return (
            smoothed(self.rungs, stack.candidates, probabilities)[:, nodes].clamp(min=1e-30).log()
        )

    def _scores(self, logits: Tensor, nodes: np.ndarray, metric: MetricName) -> list[float]:
        graph = self.inputs.graph
        score = Metric(metric, self.inputs.tensor(graph.y[nodes]), self.classes, graph.positive)
        return score(logits).where(logits.sum((1, 2)).isfinite(), math.nan).tolist()

    def _module(
        self, c: Candidate, rungs: list[Rung], rngs: list[np.random.Generator]
    ) -> LadderMLP:
        columns, widths = [r.values.shape[1] for r in rungs], [r.width for r in rungs]
        votes = label_columns(rungs)
        module = LadderMLP(columns, widths, self.classes, rngs, c.hidden, c.layers, votes)
        return module.to(self.inputs.device)
