"""One attempt at a batch: train it or build the model, and store what comes of it."""

import logging
import time
from collections.abc import Callable
from functools import partial

from laddernas.errors import InputError
from laddernas.predictions import encode
from laddernas.refusals import explain
from laddernas.store import batches, datasets, outages, searches
from laddernas.store.batches import MAX_FAILURES, SPLIT_AT, Claim, Outcome
from laddernas.store.files import model_file, predictions_file, search_folder
from laddernas.store.outages import OUTAGES, Outage
from laddernas.store.store import Store
from laddernas.training.conclude import conclude
from laddernas.training.records import Batch
from laddernas.worker.trainers import Trainers

log = logging.getLogger(__name__)

HOPELESS = 8  # trials that may fail a worker, while none has a reward, before the search fails
RETRY_SECONDS = 0.5


class CutShortError(Exception):
    """The batch is no longer this attempt's, or the worker is stopping."""


class Job:
    def __init__(
        self, store: Store, claim: Claim, trainers: Trainers, stopping: Callable[[], bool]
    ) -> None:
        self.claim, self.lost = claim, False
        self._store, self._trainers, self._stopping = store, trainers, stopping
        self._started = time.monotonic()
        # An attempt writes to folders of its own, so that a late worker overwrites nothing.
        self._search = search_folder(claim.search_id)
        self._weights = f"{self._search}/weights"

    def run(self) -> None:
        store, claim = self._store, self.claim
        try:
            batch = Batch.model_validate_json(claim.spec)
            if batch.stage == "conclude":
                self._conclude(batch)
                self._tidy()
            else:
                self._train(batch)
            return
        except CutShortError:
            batches.release(store, claim)
            self._tidy()
            return
        except OUTAGES as error:
            # Another worker may reach what this one cannot.
            change = partial(batches.stall, store, claim, outages.describe(error), hand_back=True)
        except InputError as error:
            change = partial(batches.fail_search, store, claim, str(error))
        except Exception as error:
            change = partial(batches.fail, store, claim, explain(error, log)[:500])
        self._persist(change)
        self._trainers.release()
        self._tidy()

    def _cancelled(self) -> bool:
        return self.lost or self._stopping()

    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _train(self, batch: Batch) -> None:
        whole = self.claim.failures < SPLIT_AT
        outcomes = self._outcomes(batch, 0) if whole else self._one_at_a_time(batch)
        seconds = self._seconds()
        if not self._persist(lambda: batches.finish(self._store, self.claim, outcomes, seconds)):
            raise CutShortError

    def _one_at_a_time(self, batch: Batch) -> list[Outcome]:
        """Each outcome is stored before the next trial begins, so a further failure names one."""
        claim, outcomes = self.claim, list(self.claim.outcomes)
        if claim.failures >= MAX_FAILURES and len(outcomes) < len(batch.trials):
            outcomes.append(Outcome(error=claim.error))
            failed = claim.failed_trials + sum(each.error is not None for each in outcomes)
            if failed == claim.trials + len(outcomes) >= HOPELESS:
                raise InputError(f"No candidate could be trained. {claim.error}")
        if batch.allowance is not None:  # it holds for the trials together
            ends = (batch.deadline, claim.elapsed + batch.allowance)
            batch = batch.model_copy(update={"deadline": min(e for e in ends if e is not None)})
        for trial in batch.trials[len(outcomes) :]:
            save = partial(batches.save, self._store, claim, outcomes)
            if len(outcomes) > len(claim.outcomes) and not self._persist(save):
                raise CutShortError
            required = batch.required and all(each.reward is None for each in outcomes)
            alone = batch.model_copy(update={"trials": [trial], "required": required})
            outcomes += self._outcomes(alone, len(outcomes))
        return outcomes

    def _outcomes(self, batch: Batch, first: int) -> list[Outcome]:
        claim, trainer = self.claim, self._trainers[self.claim.dataset_id]
        elapsed = claim.elapsed + self._seconds()
        results = trainer.train(batch, claim.metric, self._cancelled, elapsed=elapsed)
        if self._cancelled():
            raise CutShortError
        if any(result.error for result in results):
            self._trainers.check_device()
        outcomes = []
        for position, result in enumerate(results, first):
            path = None
            if result.weights is not None:
                path = f"{self._weights}/{claim.number}-{claim.attempt}-{position}.safetensors"
                self._write(path, result.weights)
            outcomes.append(Outcome.of(result, path))
        return outcomes

    def _conclude(self, batch: Batch) -> None:
        store, claim = self._store, self.claim
        if claim.failures >= MAX_FAILURES:
            raise InputError(f"No model was built. {claim.error}")
        paths = {(r.hash, r.seed): r.weights for r in batches.kept_trials(store, claim.search_id)}
        graph = outages.of_files()(datasets.graph)
        conclusion = conclude(
            self._trainers[claim.dataset_id],
            batch,
            lambda trial: store.files.read(paths[trial.candidate.hash, trial.seed]),
            claim.metric,
            lambda: graph(store, claim.dataset_id, test_labels=True).y,
            elapsed=claim.elapsed + self._seconds(),
            cancelled=self._cancelled,
        )
        if conclusion is None:
            raise CutShortError
        folder = self._model_folder(claim.attempt)
        self._write(model_file(folder), conclusion.model)
        for rank, finalist in enumerate(conclusion.finalists, 1):
            self._write(model_file(folder, rank), finalist())
        self._write(predictions_file(folder), encode(conclusion.predictions, "parquet")[0])
        self._persist(lambda: batches.conclude(store, claim, batch, conclusion.summary, folder))

    def _model_folder(self, attempt: int) -> str:
        return f"{self._search}/model-{attempt}"

    def _write(self, path: str, content: bytes) -> None:
        if self._cancelled():
            raise CutShortError
        self._persist(lambda: self._store.files.write(path, content))

    def _persist[T](self, change: Callable[[], T]) -> T:
        """Store finished work. Through an outage, keep it and try again, while it is wanted."""
        outage, noting = Outage(), Outage()
        while True:
            with outage:
                return change()
            if self._cancelled():
                raise CutShortError
            with noting:
                batches.stall(self._store, self.claim, outage.reason or "", hand_back=False)
            time.sleep(RETRY_SECONDS)

    def _tidy(self) -> None:
        """Remove the files that nothing will read, if the search has ended."""
        claim, search = self.claim, searches.ending(self._store, self.claim.search_id)
        if search is None or search.state == "failed":
            spent = {self._search}
        elif search.state == "succeeded":
            models = map(self._model_folder, range(1, claim.attempt + 1))
            spent = {self._weights, *models} - {search.folder}
        else:
            return
        for folder in spent:
            self._store.files.remove(folder)
