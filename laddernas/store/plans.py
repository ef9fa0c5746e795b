"""A coordinator's side of the store: its lease on a search, and the steps of the search's plan.

Whoever takes a search raises its epoch, and every later change is conditioned on that. So a
coordinator that was frozen past its lease can change nothing.
"""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from laddernas.graphs.facts import Facts
from laddernas.search.options import SearchOptions
from laddernas.store.batches import AT_WORK, Outcome
from laddernas.store.database import NOW, insert_many
from laddernas.store.searches import ELAPSED, IS_ACTIVE, stop
from laddernas.store.store import Store
from laddernas.store.tables import batches, datasets, plans, searches, trials
from laddernas.store.workers import ALIVE
from laddernas.training.records import Batch


@dataclass(frozen=True)
class Adopted:
    search: sa.Row  # as `active` gives it, now that no other coordinator can change it
    options: SearchOptions
    facts: Facts
    state: bytes | None  # None: the plan has not begun
    seen: set[str]
    outstanding: dict[int, Batch]


@dataclass
class Step:
    """What a plan did since it was last saved. It is stored whole or not at all."""

    learnt: list[tuple[Batch, list[Outcome]]] = field(default_factory=list)
    suggested: dict[int, Batch] = field(default_factory=dict)
    closed_below: int = 0  # batches with lower numbers were learnt from or abandoned


_STANDING = (
    *searches.c["id", "holder", "epoch", "finish_requested", "batches", "trials"],
    ELAPSED.label("elapsed"),
)
_ACTIVE = sa.select(*_STANDING, (searches.c.lease_until < NOW).label("free")).where(IS_ACTIVE)
_NEWS = sa.select(*batches.c["number", "results"]).where(
    batches.c.search_id == sa.bindparam("search"), batches.c.state == "done"
)
_FENCED = searches.update().where(
    searches.c.id == sa.bindparam("search"), searches.c.epoch == sa.bindparam("held")
)
_COUNTERS = ("batches", "trials", "failed_trials", "candidates", "reward_sum")
_ADVANCE = _FENCED.values(
    {name: searches.c[name] + sa.bindparam(f"more_{name}") for name in _COUNTERS}
)
_SAVE = plans.update().where(plans.c.search_id == sa.bindparam("search"))
_CLOSE = batches.delete().where(
    batches.c.search_id == sa.bindparam("search"), batches.c.number < sa.bindparam("below")
)


def active(store: Store) -> list[sa.Row]:
    with store.read() as connection:
        return list(connection.execute(_ACTIVE))


def news(store: Store, search_id: str) -> dict[int, str]:
    """The results of the batches that are done, by number."""
    with store.read() as connection:
        return {row.number: row.results for row in connection.execute(_NEWS, {"search": search_id})}


def adopt(store: Store, search_id: str, holder: str, embedded: bool) -> Adopted | None:
    """Take the lease on a search, unless another coordinator holds it."""
    lease = store.settings.lease_seconds
    # The clock stopped when the last holder was last heard of.
    worked = searches.c.lease_until - lease - searches.c.running_since
    take = (
        searches.update()
        .filter_by(id=search_id)
        .where(IS_ACTIVE, (searches.c.holder == holder) | (searches.c.lease_until < NOW))
        .values(
            holder=holder,
            embedded=embedded,
            epoch=searches.c.epoch + 1,
            lease_until=NOW + lease,
            seconds=searches.c.seconds + sa.case((worked > 0, worked), else_=0),
            running_since=None,
        )
        .returning(*_STANDING, searches.c.options, searches.c.dataset_id)
    )
    with store.write() as connection:
        row = connection.execute(take).first()
    if row is None:
        return None

    def of_search(*columns: sa.Column) -> sa.Select:
        return sa.select(*columns).filter_by(search_id=search_id)

    with store.read() as connection:
        report = connection.scalar(sa.select(datasets.c.report).filter_by(id=row.dataset_id))
        state = connection.scalar(of_search(plans.c.state))
        seen = set(connection.scalars(of_search(trials.c.hash).filter_by(stage="explore")))
        specs = connection.execute(of_search(batches.c.number, batches.c.spec).order_by("number"))
        outstanding = {number: Batch.model_validate_json(spec) for number, spec in specs}
    if report is None:  # deleted meanwhile
        return None
    for batch in outstanding.values():
        if batch.stage == "explore":
            seen.update(trial.candidate.hash for trial in batch.trials)
    options, facts = SearchOptions(**row.options), Facts(**report["facts"])
    return Adopted(row, options, facts, state, seen, outstanding)


