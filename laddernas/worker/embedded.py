"""A coordinator and a worker in one loop, for use without a broker."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Container
from typing import TYPE_CHECKING

from laddernas import logs
from laddernas.search.coordinator import Coordinator
from laddernas.settings import Settings
from laddernas.store.store import Store

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

IDLE_SECONDS = 0.1  # between looks for work, while there is none
RETRY_SECONDS = 0.5  # during an outage
STEP_SECONDS = 0.25  # quick batches are reported together: a step has a fixed cost


class Engine:
    """The two take turns: in threads of their own they would only compete for the same cores."""

    def __init__(
        self, store: Store, only: Container[str] | None = None, name: str | None = None
    ) -> None:
        self._store = store
        self.coordinator = Coordinator(store, embedded=True, only=only, name=name)
        self.stopping = threading.Event()
        self.ran_dry = threading.Event()  # set when work ends, for whoever waits for a search

    def run(self) -> None:
        with self.coordinator.on_duty():
            from laddernas.worker.trainers import devices
            from laddernas.worker.worker import Worker

            name = self.coordinator.name
            worker = Worker(self._store, devices()[0], name, name, self.stopping.is_set)
            with worker.on_duty():
                self._take_turns(worker.work)

    def _take_turns(self, work: Callable[[], bool]) -> None:
        busy, outage = False, self.coordinator.outage
        while not self.stopping.is_set():
            was_busy, busy = busy, False
            with outage:
                self.coordinator.step()
                until = time.monotonic() + STEP_SECONDS
                while time.monotonic() < until and work():
                    busy = True
            if not busy:
                if was_busy:
                    self.ran_dry.set()
                time.sleep(RETRY_SECONDS if outage.reason else IDLE_SECONDS)


def run_until_closed(settings: Settings, pipe: Connection, name: str) -> None:
    """Work on every search, in a child process, until the parent closes the pipe or dies.

    A child that has the `name` of a dead one takes over its work at once.
    """
    # These are for the parent to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logs.configure("serve")
    engine = Engine(Store(settings), name=name)

    def stop_when_closed() -> None:
        pipe.poll(None)
        engine.stopping.set()

    threading.Thread(target=stop_when_closed, daemon=True).start()
    engine.run()
