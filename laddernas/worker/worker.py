"""One training process: it claims batches, keeps their leases, and says that it is alive."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from laddernas.store import batches, workers
from laddernas.store.heartbeat import heartbeat
from laddernas.store.outages import Outage
from laddernas.store.store import Store
from laddernas.worker.job import CutShortError, Job
from laddernas.worker.trainers import Trainers

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5  # also how soon a worker hears of a pause or a cancellation
IDLE_SECONDS = 60  # after which a worker gives its memory back


class Worker:
    def __init__(
        self,
        store: Store,
        device: str,
        name: str = "worker",
        holder: str | None = None,
        stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        """A process that replaces a dead one takes over its `name`.

        With `holder`, work on that embedded coordinator's searches alone.
        """
        self._store, self._name, self._holder, self._stopping = store, name, holder, stopping
        self.trainers = Trainers(store, device)
        self._busy = threading.Lock()
        self._job: Job | None = None
        self._last_worked = self._last_seen = -math.inf

    @contextmanager
    def on_duty(self) -> Iterator[None]:
        with Outage():
            batches.recover_from(self._store, self._name)
            self._show_alive()
        try:
            with heartbeat(self._beat, HEARTBEAT_SECONDS):
                yield
        finally:
            with Outage():
                self._keep_lease()
                workers.leave(self._store, self._name)

    def work(self) -> bool:
        """Do the next batch. False: there is none."""
        with self._busy:
            claim = not self._stopping() and batches.claim(self._store, self._holder, self._name)
            if not claim:
                return False
            self._job = Job(self._store, claim, self.trainers, self._stopping)
            try:
                with suppress(CutShortError):
                    self._job.run()
            finally:
                self._job, self._last_worked = None, time.monotonic()
            return True

    def _beat(self) -> None:
        self._keep_lease()
        now = time.monotonic()
        if now - self._last_seen > self._store.settings.lease_seconds / 5:
            self._show_alive()
        idle = now - self._last_worked > IDLE_SECONDS
        if idle and self.trainers.kept and self._busy.acquire(blocking=False):
            try:
                self.trainers.release()
            finally:
                self._busy.release()

    def _keep_lease(self) -> None:
        if (job := self._job) is None:
            return
        if self._stopping():  # now, since training may be in a long step
            batches.release(self._store, job.claim)
        elif not batches.renew(self._store, job.claim):
            job.lost = True

    def _show_alive(self) -> None:
        workers.beat(self._store, self._name, self.trainers.describe_device(), self._holder)
        self._last_seen = time.monotonic()
