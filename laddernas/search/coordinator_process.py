"""A deployment's coordinator: step, wake the workers, wait for their news."""

import logging
import os
import time

from sqlalchemy.exc import SQLAlchemyError

from laddernas.search.coordinator import Coordinator
from laddernas.settings import Settings
from laddernas.store import batches
from laddernas.store.store import Store
from laddernas.worker.broker import Broker

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.2  # between looks for new searches and expired leases


def run(settings: Settings) -> None:
    # A strategy's arithmetic is small, and idle threads of its own would spin on a worker's cores.
    os.environ["OMP_NUM_THREADS"] = "1"
    import laddernas.search.plan  # noqa: F401  (now, so that the first search does not wait)

    broker = Broker(settings)
    store = Store.open(settings)
    coordinator = Coordinator(store, embedded=False)
    log.info("Coordinator %s is ready", coordinator.name)
    with coordinator.on_duty():
        while True:
            try:
                coordinator.step()
                broker.wake_workers(batches.waiting(store))
            except SQLAlchemyError as error:
                log.warning("The database failed: %s", error)
                time.sleep(1)
            broker.wait_for_news(IDLE_SECONDS)