def renew(store: Store, holder: str, outage: str | None) -> None:
    """Also keeps a search's clock from counting the time for which no worker could be had."""
    could_work = sa.false() if outage else sa.exists().where(ALIVE)
    ticking = searches.c.running_since.is_not(None) & (AT_WORK | could_work)
    renewal = (
        searches.update()
        .filter_by(holder=holder)
        .values(
            lease_until=NOW + store.settings.lease_seconds,
            outage=outage,
            seconds=ELAPSED,
            running_since=sa.case((ticking, NOW)),
        )
    )
    with store.write() as connection:
        connection.execute(renewal)


def release(store: Store, holder: str, *, pause: bool) -> None:
    """Give up every lease: for another coordinator to take at once, or pausing the searches."""
    with store.write() as connection:
        let_go = searches.update().filter_by(holder=holder)
        let_go = let_go.values(holder=None, lease_until=0, seconds=ELAPSED, running_since=None)
        released = connection.scalars(let_go.returning(searches.c.id)).all()
        for search_id in released if pause else ():
            stop(connection, search_id, "paused")


def advance(
    store: Store, search: sa.Row, epoch: int, step: Step, state: bytes, status: dict[str, Any]
) -> bool:
    """Store rewards, new batches and the state of the plan that has seen both, all at once."""
    rows = _trial_rows(search, step)
    rewards = [
        outcome.reward
        for batch, outcomes in step.learnt
        for outcome in outcomes
        if batch.stage == "explore" and outcome.reward is not None
    ]
    more = {
        "more_batches": len(step.suggested),
        "more_trials": len(rows),
        "more_failed_trials": sum(o.error is not None for _, each in step.learnt for o in each),
        "more_candidates": len(rewards),
        "more_reward_sum": sum(rewards),
    }
    queued = [
        {"search_id": search.id, "number": number, "state": "queued", "spec": _text(batch)}
        for number, batch in step.suggested.items()
    ]
    key = {"search": search.id}
    with store.write() as connection:
        if connection.execute(_ADVANCE, key | {"held": epoch} | more | status).rowcount == 0:
            return False
        if connection.execute(_SAVE, key | {"state": state}).rowcount == 0:
            connection.execute(plans.insert(), {"search_id": search.id, "state": state})
        connection.execute(_CLOSE, key | {"below": step.closed_below})
        if rows:
            insert_many(connection, trials, rows)
        if queued:
            connection.execute(batches.insert(), queued)
    return True


def fail(store: Store, search_id: str, epoch: int, failure: str) -> None:
    with store.write() as connection:
        values = {"search": search_id, "held": epoch, "phase": None}
        if connection.execute(_FENCED, values).rowcount:
            stop(connection, search_id, "failed", failure=failure)


def _text(batch: Batch) -> str:
    return batch.model_dump_json(exclude_defaults=True)


def _trial_rows(search: sa.Row, step: Step) -> list[tuple]:
    """Rows of `trials`. A trial that time ran out for leaves none."""
    search_id, first = search.id, search.trials
    rows: list[tuple] = []
    for batch, outcomes in step.learnt:
        for trial, outcome in zip(batch.trials, outcomes, strict=True):
            if outcome.reward is None and outcome.error is None:
                continue
            candidate = trial.candidate
            key: tuple = (search_id, first + len(rows), batch.stage, batch.phase, search.elapsed)
            key += (candidate.hash, trial.seed)
            texts = (to_json(candidate.hop_dims).decode(), to_json(candidate.spec()).decode())
            sizes = outcome.seconds, outcome.parameters, outcome.predict_seconds
            rows.append((*key, *texts, outcome.reward, outcome.error, *sizes, outcome.weights))
    return rows
