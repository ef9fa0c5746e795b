"""Trains a batch: hands each trial to its family, keeps the deadline, and reports failures."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import safetensors.torch
import torch

from laddernas.graphs.graph import TEST, VALIDATION, Graph
from laddernas.models.candidate import Candidate
from laddernas.training.costs import scored_rows
from laddernas.training.estimates import Sizes
from laddernas.training.families import Families
from laddernas.training.family import Family, Fit, Task
from laddernas.training.inputs import Inputs
from laddernas.training.records import Batch, MetricName, Result, Trial
from laddernas.training.threads import THREADS, keep_freed_memory, spread

LEAST_SECONDS = 3.0  # that a required trial may train, however late: one step is no model
GRACE = 0.1  # but at most this share of the time until its deadline
SPARE = TEST + 1  # in the split: held out, but beyond the nodes that a trial is scored on
# Beside a trial's weights: its probabilities on `Inputs.scored`, and whether time cut it short.
SCORED, CUT_SHORT = "scored", "cut_short"


def clock(batch: Batch, elapsed: float) -> Callable[[], float]:
    """The seconds that the batch has left. It begins now, when the search's clock is `elapsed`."""
    left = math.inf if batch.deadline is None else batch.deadline - elapsed
    end = time.monotonic() + min(left, batch.allowance or math.inf)
    return lambda: end - time.monotonic()


class Trainer:
    """Trains on one graph, whose test labels it never holds. Keep it: it caches hop features."""

    def __init__(self, graph: Graph, device: str = "cpu") -> None:
        keep_freed_memory()
        self.graph = graph.without_test_labels()
        self.inputs = Inputs(_thinned(self.graph), device)
        self.families, self._sizes = Families(self.inputs), Sizes.of(graph)

    def train(
        self,
        batch: Batch,
        metric: MetricName,
        cancelled: Callable[[], bool] = lambda: False,
        elapsed: float = 0.0,
    ) -> list[Result]:
        """A result for each trial. Those that the deadline or a cancellation overtook are empty."""
        left = clock(batch, elapsed)
        grace = min(LEAST_SECONDS, GRACE * (batch.deadline or 0))
        results = [Result()] * len(batch.trials)
        cut_short: dict[int, Result] = {}

        def run(work: tuple[Family, list[int]], cores: int) -> None:
            family, group = work
            required = batch.required and (0 in group or batch.stage == "baseline")
            trials = [batch.trials[i] for i in group]
            # Scoring cannot be interrupted, and the model's time follows the finalists'.
            scoring = sum(self._sizes.scoring_seconds(trial.candidate) for trial in trials)
            if cancelled() or (left() < scoring * (batch.stage == "finalist") and not required):
                return
            stopped, started, stepping = False, time.monotonic(), False

            def stop() -> bool:
                nonlocal stopped, started, stepping
                if not stepping:  # hop features came before, and serve later trials too
                    started, stepping = time.monotonic(), True
                spared = required and time.monotonic() < started + grace
                stopped = cancelled() or (left() < 0 and not spared)
                return stopped

            task = Task(metric, stop, batch.keeps_weights, batch.bar)
            outcomes = self._fit(family, trials, task, lambda: stopped)
            seconds = (time.monotonic() - started) / len(group) / cores
            for i, outcome in zip(group, outcomes, strict=True):
                (cut_short if stopped else results)[i] = replace(outcome, seconds=seconds)

        groups = self._groups(batch.trials)
        for apart in (True, False):
            chosen = [g for g in groups if apart == (g[0].threaded and self.inputs.device == "cpu")]
            list(spread(partial(run, cores=THREADS if apart else 1), chosen, apart))

        # Where the search needs an answer, a half-trained model is better than none.
        if batch.required:
            trained = {t.candidate for t, r in zip(batch.trials, results, strict=True) if r.reward}
            for i, result in cut_short.items():
                if batch.trials[i].candidate not in trained and not cancelled():
                    results[i] = result
        return results

    def _groups(self, trials: Sequence[Trial]) -> list[tuple[Family, list[int]]]:
        """In the order of their first trials."""
        members: dict[Family, list[int]] = {}
        for i, trial in enumerate(trials):
            members.setdefault(self.families[trial.candidate], []).append(i)
        groups = [
            (family, [own[j] for j in group])
            for family, own in members.items()
            for group in family.groups([trials[i] for i in own])
        ]
        return sorted(groups, key=lambda group: group[1][0])

    def _fit(
        self, family: Family, trials: list[Trial], task: Task, stopped: Callable[[], bool]
    ) -> list[Result]:
        """A group that runs out of memory is split. No candidate's fault ends the search."""
        try:
            fits = zip(trials, family.fit(trials, task), strict=True)
            return [self._result(t.candidate, fit, task.keep, stopped()) for t, fit in fits]
        except Exception as error:
            if len(trials) == 1 or not _is_out_of_memory(error):
                return [Result(error=f"{type(error).__name__}: {error}"[:500])] * len(trials)
        half = len(trials) // 2
        return [
            result
            for part in (trials[:half], trials[half:])
            for result in self._fit(family, part, task, stopped)
        ]

    def _result(self, candidate: Candidate, fit: Fit, keep: bool, stopped: bool) -> Result:
        if not math.isfinite(fit.reward):
            return Result(
                error="Training diverged, or the validation labels leave the metric undefined."
            )
        weights, scored = None, fit.scored
        if keep and fit.weights is not None:
            if scored is None:
                scored = self.families[candidate].logits(candidate, fit.weights, self.inputs.scored)
            beside = {SCORED: scored.float().softmax(1), CUT_SHORT: torch.tensor(stopped)}
            weights = pack(fit.weights | beside)
        return Result(
            fit.reward,
            parameters=fit.parameters,
            predict_seconds=self._sizes.predict_seconds(candidate, fit.parameters),
            weights=weights,
            glimpse=fit.glimpse,
        )


def _thinned(graph: Graph) -> Graph:
    """On a very large graph, trials are scored on a sample of the validation and test nodes."""
    split, rng = graph.split.copy(), np.random.default_rng(0)
    for part in (VALIDATION, TEST):
        split[rng.permutation(graph.rows(part))[scored_rows(len(graph.classes)) :]] = SPARE
    return replace(graph, split=split)


def _is_out_of_memory(error: Exception) -> bool:
    """On a CPU, torch reports it as a plain RuntimeError."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(
        error
    )


def pack(tensors: dict[str, torch.Tensor]) -> bytes:
    return safetensors.torch.save(
        {k: v.detach().cpu().contiguous().clone() for k, v in tensors.items()}
    )
