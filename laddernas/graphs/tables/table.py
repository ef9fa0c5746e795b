"""A table from a file or a frame, with its cells trimmed and its blanks null."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.reading import Reading, refusing
from laddernas.graphs.report import listed
from laddernas.graphs.tables import layout, names, parquet
from laddernas.graphs.tables.values import GAPS, Column, Spelling, is_text, trimmed

NARROW = 16  # up to this many columns, all are read as text first
PLAIN_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".mtx", ".mat", ".npy", ".npz", ".pt",
                 ".pth", ".pkl", ".pickle", ".tar", ".tgz", ".zip", ".pdf", ".net",
                 ".dot"}  # fmt: skip

# Whether a first row is a header, given the layout's own verdict.
HeaderRule = Callable[[list[str], bool | None], bool]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Column]
    spelling: Spelling
    header: bool = True

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def named(self, name: str) -> str | None:
        """The column that a user means by `name`: in any letter case, or by its number."""
        if name in self.columns:
            return name
        wanted = names.key(name if self.header or not name.isdecimal() else f"column{name}")
        alike = [column for column in self.columns if names.key(column) == wanted]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str, option: str) -> str:
        if (found := self.named(name)) is None:
            raise InputError(
                f"{option}: {self.name} has no column {name!r}. "
                f"Its columns: {listed(list(self.columns), 30)}."
            )
        return found

    def usual(self, keys: set[str]) -> list[str]:
        return [name for name in self.columns if names.key(name) in keys]

    def rows(self, keep: Any) -> Table:
        return replace(self, columns={n: c.filter(keep) for n, c in self.columns.items()})

    def under_first_row(self) -> Table:
        """With the first row as the header."""
        header = [column[0].as_py() or "" for column in self.columns.values()]
        columns = [column[1:] for column in self.columns.values()]
        return _table(self.name, header, columns, self.spelling)


def from_frame(frame: Any, name: str, reading: Reading) -> Table:
    """From an Arrow table or a DataFrame, whose index is a column unless it only counts rows."""
    with refusing(f"{name} cannot be read as a DataFrame or an Arrow table"):
        if hasattr(frame, "reset_index"):
            counts = frame.index.name is None and frame.index.equals(
                frame.reset_index(drop=True).index
            )
            frame = frame if counts else frame.reset_index(allow_duplicates=True)
            header = [str(column) for column in frame.columns]
            columns = [_from_series(frame.iloc[:, at]) for at in range(len(header))]
        else:
            arrow = pa.table(frame)
            header, columns = arrow.column_names, arrow.columns
        spelling = Spelling(reading.options.decimal, reading.options.date_format)
        return _table(name, header, [trimmed(column) for column in columns], spelling)


def _from_series(series: Any) -> Column:
    try:
        values = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError:  # mixed types, such as ids of digits and words
        values = pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def read(path: Path, reading: Reading, expected: set[str], is_header: HeaderRule) -> Table:
    """`expected` has the keys of columns that the user named, which stay text."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(
            f"{path.name}: {path.suffix} is no table format here. Save it as CSV or Parquet."
        )
    with refusing(f"{path.name} cannot be read"):
        with path.open("rb") as file:
            if file.read(4) == b"PAR1":
                return from_frame(parquet.read(path), path.name, reading)
        try:
            return _delimited(path, reading, expected, is_header)
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, pa.ArrowInvalid) and "UTF8" not in str(error):
                raise
            raise InputError(
                f"{path.name} is not {reading.options.encoding} text. Save it as UTF-8, or name "
                "its encoding: --encoding cp1252 or --encoding utf-16 for most files from Windows."
            ) from error


def _delimited(path: Path, reading: Reading, expected: set[str], is_header: HeaderRule) -> Table:
    options = reading.options
    found = layout.find(path, options.encoding, expected)
    header = is_header(found.rows[0], found.header)
    if found.titles:
        reading.notes.append(f"Skipped above the table in {path.name}: {listed(found.titles, 3)}")
    spelling = Spelling(options.decimal, options.date_format, found.decimal, found.delimiter == ";")
    first = found.rows[0] if header else _numbered(len(found.rows[0]))
    limits.check(len(first), limits.FEATURES, f"columns in {path.name}")
    skip = found.skip + header * (1 + sum(cell.count("\n") for cell in first))
    if found.delimiter == layout.BLANKS or found.spaced_quotes:
        columns = _loosely(path, found, skip, options.encoding)
    else:
        numbers = _plain_numbers(found, first, expected, spelling)
        try:
            columns = _strictly(path, found, skip, numbers, reading)
        except pa.ArrowInvalid:
            if not numbers:
                raise
            columns = _strictly(path, found, skip, [], reading)
    _check_quotes(path.name, columns, found.delimiter)
    for at, column in enumerate(columns):
        columns[at] = trimmed(column)
    pa.default_memory_pool().release_unused()
    table = _table(path.name, first, columns, spelling)
    return _without_asides(replace(table, header=header), reading)


def _numbered(width: int) -> list[str]:
    return [f"column{at + 1}" for at in range(width)]


