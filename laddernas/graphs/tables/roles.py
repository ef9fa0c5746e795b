"""Which column of a node table holds the ids, and which the labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddernas.errors import InputError
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import listed
from laddernas.graphs.tables import links, names, values
from laddernas.graphs.tables.table import NARROW, Table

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
        if not usual and first not in fits and links.fit(edges, positions) == 1:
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
    """Without a closing row of totals and exact copies of rows. Other repeats of an id are refused."""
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
    if reading.like is not None:
        return table.named(reading.like["label"]) if "label" in reading.like else None
    usual = [name for name in free if names.key(name) in names.LABEL]
    if not table.header:
        usual = free[-1:]
    choices = [name for name in usual if _like_classes(table.columns[name].filter(rows))]
    empty = [name for name in usual if table.columns[name].null_count == len(table)]
    if len(choices) == 1 or (empty and not choices):
        return (choices or empty)[0]
    choices = choices or [name for name in free if _like_classes(table.columns[name].filter(rows))]
    if len(choices) == 1:
        reading.notes.append(f"Only {choices[0]} could be the label. --label names another.")
        return choices[0]
    raise InputError(
        f"Which column of {table.name} holds the labels? Name it with --label. "
        f"The choices: {listed(choices or free, 30) or 'none'}."
    )


def _like_classes(column: values.Column) -> bool:
    if pa.types.is_nested(column.type):
        return False
    classes, labels = pc.count_distinct(column).as_py(), len(column) - column.null_count
    return bool(1 < classes <= min(max(labels / 2, 2), 20 + 2 * labels**0.5))


def labels(table: Table, name: str, reading: Reading) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's label, as a place among the names that come with it."""
    column = values.whole(values.text(table.columns[name], name))
    seen = set(pc.unique(column).drop_null().to_pylist())
    blank = set(reading.options.unlabelled) or values.NO_LABEL - set(
        (reading.like or {}).get("classes", ())
    )
    codes = [
        word for word in seen - blank if word.isalpha() and word.isupper() and 1 < len(word) < 5
    ]
    if not reading.options.unlabelled and len(codes) > 1 and not {"TRUE", "YES"} & seen:
        blank -= {"NA"}  # beside EU and APAC, it is a class
    classes = sorted(seen - blank)
    y = values.places(column, pa.array(classes, pa.string())).astype(np.int64)
    if seen & blank and not reading.options.unlabelled:
        reading.notes.append(
            f"The labels {listed(sorted(seen & blank))} are read as no label. "
            "--unlabelled names the values that mean that."
        )
    return y, tuple(classes)
