"""The end of a search: fix the model, and only then read the test labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from laddernas.errors import InputError
from laddernas.graphs.graph import TEST, TRAIN, VALIDATION, Graph
from laddernas.models.candidate import Candidate
from laddernas.training import ensemble
from laddernas.training.decision import Decision
from laddernas.training.ensemble import Run
from laddernas.training.homophily import accuracy_by_homophily
from laddernas.training.inputs import Transforms
from laddernas.training.metrics import Metric
from laddernas.training.model import Model, by_id, fingerprint
from laddernas.training.records import Baseline, Batch, FinalistScore, MetricName, Summary, Trial
from laddernas.training.scores import Outputs, confusion, judge
from laddernas.training.threads import torch_threads
from laddernas.training.trainer import Trainer, clock


@dataclass(frozen=True)
class Conclusion:
    summary: Summary
    model: bytes
    finalists: list[Callable[[], bytes]]  # by rank: each one's first seed, alone
    predictions: pa.Table


class Exporter:
    """Makes models of one graph's runs."""

    def __init__(self, trainer: Trainer, metric: MetricName) -> None:
        self.trainer, self.sample = trainer, trainer.inputs.original
        self.validation = _metric(metric, self.sample, self.sample.y, VALIDATION)
        self._order = by_id(self.sample)
        self._fingerprint = fingerprint(self.sample)

    def run(self, trial: Trial, weights: bytes) -> Run:
        return Run.load(trial, weights, len(self.validation.y))

    @torch_threads(1)
    def model(self, runs: Sequence[Run], held_out: np.ndarray) -> Model:
        members, graph = [run.member for run in runs], self.sample
        transforms: Transforms = {}
        for member in members:
            transforms |= self.trainer.families[member.candidate].transforms(member.candidate)
        decision = Decision.fit(ensemble.mean(runs), self.validation)
        bits = np.packbits(held_out[self._order])
        return Model(
            members, decision, transforms, graph.classes, graph.schema, self._fingerprint, bits
        )

    def alone(self, run: Run) -> bytes:
        return self.model([run], self.sample.split > TRAIN).to_bytes()


def single(trainer: Trainer, trial: Trial, metric: MetricName) -> bytes:
    """The exported model of one trial, which is trained again for it."""
    (result,) = trainer.train(Batch(stage="finalist", trials=[trial]), metric)
    if result.weights is None:
        raise InputError(f"This candidate cannot be trained again. {result.error}")
    exporter = Exporter(trainer, metric)
    return exporter.alone(exporter.run(trial, result.weights))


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
    left, exporter = clock(batch, elapsed), Exporter(trainer, metric)
    graph, sample, validation = trainer.graph, exporter.sample, exporter.validation

    def by_candidate(trials: list[Trial]) -> dict[Candidate, list[Run]]:
        runs: dict[Candidate, list[Run]] = {}
        for trial in trials:
            runs.setdefault(trial.candidate, []).append(exporter.run(trial, weights(trial)))
        return runs

    finalists = sorted(
        by_candidate(batch.trials).values(), key=lambda runs: ensemble.standing(runs, validation)
    )
    chosen = ensemble.choose(finalists, validation)
    built = ensemble.build(
        trainer, chosen, metric, batch.refit, lambda: -1.0 if cancelled() else left()
    )
    if cancelled():
        return None
    model = exporter.model(built.runs, built.held_out)
    predictions, predicted = model.table(graph, built.raw)

    # The ranking and the model are fixed.
    labels, test_rows = test_labels(), graph.rows(TEST)
    test = _metric(metric, sample, labels, TEST)

    def score(runs: list[Run]) -> dict:
        return judge([Outputs(r.validation, r.test) for r in runs], validation, test).model_dump()

    prior = torch.bincount(torch.tensor(graph.y[graph.rows(TRAIN)]), minlength=validation.classes)
    prior = prior / prior.sum()
    majority = Outputs(prior.expand(len(validation.y), -1), prior.expand(len(test.y), -1))
    baselines = {"majority": Baseline(**judge([majority], validation, test).model_dump())}
    plain = None
    for candidate, runs in by_candidate(batch.baselines).items():
        name = "gcn" if candidate.hop_dims else "no_graph"
        baselines[name] = Baseline(**score(runs), cut_short=runs[0].cut_short)
        if name == "gcn":
            plain = np.zeros_like(predicted)
            plain[sample.rows(TEST)] = runs[0].test.argmax(1).numpy()
    outputs = Outputs(ensemble.mean(built.runs), built.raw[test_rows], model.decision)
    summary = Summary(
        finalists=[
            FinalistScore(hash=runs[0].trial.candidate.hash, **score(runs)) for runs in finalists
        ],
        model=judge([outputs], validation, _metric(metric, graph, labels, TEST)),
        members=len(built.runs),
        refitted=batch.refit,
        baselines=baselines,
        accuracy_by_homophily=accuracy_by_homophily(replace(sample, y=labels), predicted, plain),
        confusion=confusion(labels[test_rows], predicted[test_rows], graph.classes),
    )
    exports: list[Callable[[], bytes]] = [partial(exporter.alone, runs[0]) for runs in finalists]
    return Conclusion(summary, model.to_bytes(), exports, predictions)


def _metric(name: MetricName, graph: Graph, labels: np.ndarray, part: int) -> Metric:
    return Metric(name, torch.tensor(labels[graph.rows(part)]), len(graph.classes), graph.positive)
