"""Where state lives and how it is reached, from LADDERNAS_* environment variables."""

import os
from pathlib import Path

from pydantic import BaseModel, Field

from laddernas.refusals import checked


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    home: Path = Path("~/.laddernas")
    database_url: str | None = Field(None, repr=False)  # default: SQLite in `home`
    files_url: str | None = Field(None, repr=False)  # an fsspec URL; default: a folder in `home`
    broker_url: str | None = Field(None, repr=False)
    server: str | None = None
    token: str | None = Field(None, repr=False, pattern=r"^[!-~]+$")
    lease_seconds: float = Field(10, ge=2)  # silence after which another process takes over
    max_upload_bytes: int = Field(16 << 30, ge=1)
    cache_bytes: int = Field(20 << 30, ge=0)  # of graphs copied from a remote file store

    @classmethod
    def read(cls, **given: object) -> Settings:
        """The environment's settings, but for those given. An empty variable counts as unset."""
        values: dict[str, object] = {
            name: value
            for name in cls.model_fields
            if (value := os.environ.get(f"LADDERNAS_{name.upper()}"))
        }
        values |= {name: value for name, value in given.items() if value is not None}
        settings = checked(cls, values, spell=lambda name: f"LADDERNAS_{name.upper()}")
        return settings.model_copy(update={"home": settings.home.expanduser().absolute()})
