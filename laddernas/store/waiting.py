"""Why a search is not moving."""

import shutil
from pathlib import Path

import sqlalchemy as sa

from laddernas.documents import ACTIVE
from laddernas.store.database import NOW
from laddernas.store.tables import batches, searches, workers
from laddernas.store.workers import ALIVE

_FULL_BELOW = 1 << 20  # bytes; a step of a search may not fit in less

_OWN = batches.c.search_id == searches.c.id
_TAKEN = (batches.c.state == "running") & (batches.c.due_at > NOW)
_ITS_WORKER = ALIVE & sa.case(
    (searches.c.embedded, workers.c.holder == searches.c.holder), else_=workers.c.holder.is_(None)
)
_BUSY = sa.exists().where(_TAKEN, batches.c.worker == workers.c.name)
_UNFINISHED = batches.c.state.in_(("queued", "running"))
_SIGNS = sa.select(
    (searches.c.lease_until > NOW).label("coordinated"),
    sa.exists().where(_OWN, _TAKEN, batches.c.outage.is_(None)).label("training"),
    sa.select(sa.func.min(batches.c.outage))
    .where(_OWN, _UNFINISHED)
    .scalar_subquery()
    .label("outage"),
    sa.select(sa.func.min(batches.c.error))
    .where(_OWN, _UNFINISHED)
    .scalar_subquery()
    .label("error"),
    sa.exists().where(_ITS_WORKER).label("has_worker"),
    sa.exists().where(_ITS_WORKER, ~_BUSY).label("has_free_worker"),
).where(searches.c.id == sa.bindparam("search"))


def reason(connection: sa.Connection, search: sa.Row) -> str | None:
    """`search`: a row with the columns of `searches`. One small query, if it is active."""
    if search.state not in ACTIVE:
        return None
    signs = connection.execute(_SIGNS, {"search": search.id}).first()
    if signs is None or (signs.coordinated and signs.training):
        return None
    if _database_is_full(connection):
        return "The disk that holds the database is full."
    if not signs.coordinated:
        if search.embedded:
            return "The process that ran it has stopped. Resume it, or start `laddernas serve`."
        return "No coordinator has taken it."
    if outage := search.outage or signs.outage:
        return outage
    if not signs.has_worker:
        return "Its worker is starting." if search.embedded else "No worker is running."
    if not signs.has_free_worker:
        return "The workers are busy with other searches."
    if signs.error:
        return f"A batch will be tried again: {signs.error}"
    return "A worker is about to begin it." if search.state == "queued" else None


def _database_is_full(connection: sa.Connection) -> bool:
    """SQLite cannot record this itself."""
    if connection.dialect.name != "sqlite":
        return False
    return shutil.disk_usage(Path(connection.engine.url.database or "")).free < _FULL_BELOW
