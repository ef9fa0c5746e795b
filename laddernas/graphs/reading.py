"""The state of one load: what the user asked for, and what to tell them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from laddernas.errors import InputError
from laddernas.graphs.options import LoadOptions
from laddernas.graphs.report import ColumnReport


@dataclass
class Reading:
    options: LoadOptions = field(default_factory=LoadOptions)
    like: dict[str, Any] | None = None  # a trained graph's schema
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


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Around a library's reader, which may raise anything on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what}: {str(error)[:300] or type(error).__name__}") from error
