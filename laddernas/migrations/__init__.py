"""Alembic migrations. A file in `versions` is named for its revision: four digits, in order."""
