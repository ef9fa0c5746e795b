"""The one way in: a name, a file, a folder or an object, to a graph and a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from laddernas.errors import InputError
from laddernas.graphs import arrays, named, pyg
from laddernas.graphs.edges import facts
from laddernas.graphs.graph import Graph
from laddernas.graphs.options import LoadOptions
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import Report


def load(
    source: Any,
    edges: Sequence[tuple[str | None, Any]] = (),
    options: LoadOptions | None = None,
    *,
    downloads: Path | None = None,
    like: dict[str, Any] | None = None,
) -> tuple[Graph, Report]:
    reading = Reading(options or LoadOptions(), like)
    if isinstance(source, str) and source in named.NAMES:
        found = named.read(source, downloads, reading)
    elif not isinstance(source, str | Path):
        found = pyg.arrays_of(source)
    elif Path(source).is_dir():
        file = next(Path(source).rglob("ind.*.x"))
        found = named.planetoid(file.name.split(".")[1], file.parent)
    elif Path(source).exists():
        found = arrays.read_npz(Path(source))
    else:
        raise InputError(f"There is no file or data set {source}.")
    graph = arrays.from_arrays(found, reading)
    return graph, Report(
        facts=facts(graph),
        classes=list(graph.classes),
        positive=None if graph.positive is None else graph.classes[graph.positive],
        split=reading.split,
        columns=reading.columns,
        notes=reading.notes,
        warnings=reading.warnings,
    )
