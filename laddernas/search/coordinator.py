"""Runs the plans of searches: rewards in, in order, and new batches out."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Row
from sqlalchemy.exc import SQLAlchemyError

from laddernas.refusals import explain
from laddernas.store import batches, plans
from laddernas.store.batches import OUTCOMES, Attempt, Outcome
from laddernas.store.heartbeat import heartbeat
from laddernas.store.store import Store
from laddernas.training.records import Batch, Result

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

    def __init__(self, store: Store, *, embedded: bool, only: Container[str] | None = None) -> None:
        self.name = secrets.token_hex(8)
        self._store, self._embedded, self._only = store, embedded, only
        self._runs: dict[str, _Run] = {}

    @contextmanager
    def on_duty(self) -> Iterator[None]:
        """Keep the leases during the block. Then pause what nobody else would go on with."""
        store = self._store
        try:
            with heartbeat(lambda: plans.renew(store, self.name), store.settings.lease_seconds / 5):
                yield
        finally:
            plans.release(store, self.name, pause=self._only is not None)

    def step(self) -> None:
        """Move each search on as far as its results allow."""
        active = plans.active(self._store)
        epochs = {search.id: search.epoch for search in active}
        self._runs = {key: run for key, run in self._runs.items() if epochs.get(key) == run.epoch}
        for search in active:
            # A plan is ahead of the database until its step is stored, so it is kept only then.
            run = self._runs.pop(search.id, None) or self._adopt(search)
            if run is None:
                continue
            with self._failing(search.id, run.epoch):
                if self._advance(search, run):
                    self._runs[search.id] = run

    def _adopt(self, search: Row) -> _Run | None:
        wanted = self._only is None or search.id in self._only
        if not (wanted and (search.free or search.holder == self.name)):
            return None
        from laddernas.search.plan import Plan

        found = plans.adopt(self._store, search.id, self.name, self._embedded)
        if found is None:
            return None
        with self._failing(search.id, found.epoch):
            if found.state is None:
                plan = Plan(found.options, found.facts)
            else:
                plan = Plan.load(found.options, found.facts, found.state, found.seen)
            return _Run(found.epoch, plan, found.outstanding)
        return None

    @contextmanager
    def _failing(self, search_id: str, epoch: int) -> Iterator[None]:
        """A fault in one plan ends that search and no other. An outage ends none."""
        try:
            yield
        except SQLAlchemyError:
            raise
        except Exception as error:
            plans.fail(self._store, search_id, epoch, explain(error, log))

    def _advance(self, search: Row, run: _Run) -> bool:
        """False: the search is no longer this coordinator's."""
        plan, outstanding, step = run.plan, run.outstanding, plans.Step()
        news = plans.news(self._store, search.id)
        for row in list(news.values()):
            if row.state == "running":
                lost = Attempt(search.id, row.number, row.attempt, row.failures)
                batches.fail(self._store, lost, "its worker died or stopped answering")
                del news[row.number]

        def finishing() -> bool:
            return search.finish_requested and plan.stop_reason is None

        def suggest() -> None:
            while not finishing() and (batch := plan.suggest(search.elapsed)) is not None:
                number = search.batches + len(step.suggested)
                step.suggested[number] = outstanding[number] = batch

        while (number := next(iter(outstanding), None)) in news:
            batch, row = outstanding.pop(number), news[number]
            if batch.stage == "conclude":  # it failed: had it not, the search would have ended
                plans.fail(self._store, search.id, run.epoch, f"No model was built: {row.error}")
                return False
            if row.state == "done":
                outcomes = OUTCOMES.validate_json(row.results)
            else:
                outcomes = [Outcome(error=row.error)] * len(batch.trials)
            plan.learn(batch, [Result(*outcome[:-1]) for outcome in outcomes])
            step.learnt.append((batch, outcomes))
            suggest()
        if finishing():
            plan.abandon()
            outstanding.clear()
            plan.finish("it was finished on request")
        if not outstanding:
            suggest()
        if outstanding and not (step.learnt or step.suggested):
            return True

        step.closed_below = next(iter(outstanding), search.batches)
        status = {
            "phase": plan.phase,
            "progress": plan.progress(search.elapsed),
            "stop_reason": plan.stop_reason,
        }
        stored = plans.advance(self._store, search, run.epoch, step, plan.save(), status)
        if stored and not outstanding:
            plans.fail(self._store, search.id, run.epoch, plan.failure or "Nothing was trained.")
        return stored
