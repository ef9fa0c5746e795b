"""The one way in: a name, a file, a folder or an object, to a graph and a report."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from laddernas.errors import InputError
from laddernas.graphs import arrays, folders, graph_files, named, ogb, pyg
from laddernas.graphs.edges import facts, is_estimated
from laddernas.graphs.graph import Graph
from laddernas.graphs.options import FOR_ARRAYS, LoadOptions
from laddernas.graphs.reading import Reading, refusing
from laddernas.graphs.report import Report, listed
from laddernas.graphs.tables.assembly import from_tables
from laddernas.graphs.unpacking import Unpacker

Edges = Sequence[tuple[str | None, Any]]


def load(
    source: Any,
    edges: Edges = (),
    options: LoadOptions | None = None,
    *,
    downloads: Path | None = None,
    like: dict[str, Any] | None = None,
    uploaded: bool = False,
) -> tuple[Graph, Report]:
    """Read a graph, or raise `InputError`.

    `source` is a name in `named.NAMES`, a file, a folder or its zip, a PyG `Data`, or a node table
    as a DataFrame or an Arrow table. `edges` pairs a relation's name, or None, with a path or a
    table. Named data sets are kept in `downloads`. With `like`, a trained graph's schema, the
    graph gets that one's columns, encoders, classes and relations, and needs no labels. What is
    `uploaded` is never unpickled.
    """
    options = options or LoadOptions()
    kept = {key: (like or {}).get(key) for key in ("unlabelled", "date_format")}
    kept = {key: value for key, value in kept.items() if value and not getattr(options, key)}
    reading = Reading(options.model_copy(update=kept), like, uploaded)
    with loading() as unpacker:
        graph = _graph(source, edges, downloads, unpacker, reading)
        pa.default_memory_pool().release_unused()
        report = _report(graph, reading)
        # A lone surrogate in a name could be neither stored nor shown.
        json.dumps([report.model_dump(), graph.schema], ensure_ascii=False).encode()
    return graph, report


@contextmanager
def loading() -> Iterator[Unpacker]:
    """Gives a place to unpack into, and refuses for the faults that any reader may meet."""
    try:
        with tempfile.TemporaryDirectory(prefix="laddernas-") as scratch:
            yield Unpacker(Path(scratch))
    except MemoryError:
        raise InputError("This graph needs more memory to load than there is.") from None
    except UnicodeError as error:
        raise InputError(f"This graph holds text that is not valid Unicode: {error}") from None


def _graph(
    source: Any, edges: Edges, downloads: Path | None, unpacker: Unpacker, reading: Reading
) -> Graph:
    if isinstance(source, str) and source in named.NAMES:
        return _from_arrays(named.read(source, downloads, unpacker, reading), edges, reading)
    if isinstance(source, str | os.PathLike):
        return _from_path(_existing(source), edges, unpacker, reading)
    if pyg.is_data(source):
        return _from_arrays(pyg.arrays_of(source), edges, reading)
    return from_tables(source, unpacked_edges(edges, unpacker), reading)


def _existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    with refusing(f"{path.name} cannot be opened"):
        if not str(source) or not path.exists():
            raise InputError(
                f"There is no file {source}. Data sets by name: {listed(list(named.NAMES))}."
            )
    return path


def _from_path(path: Path, edges: Edges, unpacker: Unpacker, reading: Reading) -> Graph:
    if path.is_dir() or path.suffix.lower() == ".zip":
        files = folders.files(path if path.is_dir() else unpacker.zip(path))
        stored = [
            f
            for f in files
            if f.name in named.PLANETOID_FILES
            or (f.name.startswith("edge.csv") and ogb.is_raw(f.parent))
        ]
        if len({file.parent for file in stored}) > 1 or len({file.name[:8] for file in stored}) > 1:
            choices = sorted({file.parent.parent.name for file in stored})
            raise InputError(f"{path.name} holds several data sets. Give one: {listed(choices)}.")
        if stored and stored[0].name in named.PLANETOID_FILES:
            name = named.PLANETOID_FILES[stored[0].name]
            if reading.uploaded:
                raise InputError(
                    f"The files ind.{name}.* are pickles, and no upload is unpickled. "
                    f"Ask for {name} by its name, or send it as an .npz file."
                )
            return _from_arrays(named.planetoid(name, stored[0].parent), edges, reading)
        if stored:
            return _from_arrays(ogb.read(stored[0].parent, unpacker, reading), edges, reading)
        path, beside = folders.choose(path.name, files, bool(edges))
        edges = [*edges, *((None, file) for file in beside)]
    path = unpacker.file(path)
    if path.suffix.lower() == ".npz":
        return _from_arrays(arrays.read_npz(path), edges, reading)
    if path.suffix.lower() in graph_files.SUFFIXES:
        nodes, own = graph_files.read(path, reading)
        return from_tables(nodes, [(arrays.PLAIN, own), *unpacked_edges(edges, unpacker)], reading)
    return from_tables(path, unpacked_edges(edges, unpacker), reading)


def unpacked_edges(edges: Edges, unpacker: Unpacker) -> Edges:
    def plain(source: Any) -> Any:
        if not isinstance(source, str | os.PathLike):
            return source
        path = _existing(source)
        if path.suffix.lower() == ".zip" and len(files := folders.files(unpacker.zip(path))) == 1:
            path = files[0]
        return unpacker.file(path)

    return [(name, plain(source)) for name, source in edges]


def _from_arrays(found: arrays.Arrays, edges: Edges, reading: Reading) -> Graph:
    unused = [
        *reading.options.model_dump(exclude_defaults=True, exclude=FOR_ARRAYS),
        *["edges"] * bool(edges),
    ]
    if unused:
        flags = [f"--{name.replace('_', '-')}" for name in unused]
        raise InputError(f"This graph is stored as arrays, and {listed(flags)} is for tables.")
    return arrays.from_arrays(found, reading)


def _report(graph: Graph, reading: Reading) -> Report:
    notes = reading.notes + [f"{what}: {count:,}." for what, count in reading.counts.items()]
    if not graph.x.shape[1]:
        notes.append("The nodes have no features, so structural ones are used.")
    if is_estimated(graph.relations):
        notes.append(
            "The meta-paths' edges are too many to count, and are estimated from a sample."
        )
    return Report(
        facts=facts(graph),
        classes=list(graph.classes),
        positive=None if graph.positive is None else graph.classes[graph.positive],
        split=reading.split,
        columns=reading.columns,
        notes=notes,
        warnings=reading.warnings,
    )
