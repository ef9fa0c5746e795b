"""A node table's columns to the feature matrix, with encoders fitted here or taken from a model."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.graph import Matrix
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import listed
from laddernas.graphs.tables import encoders, kinds, names, values
from laddernas.graphs.tables.encoders import Encoder
from laddernas.graphs.tables.table import Table

SPARSE_BELOW = 0.2  # share of non-zeros
GROUP = 16  # dense columns written together: a cache line of each row

type Block = np.ndarray | sp.sparray  # one dense column, or any number of sparse ones


def fitted(
    table: Table, columns: list[str], ids: pa.Array, rows: np.ndarray | None, reading: Reading
) -> list[Encoder]:
    """Encoders for `columns`, fitted on the mask `rows`, or on all rows, in the names' order."""
    options = reading.options
    asked = {"number": options.numbers, "category": options.categories, "text": options.text}
    flags = {"number": "--numbers", "category": "--categories", "text": "--text"}
    named = {table.column(n, flags[kind]): kind for kind, given in asked.items() for n in given}
    found = []
    for name in columns:
        column = table.columns[name] if rows is None else table.columns[name].filter(rows)
        if name in named:
            encoder: Encoder = {"kind": named[name]}
        elif kinds.is_identifier(table.columns[name], name, ids):
            encoder = kinds.left_out("an id or a row number")
        else:
            encoder = kinds.kind_of(column, name, table.spelling)
        encoder = _fit(encoder | {"name": name}, column, table.spelling)
        reading.column(name, encoder["kind"], _detail(encoder))
        if encoder["kind"] != "left out":
            found.append(encoder)
    return sorted(found, key=lambda encoder: names.in_order(encoder["name"]))


def _fit(encoder: Encoder, column: values.Column, spelling: values.Spelling) -> Encoder:
    kind, name = encoder["kind"], encoder["name"]
    if kind == "left out":
        return encoder
    if kind == "number":
        return encoder | encoders.fit_number(values.numbers(column, name, spelling).values)
    if kind == "date":
        return encoder | encoders.fit_date(values.dates(column, name, spelling).values)
    if kind == "list":
        cells = kinds.matrix(column, name, None)
        items = [encoders.fit_number(item) for item in cells.T]
        # One flag says that the whole list is missing.
        return encoder | {"items": [item | {"gaps": False} for item in items[:-1]] + items[-1:]}
    words = encoders.fit_words(*_tokens(encoder, column), kind)
    return encoder | {"words": words} if words else kinds.left_out("no value occurs twice")


def _tokens(encoder: Encoder, column: values.Column) -> tuple[np.ndarray, values.Column]:
    cells = column if values.is_list(column) else values.text(column, encoder["name"])
    return encoders.tokens(cells, encoder["kind"], encoder.get("separator"))


def _detail(encoder: Encoder) -> str:
    if "why" in encoder:
        return str(encoder["why"])
    if parts := encoder.get("words") or encoder.get("items"):
        return f"{len(parts):,} {'numbers' if 'items' in encoder else 'values'}"
    return ", ".join(["on a log scale"] * bool(encoder["knee"]) + ["with gaps"] * encoder["gaps"])


def encoded(table: Table, fitted: list[Encoder], reading: Reading) -> Matrix:
    found = [table.named(encoder["name"]) for encoder in fitted]
    if missing := [e["name"] for e, name in zip(fitted, found, strict=True) if name is None]:
        raise InputError(f"{table.name} lacks columns that the model needs: {listed(missing)}.")
    width = sum(map(_width, fitted))
    limits.check(width, limits.FEATURES, "features")
    blocks = (
        block
        for encoder, name in zip(fitted, filter(None, found), strict=True)
        for block in _blocks(encoder, table.columns[name], table.spelling, reading)
    )
    if sum(map(_filled, fitted)) >= SPARSE_BELOW * width:
        return _dense(blocks, len(table), width)
    columns = [_sparse(block) if block.ndim == 1 else block.tocsc() for block in blocks]  # type: ignore[union-attr]
    return sp.csr_array(sp.hstack(columns, format="csc"))


def _width(encoder: Encoder) -> int:
    if "words" in encoder:
        return len(encoder["words"])
    if "items" in encoder:
        return sum(map(_width, encoder["items"]))
    return int(1 + encoder["gaps"] + 2 * len(encoder.get("cycles", ())))


def _filled(encoder: Encoder) -> float:
    """Roughly how many of a row's columns are not zero."""
    if "items" in encoder:
        return sum(map(_filled, encoder["items"]))
    return 1 if "words" in encoder else _width(encoder) * encoder["filled"]


def _blocks(
    encoder: Encoder, column: values.Column, spelling: values.Spelling, reading: Reading
) -> Iterator[Block]:
    kind, name = encoder["kind"], encoder["name"]
    if "words" in encoder:
        yield encoders.bag(encoder["words"], *_tokens(encoder, column), len(column))
    elif kind == "list":
        cells = kinds.matrix(column, name, len(encoder["items"]))
        for item, item_cells in zip(encoder["items"], cells.T, strict=True):
            yield from encoders.number(item, item_cells)
    else:
        parsed = (values.dates if kind == "date" else values.numbers)(column, name, spelling)
        if parsed.unread is not None:
            problem = f"Some cells of {name!r} are not {kind}s, such as {parsed.unread[:40]!r}."
            if parsed.share < 0.5:
                raise InputError(f"{problem} The column is to be read as {kind}s.")
            reading.warnings.append(f"{problem} They are read as gaps.")
        yield from (encoders.date if kind == "date" else encoders.number)(encoder, parsed.values)


def _sparse(column: np.ndarray) -> sp.csc_array:
    rows = np.flatnonzero(column).astype(np.int32)
    return sp.csc_array((column[rows], rows, np.array([0, len(rows)], np.int32)), (len(column), 1))


def _dense(blocks: Iterator[Block], nodes: int, width: int) -> np.ndarray:
    x, group = np.empty((nodes, width), np.float32), np.empty((GROUP, nodes), np.float32)
    columns = (c for block in blocks for c in ([block] if block.ndim == 1 else block.T.toarray()))  # type: ignore[union-attr]
    for at, column in enumerate(columns):
        group[at % GROUP] = column
        if at % GROUP == GROUP - 1 or at == width - 1:
            x[:, at - at % GROUP : at + 1] = group[: at % GROUP + 1].T
    return x
