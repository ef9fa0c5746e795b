"""A node table and its edge tables to a graph."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from laddernas.errors import InputError
from laddernas.graphs import arrays, labels, limits
from laddernas.graphs.graph import TEST, TRAIN, UNLABELLED, UNUSED, Graph, Relation
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import listed
from laddernas.graphs.tables import features, giveaway, links, names, roles, splits, table, values
from laddernas.graphs.tables.ends import Nodes
from laddernas.graphs.tables.table import Table

Source = Any  # a plain file's path, a frame, or a Table


def from_tables(
    source: Source, edges: Sequence[tuple[str | None, Source]], reading: Reading
) -> Graph:
    if not edges:
        raise InputError("A node table needs its edges: give --edges FILE.")
    if reading.like is not None and "encoders" not in reading.like and reading.like["features"]:
        raise InputError(
            "This model was trained on arrays, so it needs an .npz file or a PyG Data."
        )
    edge_tables = _named([(name, read_edge_table(edge, reading)) for name, edge in edges], reading)
    nodes = read_node_table(source, list(edge_tables.values()), reading)
    options, like = reading.options, reading.like or {}

    excluded = {found for name in options.exclude if (found := nodes.named(name))}
    date = options.split_date and nodes.column(options.split_date, "--split-date")
    date = date or nodes.named(like.get("split_date") or "")
    if options.graph_column:
        graph_column = nodes.column(options.graph_column, "--graph-column")
    else:
        usual = nodes.usual(names.GRAPH | {names.key(like.get("graph_column") or "graphid")})
        graph_column = next((name for name in usual if name not in excluded), "")
    taken = {*excluded, date or "", graph_column, nodes.named(options.label or "") or ""}
    id_column = roles.id_column(nodes, list(edge_tables.values()), taken, reading)
    if id_column is None:
        ids = pa.array(np.arange(len(nodes))).cast(pa.string())
    else:
        nodes = roles.one_row_each(nodes, id_column, reading)
        ids = values.text(nodes.columns[id_column], id_column).combine_chunks()
    known = Nodes(ids, names.subjects(id_column or "") | names.subjects(Path(nodes.name).stem))
    edge_tables = {name: links.with_header(edges, known) for name, edges in edge_tables.items()}
    _check_options(nodes, edge_tables, reading)

    split_columns = [
        n for n in splits.split_columns(nodes, reading) if n not in {*taken, id_column}
    ]
    split = np.full(len(nodes), UNUSED, np.int8)
    if not date and not like:
        split = splits.given(nodes, split_columns, reading)
    free = [name for name in nodes.columns if name not in {*taken, id_column, *split_columns}]
    label = roles.label_column(nodes, free, split != TEST, reading)
    if label is not None and label == id_column:
        raise InputError(f"The column {label!r} cannot be both the id and the label.")
    y, classes = (
        roles.labels(nodes, label, split != TEST, reading)
        if label
        else (np.full(len(nodes), UNLABELLED), ())
    )
    dated = period = None
    if date and not like:
        calendar, period, split = splits.by_date(nodes, date, y != UNLABELLED, reading)
        dated = calendar, period
    elif date and like.get("calendar"):
        calendar = splits.Calendar(**like["calendar"])
        period = calendar.periods(nodes, date)
        dated = calendar, period
    used = dict.fromkeys(split_columns, "split") | {date: "split", graph_column: "graph id"}
    for name in nodes.columns:
        if role := (used | {id_column: "id", label: "label"}).get(name):
            reading.column(name, role)
        elif name in excluded:
            reading.column(name, "left out", "excluded")

    free = [name for name in free if name != label]
    if like:
        encoders = like.get("encoders", [])
        needed = {nodes.named(encoder["name"]): encoder["kind"] for encoder in encoders}
        for name in free:
            reading.column(
                name, needed.get(name, "left out"), "" if name in needed else "not in the model"
            )
    else:
        encoders = features.fitted(
            nodes, free, ids, None if period is None else period == TRAIN, reading
        )
    try:
        relations, edge_roles = _relations(edge_tables, known, dated, reading)
    except links.UnknownIdsError as error:
        raise _wrong_id(str(error), nodes, id_column, edge_tables) from None
    graph_id = _graph_ids(nodes, graph_column) if graph_column else None
    arrays.check_graphs(relations, graph_id)
    x = features.encoded(nodes, encoders, reading)
    schema = {
        "id": id_column,
        "label": label,
        "graph_column": graph_column,
        "split_date": date,
        "calendar": dated and asdict(dated[0]),
        "unlabelled": options.unlabelled,
        "date_format": options.date_format,
        "encoders": encoders,
        "edge_tables": edge_roles,
    }
    draft = Graph(x, y, split, relations, classes, ids, None, period, graph_id, schema)
    graph = labels.settled(draft, reading)
    if not like:
        reading.warnings += [
            f"The column {name!r} gives the training labels away. If it is not known before the "
            f"label is, leave it out: --exclude {name}"
            for name in giveaway.suspects(graph, nodes, encoders)
        ]
    return graph


def read_edge_table(source: Source, reading: Reading) -> Table:
    """A first row stays data, until the nodes are known, unless it has the usual names."""
    if not isinstance(source, Path):
        return (
            source
            if isinstance(source, Table)
            else table.from_frame(source, "the edge table", reading)
        )
    options = reading.options
    given = (options.edge_source, options.edge_target, options.edge_weight, options.edge_type)
    expected = {names.key(name) for name in given if name}
    usual = names.USUAL | expected

    def is_header(first: list[str], verdict: bool | None) -> bool:
        return len(usual & set(map(names.key, first))) > 1 or bool(verdict and not first[0])

    return table.read(source, reading, expected, is_header)


def read_node_table(source: Source, edges: list[Table], reading: Reading) -> Table:
    options, like = reading.options, reading.like or {}
    given = [
        options.id,
        options.label,
        options.split_column,
        options.split_date,
        options.graph_column,
    ]
    given += [*options.categories, *options.text, like.get("id"), like.get("label")]
    given += [encoder["name"] for encoder in like.get("encoders", ()) if "words" in encoder]

    def is_header(first: list[str], verdict: bool | None) -> bool:
        if options.header is not None or verdict is not None:
            return bool(verdict if options.header is None else options.header)
        return not any(links.mentions(edge, first[0]) for edge in edges)

    if isinstance(source, Path):
        expected = {names.key(name) for name in given if name and not name.isdecimal()}
        nodes = table.read(source, reading, expected, is_header)
    else:
        nodes = (
            source
            if isinstance(source, Table)
            else table.from_frame(source, "the node table", reading)
        )
    if not len(nodes):
        raise InputError(f"{nodes.name} has no rows.")
    limits.check(len(nodes), limits.NODES, "nodes")
    return nodes


def _named(edges: list[tuple[str | None, Table]], reading: Reading) -> dict[str, Table]:
    """A table without a name takes its file's, or the one that the model has for it."""
    like = reading.like or {}
    trained = list(like.get("edge_tables") or [r["name"] for r in like.get("relations", ())])
    if len(edges) == len(trained) == 1:
        return {trained[0]: edges[0][1]}
    named: dict[str, Table] = {}
    for at, (name, edge) in enumerate(edges):
        stem = edge.name.split(".")[0] if "." in edge.name else f"{arrays.PLAIN}{at + 1}"
        name = name or (stem if len(edges) > 1 else arrays.PLAIN)
        if name in named:
            raise InputError(f"Two edge tables are named {name!r}. Name each: --edges NAME=FILE.")
        named[name] = edge
    if trained and set(named) != set(trained):
        raise InputError(
            f"The model needs the edge tables {listed(trained)}, and got {listed(list(named))}. "
            "Give each as --edges NAME=FILE."
        )
    return dict(sorted(named.items()))


