"""A coordinator and a worker in one loop, for use without a broker."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Container
from typing import TYPE_CHECKING

from sqlalchemy.exc import OperationalError

from laddernas.search.coordinator import Coordinator
from laddernas.settings import Settings
from laddernas.store.store import Store

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1  # between looks for work, while there is none
STEP_SECONDS = 0.25  # quick batches are reported together: a step has a fixed cost


class Engine:
    """The two take turns: in threads of their own they would only compete for the same cores."""

    def __init__(self, store: Store, only: Container[str] | None = None) -> None:
        self._store = store
        self.coordinator = Coordinator(store, embedded=True, only=only)
        self.stopping = threading.Event()
        self.ran_dry = threading.Event()  # set when work ends, for whoever waits for a search

    def run(self) -> None:
        with self.coordinator.on_duty():
            from laddernas.worker.worker import Worker, devices

            worker = Worker(self._store, devices()[0], self.coordinator.name, self.stopping.is_set)
            busy = False
            while not self.stopping.is_set():
                was_busy, busy = busy, False
                try:
                    self.coordinator.step()
                    until = time.monotonic() + STEP_SECONDS
                    while time.monotonic() < until and not self.stopping.is_set() and worker.work():
                        busy = True
                except OperationalError as error:
                    log.warning("The database failed: %s", error.orig)
                    self.stopping.wait(1)
                if not busy:
                    if was_busy:
                        self.ran_dry.set()
                    self.stopping.wait(IDLE_SECONDS)


def run_until_closed(settings: Settings, pipe: Connection) -> None:
    """Work on every search, in a child process, until the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    engine = Engine(Store(settings))

    def stop_when_closed() -> None:
        pipe.poll(None)
        engine.stopping.set()

    threading.Thread(target=stop_when_closed, daemon=True).start()
    engine.run()
