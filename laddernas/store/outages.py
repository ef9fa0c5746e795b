"""Faults that are no search's own. Work waits for their end, and nothing counts as failed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc

from laddernas.refusals import UnavailableError

log = logging.getLogger(__name__)

# Postgres ends a transaction that was left idle with an InternalError.
OUTAGES = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    exc.TimeoutError,
    UnavailableError,
)


def describe(error: Exception) -> str:
    if isinstance(error, UnavailableError):
        return str(error)
    first_line = str(getattr(error, "orig", error)).partition("\n")[0]
    return f"The database failed: {first_line}"


@contextmanager
def of_files() -> Iterator[None]:
    """Around calls to the file store, whose back ends share no kind of error."""
    try:
        yield
    except OUTAGES:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise UnavailableError(f"The file store failed: {cause}") from error


class Outage:
    """A block that an outage cuts short and no more. Use it again, and repeats are not logged."""

    reason: str | None = None  # None: the last block went through

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        before, self.reason = self.reason, describe(error) if isinstance(error, OUTAGES) else None
        if self.reason and self.reason != before:
            log.warning("%s", self.reason)
        return self.reason is not None
