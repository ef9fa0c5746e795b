"""Neural architecture search for node classification with LadderGNN."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from laddernas.errors import InputError

if TYPE_CHECKING:
    from laddernas.client import Client
    from laddernas.exported import ExportedModel

__all__ = ["Client", "InputError", "load_model"]


def load_model(file: str | Path | BinaryIO) -> ExportedModel:
    """Open an exported model. It needs no server and no stored search."""
    from laddernas.exported import ExportedModel

    return ExportedModel.load(file)


if not TYPE_CHECKING:  # a checker that saw this would pass any misspelt name

    def __getattr__(name: str) -> Any:
        if name != "Client":
            raise AttributeError(f"module 'laddernas' has no attribute {name!r}")
        from laddernas.client import Client

        return Client
