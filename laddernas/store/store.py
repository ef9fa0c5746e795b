"""The database and the stored files of one installation."""

from functools import cached_property

from laddernas.errors import InputError
from laddernas.settings import Settings
from laddernas.store.database import Database
from laddernas.store.files import Files


class Store(Database):
    def __init__(self, settings: Settings) -> None:
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"LADDERNAS_HOME cannot be used as a folder: {error}") from None
        super().__init__(settings)
        self.settings = settings

    @classmethod
    def open(cls, settings: Settings) -> Store:
        """A store with a current schema. A deployment's is migrated only on request."""
        store = cls(settings)
        if not (settings.broker_url and settings.database_url):
            store.migrate()
        elif not store.is_current():
            raise InputError("The database's schema is not up to date. Run `laddernas migrate`.")
        return store

    @cached_property
    def files(self) -> Files:
        return Files(self.settings)
