"""The training processes, and when each was last heard of."""

from __future__ import annotations

import sqlalchemy as sa

from laddernas.documents import Worker
from laddernas.store.database import NOW
from laddernas.store.store import Store
from laddernas.store.tables import workers


def listing(store: Store) -> list[Worker]:
    alive = workers.c.last_heartbeat > NOW - store.settings.lease_seconds
    query = sa.select(workers, alive.label("alive")).order_by(workers.c.name)
    with store.read() as connection:
        return [Worker(**row) for row in connection.execute(query).mappings()]
