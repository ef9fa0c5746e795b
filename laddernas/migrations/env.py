"""Runs on the connection that `Database.migrate` has locked."""

from alembic import context

from laddernas.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