def _plain_numbers(
    found: layout.Layout, header: list[str], expected: set[str], spelling: Spelling
) -> list[int]:
    """Columns of a wide table that can be parsed straight to floats, in a third of the memory."""
    if len(header) <= NARROW or not spelling.points:
        return []
    columns = list(zip(*found.rows[1:], strict=True))
    return [
        at
        for at, (name, cells) in enumerate(zip(header, columns, strict=False))
        if 0 < at < len(header) - 1
        and names.key(name) not in expected
        and names.key(name) not in names.USUAL
        and not names.words(name) & names.CODE
        and (values := set(cells) - GAPS)
        and all(map(PLAIN_NUMBER.fullmatch, values))
    ]


def _strictly(
    path: Path, found: layout.Layout, skip: int, numbers: list[int], reading: Reading
) -> list[Column]:
    header = _numbered(len(found.rows[0]))
    short: list[str] = []
    long: list[str] = []

    def uneven(row: csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{found.delimiter}") and not layout.COMMENT.match(row.text):
            (short if row.actual_columns < row.expected_columns else long).append(row.text[:80])
        return "error" if long else "skip"

    def parse(pad: bool) -> pa.Table:
        types = dict.fromkeys(header, pa.string()) | {header[at]: pa.float32() for at in numbers}
        return csv.read_csv(
            pa.OSFile(str(path)),
            csv.ReadOptions(
                column_names=header,
                skip_rows=skip,
                encoding=reading.options.encoding,
                block_size=layout.LONGEST_LINE,
            ),
            csv.ParseOptions(
                delimiter=found.delimiter,
                newlines_in_values=True,
                invalid_row_handler=uneven,
                pad_short_rows=pad,
            ),
            csv.ConvertOptions(column_types=types, null_values=sorted(GAPS)),
        )

    if len(found.rows) == 1 and skip > found.skip:
        return [pa.chunked_array([], pa.string()) for _ in header]
    try:
        table = parse(pad=False)
        if short:
            limits.check_cells(path, len(short) * len(header))
            reading.warnings.append(
                f"{len(short):,} rows of {path.name} have fewer than {len(header)} cells, and "
                f"their last cells are taken as blank. One is: {min(short)}"
            )
            table = parse(pad=True)
    except pa.ArrowInvalid as error:
        if not long:
            raise
        raise InputError(
            f"A row of {path.name} has more than {len(header)} cells: {long[0]!r}. "
            f"Put quotes around a value that holds {found.delimiter!r}."
        ) from error
    return table.columns


def _loosely(path: Path, found: layout.Layout, skip: int, encoding: str) -> list[Column]:
    """pandas is slower than Arrow, but takes runs of spaces between cells."""
    import pandas as pd

    with path.open(encoding=encoding) as lines:  # pandas pads short rows
        limits.check_cells(path, sum(not line.isspace() for line in lines) * len(found.rows[0]))
    frame = pd.read_csv(
        path,
        sep=found.delimiter,
        header=None,
        skiprows=skip,
        skipinitialspace=True,
        dtype=str,
        keep_default_na=False,
        encoding=encoding,
        compression=None,
        names=range(len(found.rows[0])),
    )
    if not isinstance(frame.index, pd.RangeIndex):
        raise InputError(f"The first row of {path.name} has more cells than the others.")
    return [_from_series(frame[at]) for at in frame]


def _check_quotes(name: str, columns: list[Column], delimiter: str) -> None:
    """A quote that is never closed takes the rows below it into one cell."""
    for column in filter(is_text, columns):
        if (pc.max(pc.binary_length(column)).as_py() or 0) < 6 * len(columns):
            continue
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            first, *taken, _ = cell.split("\n")
            like_rows = {row.count(delimiter) + 1 for row in taken} == {len(columns)}
            prose = f"{delimiter} " in "".join(taken)
            if like_rows and not prose and (len(taken) > 1 or cell == column[-1].as_py()):
                raise InputError(f"A quote in {name} is not closed. It opens at {first[:60]!r}.")


def _table(name: str, header: list[str], columns: list[Column], spelling: Spelling) -> Table:
    named: dict[str, Column] = {}
    for at, (title, column) in enumerate(zip(header, columns, strict=True)):
        title = " ".join(title.split())
        if not title and column.null_count == len(column):
            continue
        title = title or ("Unnamed: 0" if not named else f"column{at + 1}")
        if title in named:
            raise InputError(f"{name} has two columns named {title!r}. Rename one.")
        named[title] = column
    table = Table(name, named, spelling)
    if named and all(column.null_count for column in named.values()):
        return table.rows(reduce(pc.or_, map(pc.is_valid, named.values())))
    return table


def _without_asides(table: Table, reading: Reading) -> Table:
    """Without blank columns that have no name, comments, and the header of a joined file."""
    if not table.header:
        filled = {n: c for n, c in table.columns.items() if c.null_count < len(c)}
        table = replace(table, columns=filled)
    texts = [(name, column) for name, column in table.columns.items() if is_text(column)]
    if len(texts) < 2:
        return table
    (name, first), (second_name, second) = texts[:2]
    aside = pc.and_kleene(pc.equal(first, name), pc.equal(second, second_name))
    if second.null_count:
        comment = pc.match_substring_regex(first, r"^(#+\s|% |// |```|\x1a$)")
        aside = pc.or_kleene(aside, pc.and_kleene(comment, pc.is_null(second)))
    aside = aside.fill_null(False)
    count = pc.sum(aside).as_py() or 0
    reading.count(count, f"Comments and repeated headers skipped in {table.name}")
    return table.rows(pc.invert(aside)) if count else table
