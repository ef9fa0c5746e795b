"""Runs the plans of searches: rewards in, in order, and new batches out."""

from __future__ import annotations

import logging
import math
import secrets
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Row

from laddernas.refusals import explain
from laddernas.store import batches, plans
from laddernas.store.batches import OUTCOMES
from laddernas.store.heartbeat import heartbeat
from laddernas.store.outages import OUTAGES, Outage
from laddernas.store.store import Store
from laddernas.training.records import Batch

if TYPE_CHECKING:
    from laddernas.search.plan import Plan

log = logging.getLogger(__name__)


@dataclass
class _Run:
    epoch: int
    plan: Plan
    outstanding: dict[int, Batch]  # by number, in the order of suggestion


class Coordinator:
    """Any number may run: each search has one at a time, by a lease.

    An `embedded` one keeps its searches' batches from the shared workers. With `only`, it takes no
    search but those.
    """

    def __init__(
        self,
        store: Store,
        *,
        embedded: bool,
        only: Container[str] | None = None,
        name: str | None = None,
    ) -> None:
        self.name = name or secrets.token_hex(8)
        self.outage = Outage()  # for the block that calls `step`; waiting searches show its reason
        self._store, self._embedded, self._only = store, embedded, only
        self._runs: dict[str, _Run] = {}
        self._last_beat = self._steady_since = -math.inf

    @contextmanager
    def on_duty(self) -> Iterator[None]:
        """Keep the leases during the block. Then pause what nobody else would go on with."""
        store, lease = self._store, self._store.settings.lease_seconds
        # Two threads, since a beat may be waiting for a frozen process's lock.
        unfreezing = heartbeat(lambda: store.end_frozen_transactions(lease), lease / 2)
        try:
            with unfreezing, heartbeat(self._beat, lease / 5):
                yield
        finally:
            with Outage():
                plans.release(store, self.name, pause=self._only is not None)

    def _beat(self) -> None:
        plans.renew(self._store, self.name, self.outage.reason)
        # After an outage every lease is overdue. Workers get time to renew theirs.
        now, grace = time.monotonic(), self._store.settings.lease_seconds / 2
        if now - self._last_beat > grace:
            self._steady_since = now
        self._last_beat = now
        if now - self._steady_since > grace:
            batches.recover_overdue(self._store, self.name)

    def step(self) -> None:
        """Move each search on as far as its results allow."""
        active = plans.active(self._store)
        epochs = {search.id: search.epoch for search in active}
        self._runs = {key: run for key, run in self._runs.items() if epochs.get(key) == run.epoch}
        for search in active:
            # A plan is ahead of the database until its step is stored, so it is kept only then.
            if run := self._runs.pop(search.id, None):
                with self._failing(search.id, run.epoch):
                    self._advance(search, run)
            else:
                self._adopt(search)

    def _adopt(self, search: Row) -> None:
        wanted = self._only is None or search.id in self._only
        if not (wanted and (search.free or search.holder == self.name)):
            return
        from laddernas.search.plan import Plan

        found = plans.adopt(self._store, search.id, self.name, self._embedded)
        if found is None:
            return
        search = found.search
        log.info("Took a search", extra={"search": search.id, "epoch": search.epoch})
        if self._embedded:  # its last worker died with its last coordinator
            batches.recover_overdue(self._store, self.name)
        with self._failing(search.id, search.epoch):
            if found.state is None:
                plan = Plan(found.options, found.facts)
            else:
                plan = Plan.load(found.options, found.facts, found.state, found.seen)
            self._advance(search, _Run(search.epoch, plan, found.outstanding))

    @contextmanager
    def _failing(self, search_id: str, epoch: int) -> Iterator[None]:
        """A fault in one plan ends that search and no other. An outage ends none."""
        try:
            yield
        except OUTAGES:
            raise
        except Exception as error:
            plans.fail(self._store, search_id, epoch, explain(error, log))

    def _advance(self, search: Row, run: _Run) -> None:
        plan, outstanding, step = run.plan, run.outstanding, plans.Step()
        news = plans.news(self._store, search.id)

        def finishing() -> bool:
            return search.finish_requested and plan.stop_reason is None

        def suggest() -> None:
            while not finishing() and (batch := plan.suggest(search.elapsed)) is not None:
                number = search.batches + len(step.suggested)
                step.suggested[number] = outstanding[number] = batch

        while (number := next(iter(outstanding), None)) in news:
            batch, outcomes = outstanding.pop(number), OUTCOMES.validate_json(news[number])
            plan.learn(batch, [outcome.result() for outcome in outcomes])
            step.learnt.append((batch, outcomes))
            suggest()
        if finishing():
            plan.abandon()
            outstanding.clear()
            plan.finish("it was finished on request")
        if not outstanding:
            suggest()
        if outstanding and not (step.learnt or step.suggested):
            self._runs[search.id] = run
            return

        step.closed_below = next(iter(outstanding), search.batches)
        status = {
            "phase": plan.phase,
            "progress": plan.progress(search.elapsed),
            "stop_reason": plan.stop_reason,
        }
        if not plans.advance(self._store, search, run.epoch, step, plan.save(), status):
            return  # the search is no longer this coordinator's
        if outstanding:
            self._runs[search.id] = run
        else:
            plans.fail(self._store, search.id, run.epoch, plan.failure or "Nothing was trained.")
