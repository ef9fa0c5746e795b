"""A batch's life with the workers: claim, renew, then finish or fail.

Each claim raises the batch's attempt number, and every later change is conditioned on it. So a
worker that lost its lease can change nothing.
"""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from laddernas.store.database import NOW
from laddernas.store.searches import ELAPSED, IS_ACTIVE, stop
from laddernas.store.store import Store
from laddernas.store.tables import batches, finalists, searches, trials, workers
from laddernas.training.records import Batch, MetricName, Result, Summary

log = logging.getLogger(__name__)

SPLIT_AT = 2  # failures after which a batch's trials are trained one at a time
MAX_FAILURES = 4  # after which the next of them counts as failed
BACK_OFF = 0.5  # seconds after a failure
OUTAGE_BACK_OFF = 2.0
TURN_KEPT = 0.5  # seconds for which a search keeps its turn while its next batches are made
_HINT = "It may have run out of memory."


class Outcome(NamedTuple):
    """A `Result` as it is stored: its weights are a file."""

    reward: float | None = None
    error: str | None = None
    seconds: float = 0.0
    parameters: int = 0
    predict_seconds: float = 0.0
    weights: str | None = None
    glimpse: float | None = None

    @classmethod
    def of(cls, result: Result, weights: str | None) -> Outcome:
        return cls(**vars(result))._replace(weights=weights)

    def result(self) -> Result:
        return Result(**self._replace(weights=None)._asdict())


OUTCOMES = TypeAdapter(list[Outcome])


@dataclass(frozen=True)
class Attempt:
    search_id: str
    number: int
    attempt: int

    @property
    def key(self) -> dict[str, Any]:
        return {"search": self.search_id, "batch": self.number, "held": self.attempt}

    @property
    def context(self) -> dict[str, Any]:
        """For a log record."""
        return {"search": self.search_id, "batch": self.number, "attempt": self.attempt}


@dataclass(frozen=True)
class Claim(Attempt):
    dataset_id: str
    metric: MetricName
    elapsed: float  # on the search's clock
    trials: int  # that the search has recorded
    failed_trials: int
    spec: str
    failures: int
    error: str | None  # of the last failure
    outcomes: list[Outcome]  # of the first trials, where the batch has been split


# Statements that run for every batch are built once.
_THIS_SEARCH = searches.update().where(searches.c.id == sa.bindparam("search"))
_LOCK_SEARCH = (
    sa.select(searches.c.id)
    .where(searches.c.id == sa.bindparam("search"))
    .with_for_update(key_share=True)
)
_THIS_BATCH = batches.update().where(
    batches.c.search_id == sa.bindparam("search"),
    batches.c.number == sa.bindparam("batch"),
    batches.c.attempt == sa.bindparam("held"),
)
_HELD = _THIS_BATCH.where(batches.c.state == "running")
_LEASE = NOW + sa.bindparam("lease", type_=sa.Double)
_READY = (batches.c.state == "queued") & (batches.c.due_at <= NOW)
_JUST_DONE = (batches.c.state == "done") & (batches.c.due_at > NOW)
_NEXT = (
    sa.select(*batches.c["search_id", "number", "attempt", "state"])
    .join(searches)
    .where(IS_ACTIVE, _READY | _JUST_DONE)
    .order_by(searches.c.turn_at, batches.c.state.desc(), batches.c.number)
    .limit(sa.literal_column("1"))
)
_NEXT_SHARED = _NEXT.where(~searches.c.embedded)
_NEXT_OWN = _NEXT.where(searches.c.holder == sa.bindparam("holder"))
_COUNT_SHARED = (
    sa.select(sa.func.count())
    .select_from(batches.join(searches))
    .where(IS_ACTIVE, _READY, ~searches.c.embedded)
)


def _turn_no_sooner(time: sa.ColumnElement[float]) -> sa.Case:
    return sa.case((searches.c.turn_at > time, searches.c.turn_at), else_=time)


_START = (
    _THIS_SEARCH.where(IS_ACTIVE)
    .values(
        state="running",
        running_since=sa.func.coalesce(searches.c.running_since, NOW),
        turn_at=_turn_no_sooner(NOW),
    )
    .returning(*searches.c["dataset_id", "options", "trials", "failed_trials"])
    .returning(ELAPSED.label("elapsed"))
)
_TAKE = (
    _THIS_BATCH.where(batches.c.state == "queued")
    .values(state="running", attempt=batches.c.attempt + 1, due_at=_LEASE, outage=None)
    .returning(*batches.c["spec", "failures", "error", "results"])
)
_RENEW = _HELD.values(due_at=_LEASE)
# A search gives way to the others for as long as its batch took.
_GIVE_WAY = _THIS_SEARCH.values(
    turn_at=_turn_no_sooner(NOW + sa.bindparam("took", type_=sa.Double))
)
_DONE = _HELD.values(state="done", due_at=NOW + TURN_KEPT)
AT_WORK = sa.exists().where(
    batches.c.search_id == searches.c.id, batches.c.state == "running", batches.c.outage.is_(None)
)
_STOP_CLOCK = _THIS_SEARCH.where(~AT_WORK).values(seconds=ELAPSED, running_since=None)


def waiting(store: Store) -> int:
    """How many batches a shared worker could claim now."""
    with store.read() as connection:
        return connection.execute(_COUNT_SHARED).scalar_one()


