"""The kinds of `InputError` that the service tells apart, and pydantic's errors as one of them."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from laddernas.errors import InputError


class NotFoundError(InputError):
    """No data set, search or finalist goes by that name."""


class ConflictError(InputError):
    """The request does not suit the present state of a search or data set."""


class UnavailableError(ConnectionError):
    """The server cannot be reached, or failed."""


HTTP_STATUS: dict[type[InputError], int] = {NotFoundError: 404, ConflictError: 409, InputError: 422}


def describe(errors: Iterable[Mapping[str, Any]], spell: Callable[[str], str] = str) -> str:
    """Pydantic's errors in one line, with each field named as the user would write it."""
    causes = []
    for error in errors:
        place = ".".join(map(str, error["loc"]))
        cause = "no such option" if error["type"] == "extra_forbidden" else error["msg"]
        causes.append(f"{spell(place)}: {cause}" if place else cause)
    return "; ".join(causes)


def checked[Record: BaseModel](
    kind: type[Record], values: Mapping[str, Any], spell: Callable[[str], str] = str
) -> Record:
    try:
        record = kind.model_validate(values)
    except ValidationError as error:
        raise InputError(describe(error.errors(), spell)) from None
    refuse_booleans(record, values, spell)
    return record


def refuse_booleans(
    record: BaseModel, given: Mapping[str, Any], spell: Callable[[str], str] = str
) -> None:
    """Pydantic takes true for 1, unless it is so strict that it takes no number from text."""
    for name, value in given.items():
        if _has_boolean(value) and not _has_boolean(getattr(record, name)):
            raise InputError(f"{spell(name)}: Input should be a number, not true or false")


def _has_boolean(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, bool) for item in items)


def explain(error: Exception, log: logging.Logger) -> str:
    """Why work failed, for the user. What is not their mistake is logged with its traceback."""
    if isinstance(error, InputError):
        return str(error)
    log.error("Unexpected failure", exc_info=error)
    return f"{type(error).__name__}: {error}"
