"""Why a search is not moving."""

from __future__ import annotations

import sqlalchemy as sa


def reason(connection: sa.Connection, search: sa.Row) -> str | None:
    """`search`: a row with the columns of `searches`."""
    if search.state != "queued":
        return None
    return "No worker has begun it." if search.holder else "No coordinator has taken it."