def claim(store: Store, holder: str | None, worker: str = "") -> Claim | None:
    """Take a batch of the search whose turn it is: of an embedded holder's, or the shared ones."""
    query = _NEXT_OWN if holder else _NEXT_SHARED
    while True:
        with store.read() as connection:
            row = connection.execute(query, {"holder": holder}).first()
        if row is None or row.state == "done":
            return None
        key = Attempt(*row[:3]).key | {"lease": store.settings.lease_seconds, "worker": worker}
        with store.write() as connection:
            search = connection.execute(_START, {"search": row.search_id}).first()
            if search and (taken := connection.execute(_TAKE, key).first()):
                return Claim(
                    row.search_id,
                    row.number,
                    row.attempt + 1,
                    dataset_id=search.dataset_id,
                    metric=search.options["metric"],
                    elapsed=search.elapsed,
                    trials=search.trials,
                    failed_trials=search.failed_trials,
                    spec=taken.spec,
                    failures=taken.failures,
                    error=taken.error,
                    outcomes=OUTCOMES.validate_json(taken.results or "[]"),
                )


def renew(store: Store, held: Attempt) -> bool:
    """False: the batch is no longer this attempt's, so the work can stop."""
    return _change(store, _RENEW, held, lease=store.settings.lease_seconds)


def save(store: Store, held: Attempt, outcomes: list[Outcome]) -> bool:
    """Keep the outcomes so far of a split batch. The next trial starts with a clean slate."""
    results = OUTCOMES.dump_json(outcomes).decode()
    return _change(store, _HELD, held, results=results, failures=SPLIT_AT, outage=None)


def finish(store: Store, held: Attempt, outcomes: list[Outcome], seconds: float) -> bool:
    results = {"results": OUTCOMES.dump_json(outcomes).decode()}
    with store.write() as connection:
        connection.execute(_GIVE_WAY, {"search": held.search_id, "took": seconds})
        return connection.execute(_DONE, held.key | results).rowcount == 1


def release(store: Store, held: Attempt) -> None:
    """Hand a batch back unfinished, through no fault of its own."""
    _change(store, _HELD, held, state="queued", due_at=0)


def stall(store: Store, held: Attempt, outage: str, *, hand_back: bool) -> None:
    """Record that an outage holds a batch up. That is no failure, and costs its search no time."""
    later = _HELD.values(state="queued", due_at=NOW + OUTAGE_BACK_OFF)
    with store.write() as connection:
        connection.execute(_LOCK_SEARCH, {"search": held.search_id})
        connection.execute(later if hand_back else _HELD, held.key | {"outage": outage})
        connection.execute(_STOP_CLOCK, {"search": held.search_id})


def fail(store: Store, held: Attempt, error: str) -> None:
    """Count a failure, and queue the batch again. Its next worker decides what follows."""
    again = _HELD.values(state="queued", failures=batches.c.failures + 1, due_at=NOW + BACK_OFF)
    search = {"search": held.search_id}
    with store.write() as connection:
        connection.execute(_LOCK_SEARCH, search)
        if connection.execute(again, held.key | {"error": error}).rowcount:
            connection.execute(_THIS_SEARCH.values(retries=searches.c.retries + 1), search)
            connection.execute(_STOP_CLOCK, search)
            log.info("A batch will be tried again: %s", error, extra=held.context)


def fail_search(store: Store, held: Attempt, failure: str) -> None:
    """End the batch's search, for a fault that no further attempt would mend."""
    with store.write() as connection:
        connection.execute(_LOCK_SEARCH, {"search": held.search_id})
        if connection.execute(_HELD, held.key | {"state": "done"}).rowcount:
            stop(connection, held.search_id, "failed", failure=failure)


def running(store: Store, *conditions: sa.ColumnElement[bool]) -> list[Attempt]:
    query = sa.select(*batches.c["search_id", "number", "attempt"]).filter_by(state="running")
    with store.read() as connection:
        return [Attempt(*row) for row in connection.execute(query.where(*conditions))]


def recover_from(store: Store, worker: str) -> None:
    """A restarted process need not wait for the lease of the one that it replaces."""
    for lost in running(store, batches.c.worker == worker):
        fail(store, lost, f"The training process died. {_HINT}")


def recover_overdue(store: Store, holder: str) -> None:
    """Take back the batches whose lease has run out, in one coordinator's searches."""
    held = batches.c.search_id.in_(sa.select(searches.c.id).filter_by(holder=holder))
    overdue = held & (batches.c.due_at < NOW)
    # A worker that lives on without renewing never heard that its claim went through.
    later = workers.c.last_heartbeat > batches.c.due_at - store.settings.lease_seconds / 2
    unaware = sa.exists().where(workers.c.name == batches.c.worker, later)
    for dropped in running(store, overdue, unaware):
        release(store, dropped)
    for lost in running(store, overdue, ~unaware):
        fail(store, lost, f"The worker died or stopped answering. {_HINT}")


def _change(store: Store, change: sa.Update, held: Attempt, **values: object) -> bool:
    with store.write() as connection:
        return connection.execute(change, held.key | values).rowcount == 1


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
        connection.execute(_LOCK_SEARCH, {"search": held.search_id})
        if connection.execute(_HELD, held.key | {"state": "done"}).rowcount == 0:
            return False
        connection.execute(finalists.insert(), rows)
        rest = summary.model_dump(mode="json", exclude={"finalists"})
        ending = {"summary": rest, "folder": folder, "progress": 1, "phase": None}
        stop(connection, held.search_id, "succeeded", **ending)
    return True