def _check_options(nodes: Table, edges: dict[str, Table], reading: Reading) -> None:
    """A misspelt name must not pass: the column that it meant to exclude would be used."""
    options, tables = reading.options, list(edges.values())
    for name in options.exclude:
        if not any(each.named(name) for each in tables):
            nodes.column(name, "--exclude")
    asked = {"weight": options.edge_weight, "type": options.edge_type, "date": options.edge_date}
    for role, column in asked.items():
        if column and not any(each.named(column) for each in tables):
            tables[0].column(column, f"--edge-{role}")
    for name in (*options.meta_path, *options.node_edges):
        if name not in edges and all(name != each.name for each in tables):
            raise InputError(f"No edge table is named {name!r}. The names: {listed(list(edges))}.")
    if options.split_date and options.split_column:
        raise InputError("Give either --split-date or --split-column.")
    if not options.split_date and (
        options.validation_from or options.test_from or options.edge_date
    ):
        raise InputError("--validation-from, --test-from and --edge-date need --split-date.")


def _relations(
    tables: dict[str, Table],
    nodes: Nodes,
    dated: tuple[splits.Calendar, np.ndarray] | None,
    reading: Reading,
) -> tuple[tuple[Relation, ...], dict[str, links.Roles]]:
    relations, edge_roles = [], {}
    for name, edges in tables.items():
        if not len(edges) and reading.like is None:
            raise InputError(f"{edges.name} has no rows.")
        found, edge_roles[name] = links.relations(name, edges, nodes, dated, reading)
        relations += found
    limits.check(len(relations), limits.RELATIONS, "relations")
    if len({relation.name for relation in relations}) < max(len(relations), 1):
        raise InputError("Each relation needs edges and a name of its own: give --edges NAME=FILE.")
    return tuple(relations), edge_roles


def _wrong_id(
    problem: str, nodes: Table, chosen: str | None, edges: dict[str, Table]
) -> InputError:
    fits = roles.id_fits(nodes, [edge for edge in edges.values() if edge.columns], {chosen or ""})
    better = [name for name, fit in fits.items() if fit > 0.5]
    advice = (
        f"The edges fit {listed(better)}: give --id {better[0]}."
        if better
        else "Name the right one with --id, give every node a row (its label may be blank), or "
        f"give --meta-path {next(iter(edges))} if the table links nodes to other things."
    )
    return InputError(
        f"{problem}, so {chosen!r} of {nodes.name} seems the wrong id column. {advice}"
    )


def _graph_ids(nodes: Table, name: str) -> np.ndarray:
    cells = values.text(nodes.columns[name], name)
    if cells.null_count:
        raise InputError(f"Every node needs its {name!r}. To ignore the column: --exclude {name}")
    return values.places(cells, cells.unique().sort()).astype(np.int64)
