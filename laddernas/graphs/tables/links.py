"""Edge tables to relations."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddernas.errors import InputError
from laddernas.graphs import limits, merging
from laddernas.graphs.arrays import PLAIN
from laddernas.graphs.graph import TRAIN, Relation
from laddernas.graphs.merging import EdgeRows
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import listed
from laddernas.graphs.tables import ends, layout, names, values
from laddernas.graphs.tables.ends import Nodes
from laddernas.graphs.tables.splits import Calendar
from laddernas.graphs.tables.table import Table

Roles = dict[str, Any]  # JSON: an edge table's columns by role, and the relations that it gave
DIRECTIONS = {"directed", "undirected"}  # what Gephi writes under Type


class UnknownIdsError(InputError):
    """Most edges name no node."""


def fit(tables: list[Table], ids: pa.Array) -> float:
    """The share of the edges' ends that are among `ids`."""
    nodes, shares = Nodes(ids, set()), []
    for table in tables:
        body = (
            table
            if table.header
            else replace(table, columns={n: c[1:] for n, c in table.columns.items()})
        )
        shares += sorted(nodes.known(body, ends.candidates(body)).values())[-2:]
    return sum(shares) / max(len(shares), 1)


def mentions(table: Table, cell: str) -> bool:
    """Whether a row of data has this cell. A first row in doubt counts if any of it recurs."""
    texts = [column for column in table.columns.values() if values.is_text(column) and len(column)]

    def below(cells: list[str], start: int) -> bool:
        return any(
            pc.any(pc.is_in(column[start:], pa.array(cells, column.type))).as_py()
            for column in texts
        )

    first = [column[0].as_py() or "" for column in texts]
    data = table.header or below(first, 1) or any(map(layout.FIGURE.fullmatch, first))
    return below([cell], 0 if data else 1)


def with_header(table: Table, nodes: Nodes) -> Table:
    """A first row that was in doubt is a header only if it is all words, and names no node."""
    if table.header or not len(table):
        return table
    first = [str(column[0].as_py() or "") for column in table.columns.values()]
    data = (nodes.rows(pa.chunked_array([first])) >= 0).any() or any(
        map(layout.FIGURE.fullmatch, first)
    )
    return table if data else table.under_first_row()


def relations(
    name: str,
    table: Table,
    nodes: Nodes,
    dated: tuple[Calendar, np.ndarray] | None,
    reading: Reading,
) -> tuple[list[Relation], Roles]:
    """`dated` has the calendar and the nodes' periods, with a split by date. Empties the table."""
    roles = _roles(name, table, nodes, dated is not None, reading)
    _report_columns(table, roles, reading)
    source, target, things = _ends(table, roles, nodes, reading)
    known = (source >= 0) & (target >= 0)
    period = None
    if dated is not None:
        calendar, node_period = dated
        period = (
            node_period[source]
            if roles["meta_path"]
            else np.maximum(node_period[source], node_period[target])
        )
        if roles["date"]:
            period = np.maximum(period, calendar.periods(table, roles["date"]))
    rows = EdgeRows(source, target, _weights(table, roles["weight"], reading), None, period)
    stated = _stated_direction(table)
    directed = reading.options.directed
    if directed is None and stated is False:
        directed = False
    groups = {name: rows[known]}
    one_way = bool(stated)
    if roles["type"]:
        groups = _by_type(name, table, roles, rows, known, reading)
        one_way = one_way or merging.some_return(rows[known & (source != target)])
    table.columns.clear()  # its text is larger than the edges
    pa.default_memory_pool().release_unused()
    del rows, source, target
    found = []
    for relation, group in groups.items():
        group = merging.usable(group, table.name, reading, loops=roles["meta_path"])
        if roles["meta_path"]:
            found.append(merging.meta_path(relation, group, things))
        else:
            found.append(merging.relation(relation, group, directed, reading, one_way))
    return found, roles | {"relations": list(groups)}


