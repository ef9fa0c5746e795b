"""The columns and first rows of a graph's tables, for a user who has yet to choose among them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from laddernas.graphs import folders, graph_files
from laddernas.graphs.load import Edges, loading, unpacked_edges
from laddernas.graphs.options import LoadOptions
from laddernas.graphs.reading import Reading
from laddernas.graphs.tables import assembly, links, values
from laddernas.graphs.tables.ends import Nodes
from laddernas.graphs.tables.table import Table

ROWS = 4
CHARACTERS = 60  # of a cell


class TablePreview(BaseModel):
    name: str
    columns: list[str]
    rows: list[list[str | None]]


def preview(path: Path, edges: Edges, options: LoadOptions) -> list[TablePreview]:
    """The node table, then the edge tables. A graph that is stored as arrays has none."""
    reading = Reading(options)
    with loading() as unpacker:
        if path.suffix.lower() == ".zip":
            path, beside = folders.choose(path.name, folders.files(unpacker.zip(path)), bool(edges))
            edges = [*edges, *((None, file) for file in beside)]
        path = unpacker.file(path)
        if path.suffix.lower() == ".npz":
            return []
        if path.suffix.lower() in graph_files.SUFFIXES:
            return [_first_rows(table) for table in graph_files.read(path, reading)]
        tables = [
            assembly.read_edge_table(file, reading) for _, file in unpacked_edges(edges, unpacker)
        ]
        nodes = assembly.read_node_table(path, tables, reading)
    # The id column is not settled yet. Most often it is the first.
    name, ids = next(iter(nodes.columns.items()))
    known = Nodes(pc.unique(values.text(ids, name)), set())
    return [_first_rows(nodes), *(_first_rows(links.with_header(t, known)) for t in tables)]


def _first_rows(table: Table) -> TablePreview:
    rows = pa.table(table.columns).slice(0, ROWS).to_pylist()
    cells = [[None if c is None else str(c)[:CHARACTERS] for c in row.values()] for row in rows]
    return TablePreview(name=table.name, columns=list(table.columns), rows=cells)
