"""Columns that give the training labels away."""

import numpy as np

from laddernas.graphs.graph import TRAIN, Graph
from laddernas.graphs.tables import values
from laddernas.graphs.tables.encoders import Encoder
from laddernas.graphs.tables.table import Table

SAMPLE = 20_000
SUSPECT = 0.05  # of the changes of label that chance would give


def suspects(graph: Graph, table: Table, fitted: list[Encoder]) -> list[str]:
    """Sort the training rows by a column: does the label hardly ever change from row to row?"""
    rows = np.random.default_rng(0).permutation(graph.rows(TRAIN))[:SAMPLE]
    y = graph.y[rows]
    chance = 1 - ((np.bincount(y) / len(y)) ** 2).sum()
    found = []
    for encoder in fitted:
        name, column = encoder["name"], table.columns[encoder["name"]]
        if values.is_list(column) or encoder["kind"] == "list":
            continue
        ordered = encoder["kind"] in ("number", "date")
        if ordered:
            parse = values.dates if encoder["kind"] == "date" else values.numbers
            cells = np.nan_to_num(parse(column, name, table.spelling).values[rows], nan=np.inf)
        else:
            cells = values.distinct(column.take(rows))[1]
        order = np.argsort(cells, kind="stable")
        changes, tied = np.diff(y[order]) != 0, cells[order][1:] == cells[order][:-1]
        by_value = 2 * tied.sum() > len(y) and _rare(changes[tied].sum(), chance * tied.sum())
        by_range = ordered and _rare(changes.sum() - (len(np.unique(y)) - 1), chance * len(y))
        if by_value or by_range:
            found.append(name)
    return found


def _rare(changes: int, by_chance: float) -> bool:
    return by_chance >= 8 and changes <= SUSPECT * by_chance
