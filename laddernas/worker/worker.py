"""One training process's work on batches. Both modes run this."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

import torch

from laddernas.errors import InputError
from laddernas.predictions import encode
from laddernas.refusals import explain
from laddernas.store import batches, datasets, searches
from laddernas.store.batches import Claim, Outcome
from laddernas.store.files import model_file, predictions_file, search_folder
from laddernas.store.heartbeat import heartbeat
from laddernas.store.store import Store
from laddernas.training.conclude import conclude
from laddernas.training.records import Batch
from laddernas.training.trainer import Trainer

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5  # also how soon a worker hears of a pause or a cancellation
TRAINERS_KEPT = 3  # each holds a data set's hop features


def devices() -> list[str]:
    """Each visible GPU, else the CPU."""
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())] or ["cpu"]


class Worker:
    def __init__(
        self,
        store: Store,
        device: str,
        holder: str | None = None,
        stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        """With `holder`, work on that embedded coordinator's searches alone."""
        self._store, self._device, self._holder, self._stopping = store, device, holder, stopping
        self._trainers: dict[str, Trainer] = {}  # the least recently used first

    def work(self) -> bool:
        """Do the next batch. False: there is none."""
        claim = batches.claim(self._store, self._holder)
        if claim is None:
            return False
        lost = threading.Event()

        def renew() -> None:
            if not batches.renew(self._store, claim):
                lost.set()

        try:
            with heartbeat(renew, HEARTBEAT_SECONDS):
                batch = Batch.model_validate_json(claim.spec)
                if batch.stage == "conclude":
                    done = self._conclude(claim, batch)
                else:
                    done = self._train(claim, batch, lambda: lost.is_set() or self._stopping())
        except Exception as error:
            self._trainers.pop(claim.dataset_id, None)
            # If the batch is no longer ours, its result may have been stored: keep its files.
            ours = batches.renew(self._store, claim)
            if ours and not self._stopping():
                final = isinstance(error, InputError)
                batches.fail(self._store, claim, explain(error, log), final=final)
            self._tidy(claim, keep=not ours)
        else:
            if not done:
                self._tidy(claim, keep=False)
        return True

    def _tidy(self, claim: Claim, *, keep: bool) -> None:
        """After an attempt that was cut short."""
        batches.release(self._store, claim)
        if not searches.exists(self._store, claim.search_id):
            self._store.files.remove(search_folder(claim.search_id))
        elif not keep:
            self._store.files.remove(_folder(claim))

    def _trainer(self, dataset_id: str) -> Trainer:
        trainer = self._trainers.pop(dataset_id, None)
        if trainer is None:
            if len(self._trainers) == TRAINERS_KEPT:
                del self._trainers[next(iter(self._trainers))]
            graph = datasets.graph(self._store, dataset_id, test_labels=False)
            trainer = Trainer(graph, self._device)
        self._trainers[dataset_id] = trainer
        return trainer

    def _train(self, claim: Claim, batch: Batch, cancelled: Callable[[], bool]) -> bool:
        started = time.monotonic()
        trainer = self._trainer(claim.dataset_id)
        elapsed = claim.elapsed + time.monotonic() - started
        results = trainer.train(batch, claim.metric, cancelled, elapsed=elapsed)
        if cancelled():
            return False
        outcomes = []
        for position, result in enumerate(results):
            path = None
            if result.weights is not None:
                path = f"{_folder(claim)}/{position}.safetensors"
                self._store.files.write(path, result.weights)
            sizes = result.parameters, result.predict_seconds
            outcomes.append(Outcome(result.reward, result.error, result.seconds, *sizes, path))
        return batches.finish(self._store, claim, outcomes, time.monotonic() - started)

    def _conclude(self, claim: Claim, batch: Batch) -> bool:
        store, files, folder = self._store, self._store.files, _folder(claim)
        paths = {(r.hash, r.seed): r.weights for r in batches.kept_trials(store, claim.search_id)}
        conclusion = conclude(
            self._trainer(claim.dataset_id),
            batch,
            lambda trial: files.read(paths[trial.candidate.hash, trial.seed]),
            claim.metric,
            lambda: datasets.graph(store, claim.dataset_id, test_labels=True).y,
            elapsed=claim.elapsed,
        )
        if conclusion is None:
            return False
        files.write(model_file(folder), conclusion.model)
        for rank, finalist in enumerate(conclusion.finalists, 1):
            files.write(model_file(folder, rank), finalist())
        files.write(predictions_file(folder), encode(conclusion.predictions, "parquet")[0])
        if not batches.conclude(store, claim, batch, conclusion.summary, folder):
            return False
        # The models now hold all the weights that are still of use.
        for spent in {path.rpartition("/")[0] for path in paths.values()}:
            files.remove(spent)
        return True


def _folder(claim: Claim) -> str:
    """An attempt's own folder, so that a late worker overwrites nothing."""
    return f"{search_folder(claim.search_id)}/{claim.number}-{claim.attempt}"
