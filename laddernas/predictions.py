"""A table of predictions as a file: CSV for spreadsheets, Parquet or JSON for exact values."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from laddernas.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

Format = Literal["csv", "parquet", "json"]
MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
}

_FORMULA = r"^(?:[\t\r\n]|[\s\p{Z}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def format_of(path: Path) -> Format:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in MEDIA_TYPES:
        raise InputError(f"{path} must end in .csv, .parquet or .json.")
    return cast(Format, suffix)


def encode(table: pa.Table, form: Format) -> tuple[bytes, int]:
    """The file's content, and how many of its cells were escaped."""
    import pyarrow as pa
    from pyarrow import csv, parquet
    from pydantic_core import to_json

    if form == "json":
        return to_json(table.to_pylist()), 0
    file = io.BytesIO()
    if form == "parquet":
        parquet.write_table(table, file, use_dictionary=["prediction"])  # no other column repeats
        return file.getvalue(), 0
    (names, *columns), counts = zip(
        *map(_escaped, [pa.array(table.column_names), *table.columns]), strict=True
    )
    csv.write_csv(pa.table(columns, names=names.to_pylist()), file)
    return file.getvalue(), sum(counts)


def from_parquet(content: bytes) -> pa.Table:
    import pyarrow as pa
    from pyarrow import parquet

    return parquet.ParquetFile(pa.BufferReader(content)).read()


def escape_notice(cells: int) -> str:
    return (
        f"{cells:,} cells that a spreadsheet would run as formulas now start with an apostrophe. "
        "Parquet and JSON hold the exact text."
    )


def _escaped(column: pa.Array) -> tuple[pa.Array, int]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_floating(column.type):
        return column, 0
    text = column.cast(pa.large_string())
    risky = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
    )
    quoted = pc.utf8_replace_slice(text, start=0, stop=0, replacement="'")
    return pc.if_else(risky, quoted, text), pc.sum(risky).as_py() or 0
