"""The state changes of a search.

queued -> running -> succeeded or failed
queued or running -> paused or cancelled -> queued again
"""

import logging
import secrets
from typing import Any

import sqlalchemy as sa

from laddernas.documents import ACTIVE, Action, State
from laddernas.refusals import ConflictError, NotFoundError
from laddernas.search.options import SearchOptions
from laddernas.store.database import NOW
from laddernas.store.files import search_folder
from laddernas.store.store import Store
from laddernas.store.tables import batches, plans, searches

log = logging.getLogger(__name__)

IS_ACTIVE = sa.or_(*(searches.c.state == state for state in ACTIVE))
_SINCE, _LEASE = searches.c.running_since, searches.c.lease_until
# The clock also stops with the coordinator's lease: a killed command is not at work.
ELAPSED = searches.c.seconds + sa.case(
    (_LEASE > _SINCE, sa.case((_LEASE > NOW, NOW), else_=_LEASE) - _SINCE), else_=0
)

_ALLOWED: dict[Action, tuple[State, ...]] = {
    "pause": ("queued", "running", "paused"),
    "resume": ("queued", "running", "paused"),
    "cancel": ("queued", "running", "paused", "cancelled"),
    "finish": ("queued", "running", "paused", "cancelled", "succeeded"),
}


def create(
    store: Store,
    dataset_id: str,
    options: SearchOptions,
    notes: list[str],
    holder: str | None,
    idempotency_key: str | None = None,
) -> str:
    """`holder` names the embedded engine that will do the work. None: any coordinator may.

    A repeat of an `idempotency_key` gives the search that the key first made.
    """
    search_id, stored = secrets.token_hex(6), options.model_dump(mode="json")
    try:
        with store.write() as connection:
            connection.execute(
                searches.insert().values(
                    id=search_id,
                    dataset_id=dataset_id,
                    options=stored,
                    idempotency_key=idempotency_key,
                    notes=notes,
                    created_at=NOW,
                    **_queued(store, holder),
                )
            )
    except sa.exc.IntegrityError:
        query = sa.select(searches).filter_by(idempotency_key=idempotency_key)
        with store.read() as connection:
            first = connection.execute(query).first() if idempotency_key else None
        if first is None:
            raise NotFoundError(f"Data set {dataset_id} has been deleted.") from None
        if (first.dataset_id, first.options) != (dataset_id, stored):
            message = f"This idempotency key made search {first.id}, from another request."
            raise ConflictError(message) from None
        return first.id
    return search_id


def act(store: Store, search_id: str, action: Action, holder: str | None = None) -> None:
    """Pause, resume, cancel or finish a search. Asking twice does no harm."""
    with store.write() as connection:
        row = one(connection, sa.select(searches).with_for_update(key_share=True), search_id)
        if row.state not in _ALLOWED[action]:
            raise ConflictError(f"Cannot {action} search {search_id}: its state is {row.state}.")
        this = searches.update().filter_by(id=search_id)
        if action == "pause":
            stop(connection, search_id, "paused")
        elif action == "cancel":
            stop(connection, search_id, "cancelled")
        elif row.state in ("paused", "cancelled"):
            connection.execute(this.values(**_queued(store, holder)))
        if action == "finish":
            if row.candidates == 0 and row.stop_reason is None:
                raise ConflictError(f"Search {search_id} has found nothing to finish from yet.")
            connection.execute(this.values(finish_requested=True))


def stop(connection: sa.Connection, search_id: str, state: State, **values: Any) -> None:
    """Stop the clock, and take the search from its coordinator and its batches from workers."""
    connection.execute(
        searches.update()
        .filter_by(id=search_id)
        .values(
            state=state,
            seconds=ELAPSED,
            running_since=None,
            holder=None,
            epoch=searches.c.epoch + 1,
            ended_at=None if state == "paused" else NOW,
            **values,
        )
    )
    about = {"search": search_id, "state": state, "failure": values.get("failure")}
    log.info("A search has stopped", extra=about)
    if state in ("succeeded", "failed"):
        for table in (batches, plans):
            connection.execute(table.delete().filter_by(search_id=search_id))
    else:
        running = batches.update().filter_by(search_id=search_id, state="running")
        connection.execute(running.values(state="queued", due_at=0))


def delete(store: Store, search_id: str) -> None:
    with store.write() as connection:
        one(connection, sa.select(searches.c.id), search_id)
        connection.execute(searches.delete().filter_by(id=search_id))
    store.files.remove(search_folder(search_id))


def ending(store: Store, search_id: str) -> sa.Row | None:
    """A search's state and the folder of its model. None: it has been deleted."""
    with store.read() as connection:
        query = sa.select(searches.c.state, searches.c.folder).filter_by(id=search_id)
        return connection.execute(query).first()


def result_folder(store: Store, search_id: str) -> str:
    with store.read() as connection:
        row = one(connection, sa.select(searches.c.state, searches.c.folder), search_id)
    if row.folder is None:
        hint = " Finish it to get one." if row.state in ("paused", "cancelled") else ""
        raise ConflictError(f"Search {search_id} has no model: its state is {row.state}.{hint}")
    return row.folder


def one(connection: sa.Connection, query: sa.Select, search_id: str) -> sa.Row:
    query = query.where(searches.c.id == search_id)
    row = connection.execute(query).first() if search_id.isprintable() else None
    if row is None:
        raise NotFoundError(f"There is no search {search_id!r}.")
    return row


def _queued(store: Store, holder: str | None) -> dict[str, Any]:
    return {
        "state": "queued",
        "ended_at": None,
        "turn_at": NOW,
        "outage": None,
        "holder": holder,
        "embedded": holder is not None,
        "lease_until": NOW + store.settings.lease_seconds if holder else 0,
    }
