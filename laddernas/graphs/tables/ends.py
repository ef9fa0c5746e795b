"""The two ends of an edge table, and whether the second is a node or some other thing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from laddernas.errors import InputError
from laddernas.graphs.options import LoadOptions
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import listed
from laddernas.graphs.tables import names, values
from laddernas.graphs.tables.table import Table

SAMPLE = 100_000  # rows that show which columns hold ids
FEW_ROWS = 30  # these may look numbered apart by chance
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


def things_end(
    table: Table, ends: tuple[str, str], relation: str, nodes: Nodes, reading: Reading
) -> str | None:
    """The end that holds other things than nodes, if one does."""
    known = nodes.known(table, list(ends))
    about = {end: names.subjects(end) for end in ends}
    named = [end for end in ends if about[end] & nodes.subjects]
    node, other = sorted(ends, key=lambda end: (known[end] < 0.5, end not in named))
    if known[node] < 0.5:
        return None  # refused later, as edges to unknown ids
    if known[other] < 0.02 and known[node] > 0.9:
        return other
    if not table.header or about[node] == about[other] or about[other] & names.PEER:
        return None
    # The header says that one end is a node and the other is not, or the relation is named for it.
    told = named == [node] or (not named and bool(about[other] & names.subjects(relation)))
    cells = values.text(table.columns[other], other)
    numbering = _numbering(cells, nodes, known[other], known[node])
    if told and numbering == "own":
        return other
    choices = (
        f"--node-edges {relation} for edges from node to node, or --meta-path {relation} to link "
        f"the nodes that share a value of {other!r}."
    )
    if (numbering == "own" and len(table) > FEW_ROWS) or (told and numbering == "unclear"):
        raise InputError(
            f"In {table.name}, {other!r} may hold nodes, or other things whose numbers overlap "
            f"the nodes' ids. Say which: {choices}"
        )
    if told and numbering == "the same range":
        reading.warnings.append(
            f"In {table.name}, {other!r} has the range of the nodes' ids, so it is read as nodes. "
            f"To settle it: {choices}"
        )
    return None


def _numbering(
    cells: values.Column, nodes: Nodes, known: float, beside: float
) -> Literal["own", "ids", "the same range", "unclear"]:
    """How a column is numbered, given the share of it that are ids, and that of the other end."""
    seen = cells.unique().drop_null()
    if not (values.matches(seen, WHOLE).all() and values.matches(nodes.ids, WHOLE).all()):
        return "own" if beside - known > 0.5 else "ids"  # words do not match ids by chance
    numbers, ids = (array.cast(pa.int64()).to_numpy() for array in (seen, nodes.ids))
    span, id_span = np.ptp(numbers) + 1, np.ptp(ids) + 1
    by_chance = ((ids >= numbers.min()) & (ids <= numbers.max())).sum() / span
    if known > 0.5 and known > by_chance + 0.25:
        return "ids"  # it avoids the gaps between the ids
    counted = numbers.min() <= 1 and len(numbers) >= 0.98 * span
    if known < beside - 0.02:
        return "own" if counted or known < 0.5 else "unclear"
    if span >= (0.95 if counted else 0.8) * id_span:
        return "the same range"
    return "own" if counted or span < id_span / 10 else "unclear"
