"""The finalists' trials: their ranking, and the choice and last training of the model's members."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from laddernas.graphs.graph import TRAIN, VALIDATION
from laddernas.training.costs import MOST_MEMBERS, steps_per_epoch
from laddernas.training.families import Families
from laddernas.training.family import Task
from laddernas.training.metrics import Metric
from laddernas.training.model import Member, run_apart
from laddernas.training.records import MetricName, Trial
from laddernas.training.threads import spread
from laddernas.training.trainer import CUT_SHORT, SCORED, Trainer

FEWEST_MEMBERS = 4  # up to so many, one that there is no time to train again serves as it is
PACE_STEPS = 10  # that show how long training will take
ENSEMBLE_SIZES = (10, 5, 3, 2, 1)  # finalists to average


@dataclass(frozen=True)
class Run:
    """A trained trial, with its probabilities on the validation and on the test nodes."""

    trial: Trial
    member: Member
    validation: Tensor
    test: Tensor
    cut_short: bool

    @classmethod
    def load(cls, trial: Trial, weights: bytes, validation_rows: int) -> Self:
        tensors = safetensors.torch.load(weights)
        scored, cut_short = tensors.pop(SCORED), bool(tensors.pop(CUT_SHORT))
        parts = scored[:validation_rows], scored[validation_rows:]
        return cls(trial, Member(trial.candidate, tensors), *parts, cut_short)


@dataclass(frozen=True)
class Built:
    runs: list[Run]
    raw: Tensor  # their mean probabilities on all nodes
    held_out: np.ndarray  # the nodes whose labels they do not know


def standing(runs: list[Run], validation: Metric) -> tuple[float, float]:
    """Best mean validation score first; of equal ones, the likelier labels."""
    probabilities = torch.stack([run.validation for run in runs])
    likelihood = probabilities[:, torch.arange(len(validation.y)), validation.y].log().mean()
    return -round(validation(probabilities.log()).mean().item(), 12), -likelihood.item()


def mean(runs: Sequence[Run]) -> Tensor:
    return torch.stack([run.validation for run in runs]).mean(0)


def choose(finalists: list[list[Run]], validation: Metric) -> list[Run]:
    """The most finalists whose mean is within one standard error of the best such mean.

    Validation flatters the first finalist, which it chose. So fewer must be clearly better.
    """

    def of_best(size: int) -> list[Run]:
        runs = [(seed, run) for runs in finalists[:size] for seed, run in enumerate(runs)]
        return [run for _, run in sorted(runs, key=lambda pair: pair[0])][:MOST_MEMBERS]

    ensembles = list(map(of_best, ENSEMBLE_SIZES))
    scores = [validation(mean(runs).log()).item() for runs in ensembles]
    best = max(scores)
    enough = best - (best * (1 - best) / len(validation.y)) ** 0.5
    return next(runs for runs, score in zip(ensembles, scores, strict=True) if score >= enough)


def build(
    trainer: Trainer, chosen: list[Run], metric: MetricName, refit: bool, left: Callable[[], float]
) -> Built:
    """Predict on all nodes with the first member, and with as many others as there is time for.

    With `refit`, the validation labels are known ones too, and each ladder-mlp is trained again. A
    deep network needs them to choose its epoch, so it stays as it is, and only reads more labels.
    """
    graph, families, quickest = trainer.graph, trainer.families, 0.0
    if not trainer.inputs.is_small:
        families.linear.forget_tables()  # predicting needs their room
    if refit:
        split = np.where(graph.split == VALIDATION, TRAIN, graph.split).astype(np.int8)
        # More labels need less decay.
        easing = float((graph.split == TRAIN).sum() / (split == TRAIN).sum()) ** 0.5
        graph = replace(graph, split=split)
        families = Families(trainer.inputs.relabelled(graph))

    def predict(run: Run) -> tuple[Run, Tensor] | None:
        nonlocal quickest
        started, candidate = time.monotonic(), run.trial.candidate
        if left() < quickest and run is not chosen[0]:
            return None
        if refit and candidate.model == "ladder-mlp":
            eased = candidate.changed(weight_decay=candidate.weight_decay * easing)
            member = _trained(families, Trial(candidate=eased, seed=run.trial.seed), metric, left)
            if member is None and not any(run is each for each in chosen[:FEWEST_MEMBERS]):
                return None
            run = replace(run, member=member or run.member)
        probabilities = run.member.probabilities(families)
        quickest = min(quickest or np.inf, time.monotonic() - started)
        return run, probabilities

    kept, total = [], torch.zeros(())
    apart = run_apart([run.member for run in chosen], families)
    for run, probabilities in filter(None, spread(predict, chosen, apart)):
        kept.append(run)
        total = probabilities.add_(total)
    return Built(kept, total / len(kept), graph.split > TRAIN)


def _trained(
    families: Families, trial: Trial, metric: MetricName, left: Callable[[], float]
) -> Member | None:
    """None, and as soon as that is clear, where it cannot be done in time."""
    steps = trial.candidate.epochs * steps_per_epoch(len(families.nonlinear.labelled))
    times: list[float] = []

    def hopeless() -> bool:
        times.append(time.monotonic())
        pace = (times[-1] - times[0]) / len(times) if len(times) >= PACE_STEPS else 0.0
        return left() < 0.8 * pace * (steps - len(times))

    if left() < 0:
        return None
    stack, _ = families.nonlinear.train([trial], Task(metric, hopeless))
    return Member(trial.candidate, stack.weights(0)) if len(times) == steps else None
