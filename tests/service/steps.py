"""A search, a step at a time, with no process but the test's."""

from laddernas.graphs.load import load
from laddernas.search.coordinator import Coordinator
from laddernas.search.options import SearchOptions, settle
from laddernas.store import datasets, ranking, searches
from laddernas.store.batches import Outcome
from laddernas.training.records import Batch
from laddernas.worker.worker import Worker
from tests.service.parts import QUICK


def submit(store, holder=None, key=None, **options):
    (dataset,) = datasets.listing(store) or [datasets.add(store, "example", *load("example"))]
    settled, notes = settle(SearchOptions(**QUICK | options), dataset.report.facts)
    return searches.create(store, dataset.id, settled, notes, holder, key)


def change(store, table, **values):
    with store.write() as connection:
        connection.execute(table.update().values(**values))


def rewards(claim):
    return [Outcome(0.5)] * len(Batch.model_validate_json(claim.spec).trials)


def work_through(store, search_id):
    coordinator, worker = Coordinator(store, embedded=False), Worker(store, "cpu")
    with coordinator.on_duty(), worker.on_duty():
        while ranking.get(store, search_id).active:
            coordinator.step()
            worker.work()
    return ranking.get(store, search_id)
