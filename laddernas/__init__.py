"""Neural architecture search for node classification with LadderGNN."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from laddernas.errors import InputError

if TYPE_CHECKING:
    from laddernas.client import Client
    from laddernas.training.model import Model

__all__ = ["Client", "InputError", "load_model"]


def load_model(file: str | Path | BinaryIO) -> Model:
    """Open an exported model. It needs no server and no stored search."""
    from laddernas.training.model import Model

    return Model.load(file)


def __getattr__(name: str) -> Any:
    if name != "Client":
        raise AttributeError(f"module 'laddernas' has no attribute {name!r}")
    from laddernas.client import Client

    return Client
