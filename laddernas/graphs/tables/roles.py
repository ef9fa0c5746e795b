"""Which column of a node table holds the ids, and which the labels."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddernas.errors import InputError
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import listed
from laddernas.graphs.tables import links, names, values
from laddernas.graphs.tables.table import NARROW, Table

UNKNOWN = {"-1", "unknown", "unlabelled", "unlabeled"}
TOTALS = {"total", "totals", "sum", "grandtotal"}


def id_column(table: Table, edges: list[Table], taken: set[str], reading: Reading) -> str | None:
    """The column that the edges refer to; None when they refer to row numbers."""
    if reading.options.id is not None:
        return table.column(reading.options.id, "--id")
    trained = (reading.like or {}).get("id")
    if trained and (found := table.named(trained)):
        return found
    usual = [name for name in table.columns if names.is_id(name) and name not in taken]
    fits = id_fits(table, edges, taken)
    good = [name for name, fit in fits.items() if fit > 0.25 and fit >= 0.9 * max(fits.values())]
    first = next(iter(table.columns))
    if not good:
        positions = pa.array(np.arange(len(table))).cast(pa.string())
        measure = first not in fits or values.has_fractions(table.columns[first], first)
        if not usual and measure and links.fit(edges, positions) == 1:
            reading.notes.append("No column holds ids, so the edges refer to rows, counted from 0.")
            return None
        return (table.usual(names.ID) or usual or [first])[0]
    best = [name for name in good if fits[name] == max(fits.values())]
    named = [name for name in good if name in usual]
    rivals = [name for name in good if name in named or name in best] if named else best
    if set(named) & set(best):
        rivals = [name for name in named if name in best]
    ids = [values.text(table.columns[name], name) for name in rivals]
    if not all(other.equals(ids[0]) for other in ids[1:]):
        raise InputError(
            f"The edges may refer to any of the columns {listed(rivals)} of {table.name}. "
            "Name one with --id."
        )
    if others := [name for name in table.usual(names.ID) if name not in rivals]:
        reading.notes.append(f"The edges refer to {rivals[0]}, not {others[0]}, so it is the id.")
    return rivals[0]


def id_fits(table: Table, edges: list[Table], taken: set[str]) -> dict[str, float]:
    """For each column that could hold ids, the share of the edges' ends that it has."""
    fits = {}
    for at, (name, column) in enumerate(table.columns.items()):
        likely = at == 0 or names.is_id(name) or len(table.columns) <= NARROW
        exact = values.is_text(column) or pa.types.is_integer(column.type) or names.is_id(name)
        if not likely or not exact or name in taken or pa.types.is_nested(column.type):
            continue
        different = pc.unique(column).drop_null()
        if len(different) >= (0.5 if at == 0 or names.is_id(name) else 1) * len(table):
            fits[name] = links.fit(
                edges, values.text(pa.chunked_array([different]), name).combine_chunks()
            )
    return fits


def one_row_each(table: Table, name: str, reading: Reading) -> Table:
    """Without a last row of totals, and exact copies of rows. Other repeated ids are refused."""
    ids = values.text(table.columns[name], name)
    last = ids[-1].as_py()
    sums = names.key(last or "") in TOTALS and any(
        c[-1].as_py() is None for c in table.columns.values()
    )
    if sums and len(table.columns) > 2:
        reading.notes.append(f"The last row of {table.name}, {last!r}, is left out as a total.")
        table, ids = table.rows(np.arange(len(table)) < len(table) - 1), ids[:-1]
    if ids.null_count:
        row = pc.index(pc.is_null(ids), True).as_py() + 1
        raise InputError(f"Data row {row} of {table.name} has no {name!r}. Every node needs an id.")
    seen, codes = values.distinct(ids)
    if len(seen) == len(ids):
        return table
    firsts = np.unique(codes, return_index=True)[1][codes]
    copies = np.flatnonzero(firsts != np.arange(len(ids)))
    for column_name, column in table.columns.items():
        these, those = (column.take(rows).to_pylist() for rows in (copies, firsts[copies]))
        for row, this, that in zip(copies, these, those, strict=True):
            if repr(this) != repr(that):
                raise InputError(
                    f"The {name} {ids[row].as_py()!r} is in two rows of {table.name} that differ "
                    f"in {column_name!r}. Keep one, or name the right column with --id."
                )
    reading.count(len(copies), f"Exact copies of rows left out of {table.name}")
    return table.rows(firsts == np.arange(len(ids)))


def label_column(table: Table, free: list[str], rows: np.ndarray, reading: Reading) -> str | None:
    """The column to predict, judged on the mask `rows`, which leaves out a given test part."""
    if reading.options.label is not None:
        return table.column(reading.options.label, "--label")
    usual = [name for name in free if names.key(name) in names.LABEL]
    if reading.like is not None:
        return table.named(reading.like.get("label") or next(iter(usual), "label"))
    usual = [name for name in usual if not _is_other(table, name, rows)]
    if len(usual) == 1:
        return usual[0]
    choices = [name for name in usual or free if _like_classes(table.columns[name].filter(rows))]
    if not table.header and free and free[-1] in choices:
        return free[-1]
    if len(choices) == 1 and not any(table.columns[n].null_count == len(table) for n in free):
        reading.notes.append(f"Only {choices[0]} could be the label. --label names another.")
        return choices[0]
    raise InputError(
        f"Which column of {table.name} holds the labels? Name it with --label. "
        f"The choices: {listed(choices or free, 30) or 'none'}."
    )


def _is_other(table: Table, name: str, rows: np.ndarray) -> bool:
    """To Gephi a label is a node's title, to Neo4j the labels are its type, and y is a place."""
    column = table.columns[name].filter(rows)
    if pa.types.is_nested(column.type):
        return True
    different = pc.count_distinct(column).as_py()
    if names.key(name) == "labels":
        return bool(different == 1 and not column.null_count)
    if names.key(name) == "y":
        return bool(table.usual({"x"})) and not _like_classes(column)
    return names.key(name) == "label" and not 0 < different < values.MOSTLY * len(column)


def _like_classes(column: values.Column) -> bool:
    if pa.types.is_nested(column.type):
        return False
    classes, labels = pc.count_distinct(column).as_py(), len(column) - column.null_count
    return bool(1 < classes <= min(max(labels / 2, 2), 20 + 2 * labels**0.5))


def labels(
    table: Table, name: str, rows: np.ndarray, reading: Reading
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's label, as a place among the names that come with it. `rows` is as above."""
    cells, codes = values.distinct(values.whole(values.text(table.columns[name], name)))
    seen = [unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()]
    blank = set(reading.options.unlabelled)
    if not blank:
        known = {seen[code] for code in np.unique(codes[rows]) if code >= 0}
        blank = values.NO_LABEL - set((reading.like or {}).get("classes", ()))
        initials = [w for w in known - blank - {"TRUE", "YES"} if re.fullmatch("[A-Z]{2,4}", w)]
        if len(initials) > 1:
            blank -= {"NA"}  # beside EU and APAC, it is a class
        if met := sorted(known & blank):
            reading.notes.append(
                f"Read as no label: {listed(met)}. --unlabelled names the values that mean that."
            )
        if doubtful := sorted(word for word in known if word.lower() in UNKNOWN):
            reading.notes.append(
                f"{doubtful[0]} is read as a class. For no label: --unlabelled={doubtful[0]}"
            )
    classes = {word: code for code, word in enumerate(sorted(set(seen) - blank))}
    return np.array([*(classes.get(word, -1) for word in seen), -1])[codes], tuple(classes)