def _report_columns(table: Table, roles: Roles, reading: Reading) -> None:
    read_as = {
        roles[role]: f"edge {role}" for role in ("source", "target", "weight", "type", "date")
    }
    if roles["meta_path"]:
        read_as[roles["target"]] = "a thing that links nodes"
    for name in table.columns:
        if name in read_as or not _directions(table, name):
            role = (
                (read_as[name],)
                if name in read_as
                else ("left out", "not a weight, type or date in use")
            )
            reading.column(f"{name} in {table.name}", *role)


def _ends(
    table: Table, roles: Roles, nodes: Nodes, reading: Reading
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's source and target, or -1, and how many things the targets of a meta-path are."""
    cells = [values.text(table.columns[roles[end]], roles[end]) for end in ("source", "target")]
    if roles["meta_path"]:
        cells[1] = values.whole(cells[1])
        things = cells[1].unique().drop_null().sort()
        source, target = nodes.rows(cells[0]), values.places(cells[1], things)
    else:
        things = []
        with ThreadPoolExecutor(2) as pool:
            source, target = pool.map(nodes.rows, cells)
    if count := int(((source < 0) | (target < 0)).sum()):
        _report_unknown(
            table, count, [cells[0].filter(source < 0), cells[1].filter(target < 0)], reading
        )
    return source, target, len(things)


def _roles(name: str, table: Table, nodes: Nodes, dated: bool, reading: Reading) -> Roles:
    options, trained = reading.options, (reading.like or {}).get("edge_tables", {}).get(name)
    excluded = set(map(table.named, options.exclude))
    asked = {"weight": options.edge_weight, "type": options.edge_type, "date": options.edge_date}
    roles: Roles = {role: column and table.named(column) for role, column in asked.items()}
    free = [column for column in table.columns if column not in {*excluded, *roles.values()}]
    pair = (
        tuple(table.named(trained[end]) for end in ("source", "target"))
        if trained
        else (None, None)
    )
    source, target = pair
    if not (source and target) or options.edge_source or options.edge_target:
        source, target = ends.find(table, nodes, options, free)
    titles = {name, table.name}
    meta_path = trained["meta_path"] if trained else bool(titles & set(options.meta_path))
    if meta_path:
        known = nodes.known(table, [source, target])
        named = [end for end in (source, target) if names.subjects(end) & nodes.subjects]
        swap = (
            not options.edge_source
            and known[target] >= 0.5
            and (known[source] < 0.5 or named == [target])
        )
    else:
        settled = trained or titles & set(options.node_edges)
        things = None if settled else ends.things_end(table, (source, target), name, nodes, reading)
        meta_path, swap = things is not None, things == source
    if swap:
        source, target = target, source
    if meta_path and not trained:
        reading.notes.append(
            f"{table.name} is read as the meta-path {source}-{target}-{source}. "
            f"If its {target!r} holds nodes, give --node-edges {name}."
        )
    rest = [column for column in free if column not in (source, target)]
    for role in ("weight", "type"):
        if trained and not roles[role] and trained[role]:
            roles[role] = table.named(trained[role]) or _usual(table, rest, role)
            if not roles[role]:
                raise InputError(
                    f"{table.name} lacks the edge {role} {trained[role]!r} of the model."
                )
        elif not trained:
            roles[role] = roles[role] or _usual(table, rest, role)
    if dated and not roles["date"]:
        roles["date"] = _date_column(table, [c for c in rest if c not in roles.values()], reading)
    return {"source": source, "target": target, "meta_path": meta_path, **roles}


def _usual(table: Table, rest: list[str], role: str) -> str | None:
    if not table.header:
        if not rest:
            return None
        numbers = values.numbers(table.columns[rest[0]], rest[0], table.spelling)
        if role == "weight":  # but not seconds since 1970
            return (
                rest[0]
                if numbers.share >= values.MOSTLY and np.nanmin(numbers.values) < 1e8
                else None
            )
        few = len(table.columns[rest[0]].unique()) <= limits.RELATIONS
        dates = values.dates(table.columns[rest[0]], rest[0], table.spelling).share
        return rest[0] if few and not numbers.share and not dates else None
    found = [
        name
        for name in rest
        if names.key(name) in (names.WEIGHT if role == "weight" else names.TYPE)
    ]
    found = [
        name
        for name in found
        if table.columns[name].null_count < len(table) and not _directions(table, name)
    ]
    found = [name for name in found if names.key(name) == role] or found
    if len(found) > 1:
        raise InputError(f"{table.name} has {listed(found)}. Name one with --edge-{role}.")
    return found[0] if found else None


def _date_column(table: Table, rest: list[str], reading: Reading) -> str | None:
    found = [name for name in rest if names.words(name) & names.DATE] or [
        name
        for name in rest
        if not pa.types.is_nested(table.columns[name].type)
        and values.dates(table.columns[name], name, table.spelling).share >= values.MOSTLY
    ]
    if len(found) > 1:
        raise InputError(f"{table.name} has {listed(found)}. Name one with --edge-date.")
    if not found:
        reading.notes.append(f"{table.name} has no dates, so an edge is as old as its later node.")
    return found[0] if found else None


def _directions(table: Table, name: str) -> set[str]:
    column = table.columns[name]
    if not values.is_text(column):
        return set()
    seen = {word.lower() for word in column.unique().drop_null().to_pylist()}
    return seen if seen <= DIRECTIONS else set()


def _stated_direction(table: Table) -> bool | None:
    stated = {
        word for name in table.usual({"type", "direction"}) for word in _directions(table, name)
    }
    return "directed" in stated if stated else None


def _report_unknown(
    table: Table, count: int, strays: list[values.Column], reading: Reading
) -> None:
    cells = pa.chunked_array([chunk for ids in strays for chunk in ids.chunks], pa.string())
    unknown = cells.unique().drop_null()
    some = unknown.take(pc.bottom_k_unstable(unknown, 3)).to_pylist()
    which = f"{len(unknown):,} unknown ids, such as {listed(some)}" if some else "a blank id"
    problem = f"{count:,} of the {len(table):,} rows of {table.name} name {which}"
    if some and 2 * (count - cells.null_count) > len(table):
        raise UnknownIdsError(problem)
    if count == len(table):
        raise InputError(f"{problem}.")
    reading.notes.append(f"{problem}. They are left out.")


def _weights(table: Table, name: str | None, reading: Reading) -> np.ndarray | None:
    if name is None:
        return None
    parsed = values.numbers(table.columns[name], name, table.spelling)
    if parsed.unread is not None or (parsed.values < 0).any():
        odd = parsed.unread or f"{np.nanmin(parsed.values):g}"
        raise InputError(
            f"The weights {name!r} of {table.name} hold {odd[:40]!r}, and must be numbers from "
            f"zero up. Mend them, or give --exclude {name}."
        )
    gaps = np.isnan(parsed.values)
    reading.count(int(gaps.sum()), f"Blank weights in {table.name}, read as 1")
    with np.errstate(over="ignore"):
        return np.where(gaps, 1, parsed.values).astype(np.float32)


def _by_type(
    name: str, table: Table, roles: Roles, rows: EdgeRows, known: np.ndarray, reading: Reading
) -> dict[str, EdgeRows]:
    """A relation for each type that training sees."""
    column = values.whole(values.text(table.columns[roles["type"]], roles["type"]))
    types, codes = values.distinct(column.fill_null("untyped"))
    limits.check(
        len(types), limits.RELATIONS, f"edge types (--exclude {roles['type']} ignores them)"
    )
    titles = [word if name == PLAIN else f"{name}:{word}" for word in types.to_pylist()]
    if trained := (reading.like or {}).get("edge_tables", {}).get(name):
        kept = trained["relations"]
    else:
        early = known if rows.period is None else known & (rows.period == TRAIN)
        kept = sorted(titles[code] for code in np.unique(codes[early]))
    reading.warn_if_alike(kept, "types of edge")
    code_of = {title: code for code, title in enumerate(titles)}
    groups = {title: rows[known & (codes == code_of.get(title, -1))] for title in kept}
    others = int(known.sum()) - sum(len(group.source) for group in groups.values())
    reading.count(others, f"Edges left out of {table.name}, of types that training has not seen")
    return groups
