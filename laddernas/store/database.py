"""Connections, the clock and migrations: all that differs between Postgres and SQLite."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from laddernas import migrations
from laddernas.errors import InputError
from laddernas.settings import Settings

_MIGRATIONS = Path(migrations.__file__).parent
_MIGRATION_LOCK = 0x1ADDE2
_POSTGRES_OPTIONS = {
    "application_name": "laddernas",
    # A host that vanished sends no reset.
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
_END_FROZEN = sa.text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = 'laddernas' AND datname = current_database() AND usename = current_user
      AND backend_xid IS NOT NULL AND wait_event_type = 'Client'
      AND query_start < clock_timestamp() - make_interval(secs => :seconds)
""")


class _Now(FunctionElement[float]):
    type = sa.Double()
    inherit_cache = True


@compiles(_Now, "postgresql")
def _postgres_now(*_: object, **__: object) -> str:
    return "date_part('epoch', clock_timestamp())"


@compiles(_Now, "sqlite")
def _sqlite_now(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


NOW = _Now()  # the database's clock, so that hosts need not agree on the time


class Database:
    def __init__(self, settings: Settings) -> None:
        self._home = settings.home
        try:
            url = sa.make_url(settings.database_url or "sqlite://")
        except sa.exc.ArgumentError, ValueError:
            raise InputError("LADDERNAS_DATABASE_URL is not a URL.") from None
        self._sqlite = url.get_backend_name() == "sqlite"
        if self._sqlite:
            url = url.set(database=url.database or str(settings.home / "laddernas.db"))
            self.engine = sa.create_engine(url, max_overflow=-1, connect_args={"timeout": 60})
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        elif url.get_backend_name() in ("postgresql", "postgres"):
            self.engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                connect_args=_POSTGRES_OPTIONS,
            )
            sa.event.listen(self.engine, "connect", _configure_postgres)
        else:
            raise InputError("LADDERNAS_DATABASE_URL must start with postgresql:// or sqlite://.")

    def read(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. One that changes a search and its batches locks the search first."""
        with self.engine.begin() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def end_frozen_transactions(self, seconds: float) -> None:
        """Free the locks of our own processes that have been silent in a transaction for so long.

        No timeout of Postgres ends a session that stalls within a COPY.
        """
        if not self._sqlite:
            with self.read() as connection:
                connection.execute(_END_FROZEN, {"seconds": seconds})

    def is_current(self) -> bool:
        known = sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return False
            revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if revision not in known:
            raise InputError("The database belongs to a newer laddernas, or to another program.")
        return revision == known[-1]

    def migrate(self) -> None:
        """Bring the schema up to date. Any number of processes may do so at once."""
        if self.is_current():
            return
        from alembic import command
        from alembic.config import Config
        from filelock import FileLock

        if self._sqlite:
            # The switch does not wait for other connections that are making it too.
            with FileLock(self._home / "migrate.lock"), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.write() as connection:
            if not self._sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "laddernas:migrations")
            command.upgrade(config, "head")


def insert_many(connection: sa.Connection, table: sa.Table, rows: Sequence[tuple]) -> None:
    """Insert by the driver's fastest way. A row has every column, in order, and JSON as text."""
    target = f"{table.name} ({', '.join(table.columns.keys())})"
    if connection.dialect.name == "sqlite":
        marks = ", ".join("?" * len(table.columns))
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({marks})", rows)
        return
    driver: Any = connection.connection.driver_connection
    error_kind = connection.dialect.loaded_dbapi.Error
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    except error_kind as error:  # raise what any other statement would
        connection.invalidate()
        raise sa.exc.DBAPIError.instance("COPY", None, error, error_kind) from error


def _configure_sqlite(connection: Any, _: object) -> None:
    # `write` begins transactions. The driver would do so too late.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA synchronous=NORMAL")


def _configure_postgres(connection: Any, _: object) -> None:
    # A frozen process must not keep its row locks.
    connection.execute("SET idle_in_transaction_session_timeout = '20s'")
    connection.commit()
