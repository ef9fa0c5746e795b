"""Metrics for Prometheus. They come from the database, so one scrape covers every process."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from laddernas.documents import State
from laddernas.store import waiting, workers
from laddernas.store.database import NOW
from laddernas.store.searches import IS_ACTIVE
from laddernas.store.store import Store
from laddernas.store.tables import batches, searches

SHOWN_SECONDS = 3600  # for which a search that has ended keeps its counters
_COUNTERS = {
    "trials": "Trials recorded.",
    "failed_trials": "Trials that were marked as failed.",
    "candidates": "Distinct candidates trained.",
    "retries": "Attempts at a batch that were lost to a crash, an error or a silent worker.",
}
_SHOWN = searches.select().where(IS_ACTIVE | (searches.c.ended_at > NOW - SHOWN_SECONDS))


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with self._store.read() as connection:

            def by_state(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> dict[str, int]:
                query = sa.select(table.c.state, sa.func.count()).group_by(table.c.state)
                return dict(connection.execute(query.where(*conditions)).all())

            of_searches = by_state(searches)
            of_batches = by_state(batches, batches.c.search_id == searches.c.id, IS_ACTIVE)
            shown = connection.execute(_SHOWN).all()
            held_up = sum(waiting.reason(connection, search) is not None for search in shown)
        of_workers = Counter(
            "dead" if not worker.alive else "busy" if worker.search_id else "idle"
            for worker in workers.listing(self._store)
        )
        yield _gauge("searches", "Stored searches.", get_args(State), of_searches)
        yield _gauge("batches", "Batches in flight.", ("queued", "running", "done"), of_batches)
        yield _gauge("workers", "Training processes.", ("idle", "busy", "dead"), of_workers)
        yield GaugeMetricFamily("laddernas_searches_waiting", "Active, but not moving.", held_up)
        for name, meaning in _COUNTERS.items():
            counter = CounterMetricFamily(f"laddernas_{name}", meaning, labels=["search"])
            for search in shown:
                counter.add_metric([search.id], getattr(search, name))
            yield counter


def _gauge(name: str, meaning: str, states: Iterable[str], counts: Mapping[str, int]) -> Metric:
    gauge = GaugeMetricFamily(f"laddernas_{name}", meaning, labels=["state"])
    for state in states:
        gauge.add_metric([state], counts.get(state, 0))
    return gauge
