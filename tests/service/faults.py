"""Faults, in the middle of a search. Each function returns when all parts are back."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil
from sqlalchemy.exc import OperationalError

from laddernas.store import ranking
from laddernas.worker.broker import QUEUE, TASK, Broker
from tests.service import parts
from tests.service.parts import QUICK, eventually

SEARCH = QUICK | {"candidates": 1500}
DEPLOYED, EMBEDDED = {}, {}


class TooLateError(Exception):
    """The search ended before the fault could strike."""


@dataclass
class Victim:
    """A search that is under way, and its installation."""

    site: object
    id: str
    may_retry: bool = True  # whether the fault may count against a batch

    def row(self):
        return self.site.sql("SELECT * FROM searches WHERE id = :id", id=self.id)

    def until(self, condition):
        def found():
            value = condition()
            if not value and self.row().state == "succeeded":
                raise TooLateError
            assert self.row().failure is None, self.row().failure
            return value

        return eventually(found)

    def waits_for(self, reason):
        return reason in (ranking.get(self.site.store, self.id).waiting or "")

    def says(self, reason):
        self.until(lambda: self.waits_for(reason))

    def freeze_in_a_batch(self, part, worker):
        """Stop a part at a moment when that worker holds a batch, and give the batch's row."""
        held = (
            "SELECT * FROM batches WHERE search_id = :id AND worker = :name AND state = 'running'"
        )

        def caught():
            part.signal(signal.SIGSTOP)
            time.sleep(0.05)  # a commit may be on its way
            if not (batch := self.site.sql(held, id=self.id, name=worker)):
                part.signal(signal.SIGCONT)
            return batch

        return self.until(caught)

    def freeze_a_worker(self):
        part = self.site.workers[0]
        return part, self.freeze_in_a_batch(part, self.site.greeting(part)["worker"])

    def outlives(self, batch):
        """Wait until another attempt has done this batch."""
        left = "SELECT 1 FROM batches WHERE search_id = :id AND number = :number"
        eventually(lambda: not self.site.sql(left, id=self.id, number=batch.number))


def deployed(fault):
    DEPLOYED[fault.__name__] = fault
    return fault


def embedded(fault):
    EMBEDDED[fault.__name__] = fault
    return fault


@deployed
def workers_killed(search, site):
    search.freeze_a_worker()
    orphans = [each for part in site.workers for each in parts.family(part.process)[1:]]
    for part in site.workers:
        part.process.kill()
        part.process.wait()
    for orphan in filter(psutil.Process.is_running, orphans):
        with suppress(psutil.NoSuchProcess):
            orphan.resume()
    eventually(lambda: not any(map(_alive, orphans)))
    search.says("No worker is running")
    for part in site.workers:
        part.start()


@deployed
def children_of_workers_killed(search, site):
    search.freeze_a_worker()
    for part in site.workers:
        os.kill(site.greeting(part)["pid"], signal.SIGKILL)
        part.signal(signal.SIGCONT)


@deployed
def coordinators_killed(search, site):
    for part in site.coordinators:
        part.kill()
    search.says("No coordinator")
    for part in site.coordinators:
        part.start()


@deployed
def api_killed(search, site):
    site.api.kill()
    site.api.start()


@deployed
def worker_frozen(search, site):
    part, batch = search.freeze_a_worker()
    search.outlives(batch)
    part.signal(signal.SIGCONT)


@deployed
def coordinator_frozen(search, site):
    names = {site.greeting(part)["coordinator"]: part for part in site.coordinators}
    before = search.row()
    if before.holder is None:
        raise TooLateError
    names[before.holder].signal(signal.SIGSTOP)
    try:
        search.until(lambda: search.row().holder not in (before.holder, None))
    finally:
        names[before.holder].signal(signal.SIGCONT)


@deployed
def coordinators_fighting(search, site):
    """Each is told again and again that the other's lease is over."""
    first = search.row().epoch

    def changed_hands():
        site.sql("UPDATE searches SET lease_until = 0 WHERE id = :id", id=search.id)
        row = search.row()
        return row.holder and row.epoch >= first + 3

    search.until(changed_hands)


@deployed
def redis_restarted_empty(search, site):
    site.redis.kill()
    try:
        search.says("The broker failed")
        assert (site.get("/health").status_code, site.get("/ready").status_code) == (200, 503)
    finally:
        site.redis.start()
    search.may_retry = False


