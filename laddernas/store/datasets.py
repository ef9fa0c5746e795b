"""Stored graphs. A data set's id is a hash of its graph, so the same upload twice is one."""

from __future__ import annotations

import secrets
from typing import TYPE_CHECKING

import sqlalchemy as sa

from laddernas.documents import Dataset
from laddernas.graphs.report import Report
from laddernas.refusals import ConflictError, NotFoundError
from laddernas.store.database import NOW
from laddernas.store.store import Store
from laddernas.store.tables import datasets, searches

if TYPE_CHECKING:
    from laddernas.graphs.graph import Graph

LONGEST_NAME = 255


def add(store: Store, name: str, graph: Graph, report: Report) -> Dataset:
    from laddernas.graphs import storage

    name = "".join(c if c.isprintable() else " " for c in name[:LONGEST_NAME])
    with store.files.scratch() as scratch:
        written = scratch / "graph"
        written.mkdir()
        storage.write(graph, written)
        dataset_id = storage.digest(written)[:16]
        # A folder of its own, which no row names until it is whole.
        folder = f"datasets/{dataset_id}-{secrets.token_hex(4)}"
        latest = {"name": name, "report": report.model_dump(mode="json"), "created_at": NOW}
        try:
            store.files.move_in(written, folder)
            with store.write() as connection:
                connection.execute(datasets.insert().values(id=dataset_id, folder=folder, **latest))
        except sa.exc.IntegrityError:
            with store.write() as connection:
                connection.execute(datasets.update().filter_by(id=dataset_id).values(**latest))
        finally:
            # Ask, since an insert can go through and its answer be lost.
            with store.read() as connection:
                kept = connection.scalar(sa.select(datasets.c.id).filter_by(folder=folder))
            if not kept:
                store.files.remove(folder)
    return get(store, dataset_id)


def get(store: Store, key: str) -> Dataset:
    """The data set with this id, else the latest of this name."""
    return _document(_row(store, key))


def listing(store: Store) -> list[Dataset]:
    with store.read() as connection:
        rows = connection.execute(datasets.select().order_by(datasets.c.created_at.desc()))
        return [_document(row) for row in rows]


def graph(store: Store, key: str, *, test_labels: bool) -> Graph:
    from laddernas.graphs import storage

    with store.files.on_disk(_row(store, key).folder) as folder:
        return storage.read(folder, test_labels=test_labels)


def search_ids(store: Store, dataset_id: str) -> list[str]:
    with store.read() as connection:
        return list(connection.scalars(sa.select(searches.c.id).filter_by(dataset_id=dataset_id)))


def delete(store: Store, key: str) -> None:
    row = _row(store, key)
    try:
        with store.write() as connection:
            connection.execute(datasets.delete().filter_by(id=row.id))
    except sa.exc.IntegrityError:
        users = ", ".join(search_ids(store, row.id))
        raise ConflictError(
            f"Data set {row.id} has searches ({users}). Delete them first, or along with it."
        ) from None
    store.files.remove(row.folder)


def _row(store: Store, key: str) -> sa.Row:
    query = (
        datasets.select()
        .where((datasets.c.id == key) | (datasets.c.name == key))
        .order_by(datasets.c.id != key, datasets.c.created_at.desc())
    )
    with store.read() as connection:
        row = connection.execute(query).first() if key.isprintable() else None
    if row is None:
        raise NotFoundError(f"There is no data set {key!r}.")
    return row


def _document(row: sa.Row) -> Dataset:
    return Dataset(
        id=row.id,
        name=row.name,
        created_at=row.created_at,
        report=row.report,
        **row.report["facts"],
    )
