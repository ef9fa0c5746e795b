"""A deployment's coordinator: step, wake the workers, wait for their news."""

import logging
import os
import signal
import threading
import time

from laddernas.search.coordinator import Coordinator
from laddernas.settings import Settings
from laddernas.store import batches
from laddernas.store.store import Store
from laddernas.worker.broker import Broker

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.2  # between looks for new searches and batches whose back-off is over
RETRY_SECONDS = 0.5


def run(settings: Settings) -> None:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    # A strategy's arithmetic is small, and idle threads of its own would spin on a worker's cores.
    os.environ["OMP_NUM_THREADS"] = "1"
    import laddernas.search.plan  # noqa: F401  (now, so that the first search does not wait)

    broker = Broker(settings)
    store = Store.open(settings)
    coordinator = Coordinator(store, embedded=False)
    log.info("Ready to coordinate", extra={"coordinator": coordinator.name})
    with coordinator.on_duty():
        while not stopping.is_set():
            with coordinator.outage:
                coordinator.step()
                broker.wake_workers(batches.waiting(store))
                broker.wait_for_news(IDLE_SECONDS)
            if coordinator.outage.reason:
                time.sleep(RETRY_SECONDS)
