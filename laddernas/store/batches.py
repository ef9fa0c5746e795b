"""A batch's life with the workers: claim, renew, then finish or fail.

Each claim raises the batch's attempt number, and every later change is conditioned on it. So a
worker that lost its lease can change nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from laddernas.store.database import NOW
from laddernas.store.searches import ELAPSED, IS_ACTIVE, stop
from laddernas.store.store import Store
from laddernas.store.tables import batches, finalists, searches, trials
from laddernas.training.records import Batch, MetricName, Summary

MAX_FAILURES = 4
FIRST_BACK_OFF = 0.5  # seconds; doubles with each failure


class Outcome(NamedTuple):
    """A `Result` as it is stored: its weights are a file."""

    reward: float | None = None
    error: str | None = None
    seconds: float = 0.0
    parameters: int = 0
    predict_seconds: float = 0.0
    weights: str | None = None


OUTCOMES = TypeAdapter(list[Outcome])


@dataclass(frozen=True)
class Attempt:
    search_id: str
    number: int
    attempt: int
    failures: int

    @property
    def key(self) -> dict[str, Any]:
        return {"search": self.search_id, "batch": self.number, "held": self.attempt}


@dataclass(frozen=True)
class Claim(Attempt):
    dataset_id: str
    metric: MetricName
    elapsed: float  # on the search's clock
    spec: str


# Statements that run for every batch are built once.
_THIS_SEARCH = searches.update().where(searches.c.id == sa.bindparam("search"))
_THIS_BATCH = batches.update().where(
    batches.c.search_id == sa.bindparam("search"),
    batches.c.number == sa.bindparam("batch"),
    batches.c.attempt == sa.bindparam("held"),
)
_HELD = _THIS_BATCH.where(batches.c.state == "running")
_LEASE = NOW + sa.bindparam("lease", type_=sa.Double)
_READY = (
    sa.select(*batches.c["search_id", "number", "attempt", "failures"])
    .join(searches)
    .where(IS_ACTIVE, batches.c.state == "queued", batches.c.due_at <= NOW)
)
_SHARED = _READY.where(~searches.c.embedded)
_FAIREST = (searches.c.served, searches.c.created_at, batches.c.number)
_NEXT_SHARED = _SHARED.order_by(*_FAIREST).limit(1)
_NEXT_OWN = _READY.where(searches.c.holder == sa.bindparam("holder")).order_by(*_FAIREST).limit(1)
_COUNT_SHARED = sa.select(sa.func.count()).select_from(_SHARED.subquery())
_START = (
    _THIS_SEARCH.where(IS_ACTIVE)
    .values(state="running", running_since=sa.func.coalesce(searches.c.running_since, NOW))
    .returning(searches.c.dataset_id, searches.c.options, ELAPSED.label("elapsed"))
)
_TAKE = (
    _THIS_BATCH.where(batches.c.state == "queued")
    .values(state="running", attempt=batches.c.attempt + 1, due_at=_LEASE)
    .returning(batches.c.spec)
)
_RENEW = _HELD.values(due_at=_LEASE)
_SERVE = _THIS_SEARCH.values(served=searches.c.served + sa.bindparam("took"))


def waiting(store: Store) -> int:
    """How many batches a shared worker could claim now."""
    with store.read() as connection:
        return connection.execute(_COUNT_SHARED).scalar_one()


def claim(store: Store, holder: str | None) -> Claim | None:
    """Take the next batch of the least served search: an embedded holder's, or a shared one."""
    query = _NEXT_OWN if holder else _NEXT_SHARED
    while True:
        with store.write() as connection:
            row = connection.execute(query, {"holder": holder}).first()
            if row is None:
                return None
            search = connection.execute(_START, {"search": row.search_id}).first()
            key = Attempt(*row).key | {"lease": store.settings.lease_seconds}
            if search and (spec := connection.scalar(_TAKE, key)):
                ours = (row.search_id, row.number, row.attempt + 1, row.failures)
                return Claim(
                    *ours, search.dataset_id, search.options["metric"], search.elapsed, spec
                )


def renew(store: Store, held: Attempt) -> bool:
    """False: the batch is no longer this attempt's, so the work can stop."""
    with store.write() as connection:
        key = held.key | {"lease": store.settings.lease_seconds}
        return connection.execute(_RENEW, key).rowcount == 1


def finish(store: Store, held: Attempt, outcomes: list[Outcome], seconds: float) -> bool:
    done = {"state": "done", "results": OUTCOMES.dump_json(outcomes).decode()}
    with store.write() as connection:
        connection.execute(_SERVE, {"search": held.search_id, "took": seconds})
        return connection.execute(_HELD, held.key | done).rowcount == 1


def release(store: Store, held: Attempt) -> None:
    """Hand a batch back unfinished, through no fault of its own."""
    with store.write() as connection:
        connection.execute(_HELD, held.key | {"state": "queued", "due_at": 0})


def fail(store: Store, held: Attempt, error: str, *, final: bool = False) -> None:
    """Queue the batch again after a back-off, or give it up at the cap."""
    failures = held.failures + 1
    change = _HELD.values(
        state="failed" if final or failures >= MAX_FAILURES else "queued",
        failures=failures,
        error=error,
        due_at=NOW + FIRST_BACK_OFF * 2**held.failures,
    )
    with store.write() as connection:
        connection.execute(change, held.key)


def kept_trials(store: Store, search_id: str) -> list[sa.Row]:
    """The trials whose weights are stored."""
    query = sa.select(*trials.c["hash", "seed", "parameters", "predict_seconds", "weights"]).where(
        trials.c.search_id == search_id,
        trials.c.stage.in_(("baseline", "finalist")),
        trials.c.weights.is_not(None),
    )
    with store.read() as connection:
        return list(connection.execute(query))


def conclude(store: Store, held: Attempt, batch: Batch, summary: Summary, folder: str) -> bool:
    """Finish a search's last batch, and with it the search."""
    candidates = {trial.candidate.hash: trial.candidate for trial in batch.trials}
    kept = {row.hash: row for row in kept_trials(store, held.search_id)}
    rows = [
        score.model_dump()
        | {
            "search_id": held.search_id,
            "rank": rank,
            "hop_dims": candidates[score.hash].hop_dims,
            "candidate": candidates[score.hash].spec(),
            "parameters": kept[score.hash].parameters,
            "predict_seconds": kept[score.hash].predict_seconds,
        }
        for rank, score in enumerate(summary.finalists, 1)
    ]
    with store.write() as connection:
        connection.execute(_SERVE, {"search": held.search_id, "took": 0})  # locks the search
        if connection.execute(_HELD, held.key | {"state": "done"}).rowcount == 0:
            return False
        connection.execute(finalists.insert(), rows)
        rest = summary.model_dump(mode="json", exclude={"finalists"})
        ending = {"summary": rest, "folder": folder, "progress": 1, "phase": None}
        stop(connection, held.search_id, "succeeded", **ending)
    return True
