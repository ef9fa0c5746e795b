"""The end of a search: fix the model, and only then read the test labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from torch import Tensor

from laddernas.graphs.graph import TEST, TRAIN, VALIDATION
from laddernas.models.candidate import Candidate
from laddernas.training.costs import MOST_MEMBERS
from laddernas.training.decision import Decision
from laddernas.training.families import Families
from laddernas.training.homophily import accuracy_by_homophily
from laddernas.training.inputs import Transforms
from laddernas.training.metrics import Metric
from laddernas.training.model import Member, Model, by_id, fingerprint, raw_probabilities
from laddernas.training.records import Batch, FinalistScore, MetricName, Summary, Trial
from laddernas.training.scores import Outputs, confusion, judge
from laddernas.training.threads import spread, torch_threads
from laddernas.training.trainer import SCORED, Trainer, timer

ENSEMBLE_SIZES = (10, 5, 3, 2, 1)  # finalists to average
FEWEST_MEMBERS = 2  # where time cuts the refit short


@dataclass(frozen=True)
class Conclusion:
    summary: Summary
    model: bytes
    finalists: list[Callable[[], bytes]]  # by rank: each one's first seed, alone
    predictions: pa.Table


@dataclass(frozen=True)
class Run:
    """A trained trial, with its probabilities on the validation and on the test nodes."""

    trial: Trial
    member: Member
    validation: Tensor
    test: Tensor


@torch_threads(1)
def conclude(
    trainer: Trainer,
    batch: Batch,
    weights: Callable[[Trial], bytes],
    metric: MetricName,
    test_labels: Callable[[], np.ndarray],
    elapsed: float = 0.0,
    cancelled: Callable[[], bool] = lambda: False,
) -> Conclusion | None:
    """None: it was cancelled."""
    late = timer(batch, elapsed)
    graph = trainer.inputs.original
    classes, test_rows = len(graph.classes), graph.rows(TEST)
    validation = Metric(
        metric, torch.tensor(graph.y[graph.rows(VALIDATION)]), classes, graph.positive
    )
    finalists, baselines = (_runs(trainer, t, weights) for t in (batch.trials, batch.baselines))
    finalists = dict(sorted(finalists.items(), key=lambda item: _standing(item[1], validation)))
    identity, order = fingerprint(graph), by_id(graph)

    @torch_threads(1)
    def model_of(members: Sequence[Member], raw: Tensor, held_out: np.ndarray) -> Model:
        transforms: Transforms = {}
        for member in members:
            transforms |= trainer.families[member.candidate].transforms(member.candidate)
        decision, bits = Decision.fit(raw, validation), np.packbits(held_out[order])
        return Model(members, decision, transforms, graph.classes, graph.schema, identity, bits)

    def alone(run: Run) -> Callable[[], bytes]:
        return lambda: model_of([run.member], run.validation, graph.split > TRAIN).to_bytes()

    chosen = _ensemble(list(finalists.values()), validation)
    families = trainer.families
    if batch.refit:
        chosen, families = _refit(trainer, chosen, metric, lambda: late() or cancelled())
    if cancelled():
        return None
    members = [run.member for run in chosen]
    raw = raw_probabilities(members, families)
    held_out = families.inputs.original.split > TRAIN
    model = model_of(members, _mean(chosen), held_out)
    predictions = model.table(graph, raw)

    # The ranking and the model are fixed.
    labels = test_labels()
    test = Metric(metric, torch.tensor(labels[test_rows]), classes, graph.positive)

    def outputs(runs: list[Run]) -> list[Outputs]:
        return [Outputs(run.validation, run.test) for run in runs]

    prior = torch.bincount(torch.tensor(graph.y[graph.rows(TRAIN)]), minlength=classes).float()
    prior /= prior.sum()
    majority = Outputs(prior.expand(len(validation.y), -1), prior.expand(len(test.y), -1))
    scores = {"majority": judge([majority], validation, test)} | {
        _baseline_name(candidate): judge(outputs(runs), validation, test)
        for candidate, runs in baselines.items()
    }
    predicted = model.decision.classes(model.decision.probabilities(raw)).numpy()
    plain = next((runs[0] for c, runs in baselines.items() if c.model == "gcn"), None)
    plain_predicted = None
    if plain is not None:
        plain_predicted = np.zeros_like(predicted)
        plain_predicted[test_rows] = plain.test.argmax(1).numpy()
    summary = Summary(
        finalists=[
            FinalistScore(
                hash=candidate.hash, **judge(outputs(runs), validation, test).model_dump()
            )
            for candidate, runs in finalists.items()
        ],
        model=judge([Outputs(_mean(chosen), raw[test_rows], model.decision)], validation, test),
        members=len(members),
        refitted=batch.refit,
        baselines=scores,
        accuracy_by_homophily=accuracy_by_homophily(
            replace(graph, y=labels), predicted, plain_predicted
        ),
        confusion=confusion(labels[test_rows], predicted[test_rows], graph.classes),
    )
    exports = [alone(runs[0]) for runs in finalists.values()]
    return Conclusion(summary, model.to_bytes(), exports, predictions)


def _runs(
    trainer: Trainer, trials: list[Trial], weights: Callable[[Trial], bytes]
) -> dict[Candidate, list[Run]]:
    is_test = torch.tensor(trainer.inputs.original.split[trainer.scored_rows] == TEST)
    runs: dict[Candidate, list[Run]] = {}
    for trial in trials:
        tensors = safetensors.torch.load(weights(trial))
        scored = tensors.pop(SCORED)
        run = Run(trial, Member(trial.candidate, tensors), scored[~is_test], scored[is_test])
        runs.setdefault(trial.candidate, []).append(run)
    return runs


def _standing(runs: list[Run], validation: Metric) -> tuple[float, float]:
    """Best mean validation score first; of equal ones, the likelier labels."""
    probabilities = torch.stack([run.validation for run in runs])
    likelihood = probabilities[:, torch.arange(len(validation.y)), validation.y].log().mean()
    return -round(validation(probabilities.log()).mean().item(), 12), -likelihood.item()


def _mean(runs: Sequence[Run]) -> Tensor:
    return torch.stack([run.validation for run in runs]).mean(0)


def _ensemble(finalists: list[list[Run]], validation: Metric) -> list[Run]:
    """The most finalists whose mean is within one standard error of the best such mean.

    Validation flatters the first finalist, which it chose. So fewer must be clearly better.
    """

    def of_best(size: int) -> list[Run]:
        runs = [(seed, run) for runs in finalists[:size] for seed, run in enumerate(runs)]
        return [run for _, run in sorted(runs, key=lambda pair: pair[0])][:MOST_MEMBERS]

    ensembles = list(map(of_best, ENSEMBLE_SIZES))
    scores = [validation(_mean(runs).log()).item() for runs in ensembles]
    best = max(scores)
    enough = best - (best * (1 - best) / len(validation.y)) ** 0.5
    return next(runs for runs, score in zip(ensembles, scores, strict=True) if score >= enough)


def _refit(
    trainer: Trainer, chosen: list[Run], metric: MetricName, late: Callable[[], bool]
) -> tuple[list[Run], Families]:
    """The model's runs, on the graph in which the validation labels are known ones too.

    Each ladder-mlp is trained again on them, as time allows. A deep network needs validation labels
    to choose its epoch, so it stays as it is, and only reads more labels.
    """
    graph = trainer.inputs.original
    split = np.where(graph.split == VALIDATION, TRAIN, graph.split).astype(np.int8)
    families = Families(trainer.inputs.relabelled(replace(graph, split=split)))
    family = families.nonlinear
    # More labels need less decay.
    easing = ((graph.split == TRAIN).sum() / (split == TRAIN).sum()) ** 0.5

    def train(run: Run) -> Member | None:
        candidate = run.trial.candidate
        if candidate.model != "ladder-mlp":
            return run.member
        candidate = candidate.changed(weight_decay=float(candidate.weight_decay * easing))
        trial = Trial(candidate=candidate, seed=run.trial.seed)
        weights = None if late() else family.train(trial, metric, late)
        return None if weights is None or late() else Member(candidate, weights)

    pairs = list(zip(chosen, spread(train, chosen), strict=True))
    kept = [replace(run, member=member) for run, member in pairs if member]
    stale = [run for run, member in pairs if not member]
    return kept + stale[: max(0, FEWEST_MEMBERS - len(kept))], families


def _baseline_name(candidate: Candidate) -> str:
    return "gcn" if candidate.model == "gcn" else "no_graph"
