"""Trains a batch: hands each trial to its family, keeps the deadline, and reports failures."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import safetensors.torch
import torch

from laddernas.graphs.graph import TRAIN, Graph
from laddernas.training.costs import predict_seconds
from laddernas.training.families import Families
from laddernas.training.family import Family, Fit
from laddernas.training.inputs import Inputs
from laddernas.training.records import Batch, MetricName, Result, Trial
from laddernas.training.threads import THREADS, keep_freed_memory, spread, torch_threads

LEAST_SECONDS = 3.0  # that a required trial may train, however late: one step is no model
SCORED = "scored"  # beside a trial's weights: its probabilities on the validation and test rows


def timer(batch: Batch, elapsed: float) -> Callable[[], bool]:
    """Whether the batch's time is up. It begins now, when the search's clock shows `elapsed`."""
    left = math.inf if batch.deadline is None else batch.deadline - elapsed
    end = time.monotonic() + min(left, batch.allowance or math.inf)
    return lambda: time.monotonic() > end


class Trainer:
    """Trains on one graph, whose test labels it never holds. Keep it: it caches hop features."""

    def __init__(self, graph: Graph, device: str = "cpu") -> None:
        keep_freed_memory()
        self.inputs = Inputs(graph.without_test_labels(), device)
        self.families = Families(self.inputs)
        self.scored_rows = np.flatnonzero(graph.split > TRAIN)

    def train(
        self,
        batch: Batch,
        metric: MetricName,
        cancelled: Callable[[], bool] = lambda: False,
        elapsed: float = 0.0,
    ) -> list[Result]:
        """A result for each trial. Those that the deadline or a cancellation overtook are empty."""
        late = timer(batch, elapsed)
        results = [Result()] * len(batch.trials)
        cut_short: dict[int, Result] = {}

        def run(family: Family, group: list[int], cores: int) -> None:
            required = batch.required and 0 in group
            if cancelled() or (late() and not required):
                return
            stopped, started, spared_until = False, time.monotonic(), None

            def stop() -> bool:
                nonlocal stopped, spared_until
                spared_until = spared_until or time.monotonic() + required * LEAST_SECONDS
                stopped = cancelled() or (late() and time.monotonic() >= spared_until)
                return stopped

            trials = [batch.trials[i] for i in group]
            outcomes = self._fit(family, trials, metric, stop, batch.keeps_weights)
            seconds = (time.monotonic() - started) / len(group) / cores
            for i, outcome in zip(group, outcomes, strict=True):
                (cut_short if stopped else results)[i] = replace(outcome, seconds=seconds)

        for family, groups in self._groups(batch.trials):
            if family.threaded and self.inputs.device == "cpu":
                spread(partial(run, family, cores=THREADS), groups)
            else:
                with torch_threads(THREADS):
                    for group in groups:
                        run(family, group, 1)

        # Where the search needs an answer, a half-trained model is better than none.
        if batch.required:
            trained = {t.candidate for t, r in zip(batch.trials, results, strict=True) if r.reward}
            for i, result in cut_short.items():
                if batch.trials[i].candidate not in trained and not cancelled():
                    results[i] = result
        return results

    def _groups(self, trials: Sequence[Trial]) -> list[tuple[Family, list[list[int]]]]:
        members: dict[Family, list[int]] = {}
        for i, trial in enumerate(trials):
            members.setdefault(self.families[trial.candidate], []).append(i)
        return [
            (family, [[own[j] for j in group] for group in family.groups([trials[i] for i in own])])
            for family, own in members.items()
        ]

    def _fit(
        self,
        family: Family,
        trials: list[Trial],
        metric: MetricName,
        stop: Callable[[], bool],
        keep: bool,
    ) -> list[Result]:
        try:
            fits = family.fit(trials, metric, stop, keep)
            return [self._result(family, t, fit, keep) for t, fit in zip(trials, fits, strict=True)]
        except Exception as error:  # one candidate's fault must not end the search
            return [Result(error=f"{type(error).__name__}: {error}"[:500])] * len(trials)

    def _result(self, family: Family, trial: Trial, fit: Fit, keep: bool) -> Result:
        if not math.isfinite(fit.reward):
            return Result(
                error="Training diverged, or the validation labels leave the metric undefined."
            )
        graph = self.inputs.original
        edges = sum(relation.edge_index.shape[1] for relation in graph.relations)
        seconds = predict_seconds(trial.candidate, fit.parameters, graph.nodes, edges)
        result = Result(fit.reward, parameters=fit.parameters, predict_seconds=seconds)
        if not keep or fit.weights is None:
            return result
        nodes = self.inputs.rows[self.scored_rows]
        scored = family.logits(trial.candidate, fit.weights, nodes).float().softmax(1)
        return replace(result, weights=pack(fit.weights | {SCORED: scored}))


def pack(tensors: dict[str, torch.Tensor]) -> bytes:
    return safetensors.torch.save(
        {k: v.detach().cpu().contiguous().clone() for k, v in tensors.items()}
    )