@deployed
def postgres_restarted(search, site):
    """Without a checkpoint, and for longer than a lease."""
    site.postgres.stop(signal.SIGQUIT)
    assert (site.get("/health").status_code, site.get("/ready").status_code) == (200, 503)
    time.sleep(site.store.settings.lease_seconds + 0.5)
    site.postgres.start()
    search.may_retry = False


@deployed
def messages_delivered_twice(search, site):
    with Broker(site.store.settings).celery as app:
        for number in range(40):
            app.send_task(TASK, task_id=f"message-{number // 2}", queue=QUEUE)
    search.until(lambda: search.row().state == "running")
    search.may_retry = False


@deployed
def file_store_full(search, site):
    with site.disk.full(site.workers):
        search.says("No space left" if site.disk.real else "File too large")
        time.sleep(site.store.settings.lease_seconds / 2)
    search.may_retry = False


@deployed
def database_disk_full(search, site):
    # Postgres crashes if the write that fails is to its log.
    with site.database_disk.full([site.postgres]), suppress(OperationalError):
        search.says("The database failed")
    eventually(lambda: site.postgres.start() or site.postgres.ready())
    search.may_retry = False


@deployed
def all_stopped_and_started(search, site):
    """SIGTERM hands the batches back, and frees the search at once."""
    search.freeze_a_worker()
    everything = [*site.workers, *site.coordinators, site.api]
    for part in everything:
        part.process.terminate()
        part.signal(signal.SIGCONT)
    assert [part.process.wait(60) for part in everything] == [0] * len(everything)
    assert not site.sql("SELECT 1 FROM batches WHERE state = 'running'")
    assert search.row().holder is None
    for part in everything:
        part.start()
    search.may_retry = False


@embedded
def embedded_killed(search, site):
    search.freeze_in_a_batch(site.api, search.row().holder)
    site.api.kill()
    site.api.start()


@embedded
def child_of_embedded_killed(search, site):
    search.freeze_in_a_batch(site.api, search.row().holder)
    max(parts.family(site.api.process)[1:], key=lambda each: each.memory_info().rss).kill()
    site.api.signal(signal.SIGCONT)


@embedded
def embedded_disk_full(search, site):
    site.sql("PRAGMA wal_checkpoint(TRUNCATE)")  # else SQLite writes over its old log for a while
    with site.disk.full([site.api]):
        search.says("is full" if site.disk.real else "has stopped")
        time.sleep(site.store.settings.lease_seconds + 0.5)
        assert site.get(f"/v1/searches/{search.id}").json()["waiting"]
    search.may_retry = False


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def record(site, search_id):
    """All that a fault must leave as it is, once the search has ended."""
    eventually(lambda: not ranking.get(site.store, search_id).active)
    site.settle()
    search = site.client.status(search_id)
    trials = ranking.page(site.store, search_id, 0, 10**9).items
    return {
        "ending": (search.state, search.failure, search.candidates, search.failed_trials),
        "trials": [(each.number, each.stage, each.hash, each.seed, each.reward) for each in trials],
        "top": parts.ranking(site.client.top(search_id, 100)),
        "model": search.model,
        "predictions": site.client.predict(search_id).to_dict("list"),
    }


def undisturbed(site):
    return record(site, site.client.submit(site.dataset, **SEARCH).id)


def endure(site, fault, after=1):
    """Strike a search once it has that many candidates. Gives its record, and its recovery time.

    That runs from the parts' restart until every batch that was then in flight has been recorded.
    """
    for _ in range(10):
        search = Victim(site, site.client.submit(site.dataset, **SEARCH).id)
        try:
            search.until(
                lambda search=search: after <= search.row().candidates < SEARCH["candidates"]
            )
            fault(search, site)
            break
        except TooLateError:
            for part in site.coordinators + site.workers:
                part.start()
            site.settle()
    else:
        raise TooLateError
    back, in_flight = time.monotonic(), search.row().batches
    left = "SELECT 1 FROM batches WHERE search_id = :id AND number < :end"
    eventually(lambda: not site.sql(left, id=search.id, end=in_flight))
    seconds = time.monotonic() - back
    found = record(site, search.id)
    assert search.may_retry or search.row().retries == 0, "an outage used up an attempt"
    return found, seconds
