"""Command-line options from the fields of `SearchOptions` and `LoadOptions`."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import click

from laddernas.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo

    from laddernas.client import Client


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
edges = click.option(
    "--edges", multiple=True, metavar="[NAME=]FILE", help="An edge table. Repeat it for relations."
)


def client() -> Client:
    """A client that closes when the command ends."""
    from laddernas.client import Client

    return click.get_current_context().with_resource(Client())


def fields_of[Command: Callable[..., Any]](
    model: type[BaseModel], only: Collection[str] | None = None
) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name, field in reversed(model.model_fields.items()):
            if only is None or name in only:
                command = _option(name, field)(command)
        return command

    return decorate


def given(model: type[BaseModel], values: dict[str, Any]) -> dict[str, Any]:
    """The options of this model that the user gave, checked."""
    from laddernas.refusals import checked

    chosen = {k: v for k, v in values.items() if k in model.model_fields and v not in (None, ())}
    return checked(model, chosen, spell=_flag).model_dump(exclude_unset=True)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option[Command: Callable[..., Any]](
    name: str, field: FieldInfo
) -> Callable[[Command], Command]:
    """Values stay text here: the model converts and checks them, as it does for the API."""
    flag, kind = _flag(name), field.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    how: dict[str, Any]
    if kind is bool:
        flag, how = f"{flag}/--no-{flag[2:]}", {"default": None}
    elif get_origin(kind) is Literal:
        how = {"type": click.Choice(get_args(kind))}
    elif get_origin(kind) is dict:
        how = {"multiple": True, "metavar": "KEY=VALUE", "callback": _assignments}
    elif kind == list[str]:
        how = {"multiple": True, "metavar": "NAME"}
    elif get_origin(kind) is list:
        how = {"metavar": "N,N,...", "callback": lambda _, __, text: text and text.split(",")}
    else:
        how = {"metavar": "TEXT" if kind is str else "N"}
    default = "" if field.default in (None, [], {}) else f" Default: {field.default}."
    repeat = " Repeatable." if how.get("multiple") else ""
    return click.option(flag, name, help=f"{field.description}{default}{repeat}", **how)


def _assignments(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict | None:
    values = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option.opts[0]} takes KEY=VALUE, not {text!r}.")
        try:
            parsed = json.loads(value)
        except ValueError:
            parsed = value.strip()
        values[key.strip().replace("-", "_")] = parsed
    return values or None
