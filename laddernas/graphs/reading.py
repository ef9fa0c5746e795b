"""The state of one load: what the user asked for, and what to tell them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from laddernas.errors import InputError
from laddernas.graphs.options import LoadOptions
from laddernas.graphs.report import ColumnReport, listed


@dataclass
class Reading:
    options: LoadOptions = field(default_factory=LoadOptions)
    like: dict[str, Any] | None = None  # a trained graph's schema
    uploaded: bool = False
    split: str = "as given"
    columns: list[ColumnReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def column(self, name: str, read_as: str, detail: str = "") -> None:
        self.columns.append(ColumnReport(name=name, read_as=read_as, detail=detail))

    def count(self, number: int, what: str) -> None:
        """Note how often something was met, if at all."""
        if number:
            self.counts[what] += number

    def warn_if_alike(self, names: Iterable[str], what: str) -> None:
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(plain(name), []).append(ascii(name))
        if alike := [" and ".join(group) for group in groups.values() if len(group) > 1]:
            self.warnings.append(f"These look alike, but are different {what}: {listed(alike)}.")


def plain(name: str) -> str:
    """Without the differences that a slip in typing makes."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Around a library's reader, which may raise anything on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what}: {str(error)[:300] or type(error).__name__}") from error
