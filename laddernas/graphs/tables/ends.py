"""The two ends of an edge table, and whether the second is a node or some other thing."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddernas.errors import InputError
from laddernas.graphs.options import LoadOptions
from laddernas.graphs.report import listed
from laddernas.graphs.tables import names, values
from laddernas.graphs.tables.table import Table

SAMPLE = 100_000  # rows that show which columns hold ids
WHOLE = r"^(0|[1-9]\d{0,14})$"


@dataclass(frozen=True)
class Nodes:
    ids: pa.Array
    subjects: set[str]  # what the id column and the file call a node

    def rows(self, cells: values.Column) -> np.ndarray:
        """The node of each cell, or -1."""
        rows = values.places(cells, self.ids)
        if (unknown := rows < 0).any():
            rows = rows.copy()
            rows[unknown] = values.places(values.whole(cells.filter(unknown)), self.ids)
        return rows

    def known(self, table: Table, columns: list[str]) -> dict[str, float]:
        """The share of each column's filled cells that are ids."""
        rows = np.arange(0, len(table), 1 + len(table) // SAMPLE)
        samples = [
            values.text(table.columns[name].take(rows), name).drop_null() for name in columns
        ]
        cells = pa.chunked_array([part for s in samples for part in s.chunks], pa.string())
        found = np.split(self.rows(cells) >= 0, np.cumsum([len(s) for s in samples]))
        return {name: f.sum() / max(len(f), 1) for name, f in zip(columns, found, strict=False)}


def candidates(table: Table) -> list[str]:
    """The columns that may be ends: those named so, or else those not named as something else."""
    single = [name for name, column in table.columns.items() if not pa.types.is_nested(column.type)]
    sources, targets = (
        [
            n
            for n in single
            if names.words(n) & words and not names.words(n) & (names.DATE | names.TYPE)
        ]
        for words in (names.SOURCE, names.TARGET)
    )
    if len(sources) == len(targets) == 1 and sources != targets:
        return sources + targets
    for other in (names.ROW_NUMBER | {"edgeid"}, names.WEIGHT | names.TYPE, {"id"}):
        rest = [name for name in single if names.key(name) not in other]
        single = rest if len(rest) >= 2 else single
    return single[:20]


def find(table: Table, nodes: Nodes, options: LoadOptions, free: list[str]) -> tuple[str, str]:
    flags = {"--edge-source": options.edge_source, "--edge-target": options.edge_target}
    source, target = (name and table.column(name, flag) for flag, name in flags.items())
    columns = [name for name in candidates(table) if name in free and name not in (source, target)]
    needed = 2 - bool(source) - bool(target)
    if len(columns) < needed:
        raise InputError(f"{table.name} needs two columns of ids, and has: {listed(free)}.")
    if needed and len(columns) > needed:
        known = nodes.known(table, columns)
        columns.sort(key=lambda name: known[name] < 0.5)
        likely = [name for name in columns if known[name] >= 0.5]
        alike = [
            name for name in likely if names.subjects(name) & nodes.subjects or names.is_id(name)
        ]
        if len(alike) == needed:
            columns = alike
        elif (
            table.header
            and len(likely) > needed
            and _spread_like_ids(table, likely[needed:], nodes)
        ):
            raise InputError(
                f"Which columns of {table.name} are the edges' ends? Name them with --edge-source "
                f"and --edge-target. The choices: {listed(likely)}."
            )
    source = source or columns.pop(0)
    return source, target or columns[0]


def _spread_like_ids(table: Table, columns: list[str], nodes: Nodes) -> bool:
    """Small counts and ratings are ids too where ids count from zero, but only a few of them."""
    sizes = (len(table.columns[name].unique()) for name in columns)
    return any(size > min(len(nodes.ids), len(table)) / 2 for size in sizes)


def things_end(table: Table, ends: tuple[str, str], relation: str, nodes: Nodes) -> str | None:
    """The end that holds other things than nodes, if one does."""
    known = nodes.known(table, list(ends))
    named = [end for end in ends if names.subjects(end) & nodes.subjects]
    node, other = sorted(ends, key=lambda end: (known[end] < 0.5, end not in named))
    if known[node] < 0.5:
        return None  # refused later, as edges to unknown ids
    if known[other] < 0.02 and known[node] > 0.9:
        return other
    alike = names.subjects(node) == names.subjects(other) or names.subjects(node) & names.subjects(
        other
    )
    if not table.header or alike or names.subjects(other) & (names.PEER | nodes.subjects):
        return None
    anchored = node in named or bool(names.subjects(other) & names.subjects(relation))
    numbering = _own_numbering(
        values.text(table.columns[other], other), nodes, known[other], known[node]
    )
    if anchored and numbering:
        return other
    if numbering is False or (not anchored and numbering is None):
        return None
    raise InputError(
        f"In {table.name}, {other!r} may hold nodes, or other things whose numbers overlap the "
        f"nodes' ids. Say which: --node-edges {relation} for edges from node to node, or "
        f"--meta-path {relation} to link the nodes that share a value of {other!r}."
    )


def _own_numbering(cells: values.Column, nodes: Nodes, known: float, beside: float) -> bool | None:
    """Whether a column's values are numbered apart from the nodes; None when it is hard to say."""
    seen = cells.unique().drop_null()
    if not (values.matches(seen, WHOLE).all() and values.matches(nodes.ids, WHOLE).all()):
        return known < 0.5 <= beside - known  # words do not match ids by chance
    numbers, ids = (array.cast(pa.int64()).to_numpy() for array in (seen, nodes.ids))
    span, id_span = np.ptp(numbers) + 1, np.ptp(ids) + 1
    counted = numbers.min() <= 1 and len(numbers) >= 0.98 * span
    if len(ids) < id_span / 2:  # ids with many gaps are not hit by chance either
        return bool(known < 0.5)
    if known < beside - 0.02:
        return True if counted or known < 0.5 else None
    if span >= 0.95 * id_span:
        return False
    return True if counted or span < id_span / 10 else None
