"""Trains one network at a time with Adam, and keeps its best epoch on the validation nodes."""

import math
import threading
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import psutil
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from laddernas.errors import InputError
from laddernas.graphs.graph import TRAIN, UNLABELLED, VALIDATION, Graph, Matrix
from laddernas.memory import memory_limit
from laddernas.models.build import DEEP, build, forward, reads_labels
from laddernas.models.candidate import Candidate
from laddernas.models.edges import edge_channels
from laddernas.models.fast import fast_dtype
from laddernas.models.links import Links
from laddernas.training.adam import Adam
from laddernas.training.family import GLIMPSE_AT, Fit, Task
from laddernas.training.folds import folds
from laddernas.training.metrics import Metric, class_weights
from laddernas.training.network_batches import Labelled, Subgraph, mini_batches, unlinked, whole
from laddernas.training.network_sizes import training_floats

CHECKS = 50  # validations in a full run
PATIENCE = 0.25  # share of the epochs that may pass without a better score or loss...
LEAST_PATIENCE = 10  # ...but at least this many epochs
WARM_UP, COOL_DOWN = 0.05, 0.3  # shares of a deep network's steps
FOLDS = 2  # where labels are inputs, a network sees all but one fold of them and predicts that one
BLIND_EVERY = 10  # steps: it then sees none, as on a new graph without labels

Rows = np.ndarray | Tensor
NONE = np.zeros(0, np.int64)
_DRAWING = threading.Lock()  # torch has one generator for all threads


