"""Every call that the service answers. The API and the embedded client both call these."""

from __future__ import annotations

import io
import math
from typing import TYPE_CHECKING

from laddernas import load_model
from laddernas.documents import Action, Dataset, HopWidths, Ranked, Search, TrialPage, Worker
from laddernas.memory import memory_limit
from laddernas.predictions import from_parquet
from laddernas.search.footprint import check_fits
from laddernas.search.options import SearchOptions, settle
from laddernas.settings import Settings
from laddernas.sources import Source
from laddernas.store import datasets, ranking, searches, workers
from laddernas.store.files import model_file, predictions_file
from laddernas.store.store import Store

if TYPE_CHECKING:
    import pyarrow as pa

    from laddernas.graphs.graph import Graph
    from laddernas.training.homophily import HopHomophily


class Service:
    """`Client` documents the calls."""

    def __init__(self, settings: Settings, holder: str | None = None) -> None:
        """`holder` names the embedded engine that works on what is submitted here."""
        self.store, self.holder = Store.open(settings), holder

    def close(self) -> None:
        self.store.engine.dispose()

    def add_dataset(self, source: Source, name: str) -> Dataset:
        return datasets.add(self.store, name, *source.load(self.store.settings))

    def dataset(self, key: str) -> Dataset:
        return datasets.get(self.store, key)

    def datasets(self) -> list[Dataset]:
        return datasets.listing(self.store)

    def delete_dataset(self, key: str, with_searches: bool) -> None:
        dataset_id = self.dataset(key).id
        for search_id in datasets.search_ids(self.store, dataset_id) if with_searches else ():
            self.delete_search(search_id)
        datasets.delete(self.store, dataset_id)

    def submit(
        self, key: str, options: SearchOptions, idempotency_key: str | None = None
    ) -> Search:
        dataset = self.dataset(key)
        settled, notes = settle(options, dataset.report.facts)
        check_fits(settled, dataset.report.facts, self._worker_memory())
        return self.status(
            searches.create(self.store, dataset.id, settled, notes, self.holder, idempotency_key)
        )

    def act(self, search_id: str, action: Action) -> Search:
        searches.act(self.store, search_id, action, self.holder)
        return self.status(search_id)

    def status(self, search_id: str) -> Search:
        return ranking.get(self.store, search_id)

    def searches(self) -> list[Search]:
        return ranking.listing(self.store)

    def delete_search(self, search_id: str) -> None:
        searches.delete(self.store, search_id)

    def workers(self) -> list[Worker]:
        return workers.listing(self.store)

    def top(
        self,
        search_id: str,
        k: int,
        max_parameters: int | None = None,
        max_predict_seconds: float | None = None,
    ) -> list[Ranked]:
        limits = {"parameters": max_parameters, "predict_seconds": max_predict_seconds}
        return ranking.top(self.store, search_id, k, limits)

    def trials(self, search_id: str, offset: int, limit: int) -> TrialPage:
        return ranking.page(self.store, search_id, offset, limit)

    def widths(self, search_id: str, k: int) -> list[HopWidths]:
        return ranking.widths(self.store, search_id, k)

    def dataset_homophily(self, key: str, hops: int) -> list[HopHomophily]:
        return self._homophily(key, hops, test_labels=False)

    def search_homophily(self, search_id: str, hops: int) -> list[HopHomophily]:
        search = self.status(search_id)
        # A cancelled search can still be finished, so it has not ended for this purpose.
        ended = search.state in ("succeeded", "failed")
        return self._homophily(search.dataset.id, hops, test_labels=ended)

    def needs_training(self, search_id: str, rank: int | None) -> bool:
        """Only the search's model and its finalists' are stored."""
        return rank is not None and ranking.explored_at(self.store, search_id, rank) is not None

    def model(self, search_id: str, rank: int | None) -> bytes:
        """Imports torch if it `needs_training`."""
        trial = None if rank is None else ranking.explored_at(self.store, search_id, rank)
        if trial is None:
            folder = searches.result_folder(self.store, search_id)
            return self.store.files.read(model_file(folder, rank))
        from laddernas.training.conclude import single
        from laddernas.training.trainer import Trainer

        return single(Trainer(self._graph(search_id)), trial, self.status(search_id).metric)

    def predictions(self, search_id: str, source: Source | None, rank: int | None) -> pa.Table:
        """Imports torch, unless it is asked for the stored ones: no source and no rank."""
        if source is None and rank is None:
            folder = searches.result_folder(self.store, search_id)
            return from_parquet(self.store.files.read(predictions_file(folder)))
        content = self.model(search_id, rank)
        if source is not None:
            return self.predict_with(content, source)
        return load_model(io.BytesIO(content)).predict_graph(self._graph(search_id))

    def predict_with(self, exported: bytes, source: Source) -> pa.Table:
        return load_model(io.BytesIO(exported)).predict_source(source, self.store.settings)

    def _graph(self, search_id: str) -> Graph:
        return datasets.graph(self.store, self.status(search_id).dataset.id, test_labels=False)

    def _worker_memory(self) -> float:
        """Of the largest worker. Until a deployment has one, nothing is too large."""
        if self.holder or not self.store.settings.broker_url:
            return memory_limit()
        return max((worker.memory_bytes for worker in self.workers()), default=math.inf)

    def _homophily(self, key: str, hops: int, *, test_labels: bool) -> list[HopHomophily]:
        from laddernas.training.homophily import by_hop

        return by_hop(datasets.graph(self.store, key, test_labels=test_labels), hops)
