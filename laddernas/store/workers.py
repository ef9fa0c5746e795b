"""The training processes, and when each was last heard of."""

import socket

import sqlalchemy as sa

from laddernas.documents import Worker
from laddernas.memory import memory_limit
from laddernas.store.database import NOW
from laddernas.store.store import Store
from laddernas.store.tables import batches, workers

REMEMBERED_SECONDS = 3600  # how long a dead worker stays on the list
ALIVE = workers.c.lease_until > NOW
_SEARCH = (
    sa.select(batches.c.search_id)
    .where(batches.c.worker == workers.c.name, batches.c.state == "running")
    .limit(1)
    .scalar_subquery()
)
_LISTING = (
    sa.select(workers, ALIVE.label("alive"), _SEARCH.label("search_id"))
    .where(workers.c.last_heartbeat > NOW - REMEMBERED_SECONDS)
    .order_by(workers.c.name)
)


def beat(store: Store, name: str, device: str, holder: str | None = None) -> None:
    """Say that a worker is alive. With `holder`, it serves that embedded coordinator alone."""
    heard = {"last_heartbeat": NOW, "lease_until": NOW + store.settings.lease_seconds}
    with store.write() as connection:
        if connection.execute(workers.update().filter_by(name=name).values(heard)).rowcount:
            return
        long_dead = workers.c.last_heartbeat < NOW - REMEMBERED_SECONDS
        connection.execute(workers.delete().where(long_dead))
        here = {"host": socket.gethostname(), "device": device, "memory_bytes": memory_limit()}
        connection.execute(
            workers.insert().values(name=name, holder=holder, started_at=NOW, **here, **heard)
        )


def leave(store: Store, name: str) -> None:
    with store.write() as connection:
        connection.execute(workers.delete().filter_by(name=name))


def listing(store: Store) -> list[Worker]:
    with store.read() as connection:
        return [Worker(**row) for row in connection.execute(_LISTING).mappings()]