class Networks:
    """The networks of one graph, whose scaled features are `x`. Keep it: it caches the edges."""

    def __init__(self, graph: Graph, x: Matrix, device: str) -> None:
        self.graph, self.x, self.device = graph, x, device
        self._links = Links(graph.relations, graph.nodes)
        self._known = (graph.y != UNLABELLED) & (graph.split <= TRAIN)
        self._labelled: dict[tuple[int, bool], list[Labelled]] = {}

    def fit(self, candidate: Candidate, seed: int, task: Task) -> Fit:
        """The weights and the score of the best epoch on validation."""
        graph, classes = self.graph, len(self.graph.classes)
        training, validation = (self._batches(candidate, part) for part in (TRAIN, VALIDATION))
        parameters = self._check_memory(candidate, [batch.subgraph for batch in training])
        network = self._build(candidate, "cpu", seed).to(self.device)
        y = torch.cat([batch.y for batch in validation])
        metric = Metric(task.metric, y, classes, graph.positive)

        best, weights, lowest_loss, progressed = (-math.inf, 0.0), None, math.inf, 0
        glimpse: float | None = None
        every = max(1, candidate.epochs // CHECKS)
        for epoch, last in self._epochs(network, candidate, training, seed, task):
            if epoch % every and not last:
                continue
            logits = torch.cat(
                [self._infer(network, candidate, b.subgraph)[b.rows] for b in validation]
            )
            if not logits.isfinite().all():
                break
            score, loss = float(metric(logits)), float(F.cross_entropy(logits, y))
            if math.isnan(score):
                raise InputError(f"The validation labels leave {task.metric} undefined.")
            if score > best[0] or loss < lowest_loss:
                lowest_loss, progressed = min(loss, lowest_loss), epoch
            if (score, -loss) > best:
                best = (score, -loss)
                weights = {k: v.clone() for k, v in network.state_dict().items()}
            if task.bar is not None and glimpse is None and epoch >= GLIMPSE_AT * candidate.epochs:
                glimpse = best[0]
                if glimpse < task.bar:
                    break
            if epoch - progressed >= max(LEAST_PATIENCE, PATIENCE * candidate.epochs):
                break
        if weights is None:
            raise InputError(f"Training diverged: lower learning_rate={candidate.learning_rate}.")
        return Fit(best[0], parameters, weights, glimpse=glimpse)

    def logits(self, candidate: Candidate, weights: dict[str, Tensor]) -> Tensor:
        """(nodes, classes), on the CPU. The graph need not be the one that trained the weights."""
        network = self._build(candidate, "meta")
        network.load_state_dict(weights, assign=True)
        network.to(self.device)
        out = torch.empty(self.graph.nodes, len(self.graph.classes))
        for subgraph in self._everything:
            logits = self._infer(network, candidate, subgraph)
            if reads_labels(candidate):
                known = np.flatnonzero(self._known[subgraph.nodes])
                fold_of = folds(self.graph, subgraph.nodes[known], FOLDS)
                for fold in (known[fold_of == i] for i in range(FOLDS)):
                    logits[fold] = self._infer(network, candidate, subgraph, hidden=fold)[fold]
            out[torch.from_numpy(subgraph.nodes)] = logits.cpu()
        return out

    def _epochs(
        self,
        network: nn.Module,
        candidate: Candidate,
        batches: list[Labelled],
        seed: int,
        task: Task,
    ) -> Iterator[tuple[int, bool]]:
        """Train, and after each epoch yield its number and whether it is the last.

        Deep networks follow a schedule, and step in bfloat16 where the hardware makes that fast.
        """
        y = torch.cat([batch.y for batch in batches])
        shares = class_weights(task.metric, y, len(self.graph.classes)) * len(batches) / len(y)
        row_weights = shares.split([len(batch.y) for batch in batches])
        deep, dtype = candidate.model in DEEP, fast_dtype(self.device)
        precision = torch.autocast(
            torch.device(self.device).type, torch.bfloat16, deep and dtype == torch.bfloat16
        )
        optimiser = Adam(network.parameters(), candidate.weight_decay)
        rng, steps = np.random.default_rng(seed), candidate.epochs * len(batches)
        for epoch in range(1, candidate.epochs + 1):
            network.train()
            for step, index in enumerate(rng.permutation(len(batches)), (epoch - 1) * len(batches)):
                batch, weights, labels = batches[index], row_weights[index], None
                subgraph = batch.subgraph
                if reads_labels(candidate):
                    share = 1 if step % BLIND_EVERY == 0 else 1 / FOLDS
                    asked = torch.from_numpy(rng.random(len(batch.y)) < share).to(self.device)
                    labels, weights = (
                        self._labels(subgraph, batch.rows[asked]),
                        weights * asked / share,
                    )
                _average_statistics(network, step, len(batches))
                with precision:
                    logits = forward(network, candidate, subgraph.x, subgraph.links, labels)
                losses = F.cross_entropy(logits[batch.rows].float(), batch.y, reduction="none")
                rate = candidate.learning_rate * (_schedule(step, steps) if deep else 1)
                optimiser.step(losses @ weights, rate)
                if task.stop():
                    yield epoch, True
                    return
            yield epoch, epoch == candidate.epochs

    @torch.no_grad()
    def _infer(
        self, network: nn.Module, candidate: Candidate, subgraph: Subgraph, hidden: Rows = NONE
    ) -> Tensor:
        labels = self._labels(subgraph, hidden) if reads_labels(candidate) else None
        return forward(network.eval(), candidate, subgraph.x, subgraph.links, labels)

    def _labels(self, subgraph: Subgraph, hidden: Rows) -> Tensor:
        """The known labels, one-hot, but for the `hidden` rows: no node may see its own."""
        nodes = subgraph.nodes[:, None]
        shown = self._known[nodes] & (self.graph.y[nodes] == np.arange(len(self.graph.classes)))
        labels = torch.from_numpy(shown).to(self.device, torch.float32)
        labels[hidden] = 0
        return labels

    def _build(self, candidate: Candidate, device: str, seed: int = 0) -> nn.Module:
        """A seed draws the same weights for every device. On "meta", nothing is allocated."""
        with _DRAWING, torch.random.fork_rng(devices=[]), torch.device(device):
            torch.default_generator.manual_seed(seed)
            return build(candidate, self.x.shape[1], len(self.graph.classes), self._links)

    def _batches(self, candidate: Candidate, part: int) -> list[Labelled]:
        """Only graphs that hold nodes of the part, so no other graph enters a statistic."""
        key = (part, candidate.model == "mlp")
        if key not in self._labelled:
            rows = self.graph.rows(part)
            subgraphs = [unlinked(self.x, rows, self.device)] if key[1] else self._holding(rows)
            self._labelled[key] = [Labelled.of(sub, self.graph, part) for sub in subgraphs]
        return self._labelled[key]

    def _holding(self, rows: np.ndarray) -> list[Subgraph]:
        if self.graph.graph_id is None:
            return [self._whole]
        return mini_batches(self.graph, self.graph.graph_id, self.x, rows, self.device)

    @cached_property
    def _whole(self) -> Subgraph:
        return whole(self.graph, self.x, self.device)

    @cached_property
    def _everything(self) -> list[Subgraph]:
        return self._holding(np.arange(self.graph.nodes))

    def _check_memory(self, candidate: Candidate, subgraphs: list[Subgraph]) -> int:
        """Refuse a candidate whose training step cannot fit. Returns its number of parameters."""
        parameters = sum(each.numel() for each in self._build(candidate, "meta").parameters())
        per_node, per_message = training_floats(candidate, len(self.graph.classes))
        floats = 6 * parameters + per_node * max(len(subgraph.nodes) for subgraph in subgraphs)
        if candidate.model == "gated-gcn" or candidate.aggregator == "gated":
            per_message += edge_channels(self._links.only(candidate.relations).relations)
        if per_message:
            links = (subgraph.links.only(candidate.relations) for subgraph in subgraphs)
            floats += per_message * max(each.most_messages() for each in links)
        if 4 * floats > (free := _free_bytes(self.device)):
            raise InputError(
                f"This {candidate.model} needs about {4 * floats / 1e9:,.1f} GB to train, and "
                f"{free / 1e9:,.1f} GB are free. Use fewer or narrower layers, or fewer relations."
            )
        return parameters


def _schedule(step: int, steps: int) -> float:
    """The share of the learning rate: it rises, holds, and falls to nothing."""
    return min(1.0, (step + 1) / (WARM_UP * steps), (steps - step) / (COOL_DOWN * steps))


def _average_statistics(network: nn.Module, step: int, batches: int) -> None:
    """Batch normalisation forgets its starting values at once, and a whole graph needs no mean."""
    if step < 10:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm1d):
                module.momentum = 1 / min(step + 1, batches)


def _free_bytes(device: str) -> int:
    if torch.device(device).type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return min(psutil.virtual_memory().available, memory_limit())
