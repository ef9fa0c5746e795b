"""A graph as the user hands it over: a name, files or objects, and how to read them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from laddernas.errors import InputError
from laddernas.graphs.options import LoadOptions
from laddernas.refusals import checked
from laddernas.settings import Settings

if TYPE_CHECKING:
    from laddernas.graphs.graph import Graph
    from laddernas.graphs.report import Report


@dataclass(frozen=True)
class Source:
    data: Any  # a `str` is one of the named data sets, and a `Path` a file or folder
    edges: list[tuple[str | None, Any]]  # a relation's name, and a `Path` or a table
    options: LoadOptions
    uploaded: bool = False

    @classmethod
    def of(cls, data: Any, edges: Any, options: Mapping[str, Any]) -> Source:
        """`edges` is one table or path, a list of them or of (name, table), or a dict by name."""
        if isinstance(edges, Mapping):
            edges = list(edges.items())
        elif not isinstance(edges, list | tuple):
            edges = [edges]
        named = []
        for edge in edges:
            if isinstance(edge, str) and not os.path.lexists(edge):
                edge = split_name(edge)
            name, table = edge if isinstance(edge, tuple) else (None, edge)
            named.append((name, _existing(table)))
        return cls(
            data if is_named(data) else _existing(data), named, checked(LoadOptions, options)
        )

    @property
    def name(self) -> str:
        if isinstance(self.data, Path):
            return self.data.resolve().name
        return self.data if isinstance(self.data, str) else type(self.data).__name__

    def load(self, settings: Settings, like: dict[str, Any] | None = None) -> tuple[Graph, Report]:
        from laddernas.graphs.load import load

        return load(
            self.data,
            self.edges,
            self.options,
            downloads=settings.home / "downloads",
            like=like,
            uploaded=self.uploaded,
        )


def is_named(data: Any) -> bool:
    from laddernas.graphs.named import NAMES

    return isinstance(data, str) and data in NAMES


def split_name(text: str) -> tuple[str | None, str]:
    """Read `[NAME=]FILE`."""
    name, equals, file = text.partition("=")
    return (name or None, file) if equals else (None, text)


def _existing(table: Any) -> Any:
    if not isinstance(table, str | os.PathLike):
        return table
    if not os.path.lexists(table):
        raise InputError(f"There is no file or folder {os.fspath(table)!r}.")
    return Path(table)
