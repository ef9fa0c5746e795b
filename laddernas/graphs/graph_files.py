"""GraphML, GML and GEXF, read by NetworkX and turned into a node table and an edge table."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from laddernas.graphs import limits
from laddernas.graphs.reading import Reading, refusing
from laddernas.graphs.tables import names, table
from laddernas.graphs.tables.table import Table

SUFFIXES = (".graphml", ".gml", ".gexf")
DRAWING = {"graphics", "labelgraphics", "viz", "spells", "slices"}


def read(path: Path, reading: Reading) -> tuple[Table, Table]:
    graph = _parsed(path, reading.options.encoding)
    rows = [data for _, data in graph.nodes(data=True)]
    columns = _columns(path, rows, graph.graph.get("node_default"))
    own = "id" if "id" not in map(names.key, columns) else "node id"
    nodes = _table({own: [str(node) for node in graph], **columns}, path.name, reading)
    options, like = reading.options, reading.like or {}
    chosen = (
        nodes.column(options.id, "--id")
        if options.id
        else nodes.named(like.get("id") or own) or own
    )
    settled: dict[str, Any] = {"id": chosen}
    if not options.label and not like and path.suffix.lower() == ".gml" and "value" in columns:
        settled["label"] = "value"  # where GML collections keep the class
    reading.options = options.model_copy(update=settled)

    id_of = dict(zip(graph, nodes.columns[chosen].to_pylist(), strict=True))
    listed = list(graph.edges(data=True))
    ends = {
        "source": [id_of[source] for source, _, _ in listed],
        "target": [id_of[target] for _, target, _ in listed],
        "direction": ["directed" if graph.is_directed() else "undirected"] * len(listed),
    }
    columns = _columns(path, [data for _, _, data in listed], graph.graph.get("edge_default"))
    columns = {
        name: cells for name, cells in columns.items() if names.key(name) not in {*ends, "id"}
    }
    return nodes, _table(ends | columns, f"the edges of {path.name}", reading)


def _parsed(path: Path, encoding: str) -> Any:
    import networkx as nx

    kind = path.suffix.lower()
    with refusing(f"{path.name} is not readable {kind[1:].upper()}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if kind == ".gexf":
            return nx.read_gexf(path)
        if kind == ".graphml":
            return nx.read_graphml(path, force_multigraph=True)
        text = path.read_text(encoding).removeprefix("\ufeff")
        # NetworkX refuses a repeated edge unless the file declares that it may have some.
        # It also refuses graph-tool's own attributes, such as the layout in _pos.
        text = re.sub(r'(?m)^[ \t]*(multigraph 0|_\w+ ("[^"]*"|\S+))[ \t]*$', "", text)
        text = re.sub(r"(?m)(^|\s)graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
        return nx.parse_gml(text, label="id")


def _columns(
    path: Path, rows: Sequence[dict[str, Any]], defaults: dict[str, Any] | None
) -> dict[str, list[Any]]:
    defaults = defaults or {}
    keys = sorted({key for row in (*rows, defaults) for key in row if key.lower() not in DRAWING})
    repeated = sum(len(str(value)) for value in defaults.values()) // 8
    limits.check_cells(path, len(rows) * (len(keys) + repeated))
    return {key: [_cell(row.get(key, defaults.get(key))) for row in rows] for key in keys}


def _cell(value: Any) -> str | None:
    return None if value is None or isinstance(value, dict) else str(value)


def _table(columns: dict[str, list[Any]], name: str, reading: Reading) -> Table:
    arrow = pa.table({key: pa.array(cells, pa.string()) for key, cells in columns.items()})
    found = table.from_frame(arrow, name, reading)
    return replace(found, spelling=replace(found.spelling, seen="."))
