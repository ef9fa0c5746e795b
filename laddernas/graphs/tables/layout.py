"""Where the table is in a text file: its delimiter, its first row, and whether that is a header."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.tables import names
from laddernas.graphs.tables.values import GAPS, decimal_mark

BLANKS = r"\s+"  # any run of spaces and tabs
DELIMITERS = ("\t", ";", ",", "|", " ", BLANKS)  # of two that fit, the first is taken
SAMPLE_LINES, SAMPLE_CHARACTERS, LONGEST_LINE = 200, 1 << 20, 1 << 23
TITLE_ROWS = 12
COMMENT = re.compile(r"#+(\s|$)|%|// |```")
FIGURE = re.compile(r"[-+$€£(]*\.?\d[\d.,:/ TZ+-]*([eE][-+]?\d+)?[%)]?|true|false", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    rows: list[Row]  # a sample from the first row on, padded to one width
    skip: int  # lines above the first row
    header: bool | None  # whether the first row is one; None when its cells do not tell
    titles: list[str]  # lines above the first row that hold text
    spaced_quotes: bool  # as in: a, "b"
    decimal: str | None


def find(path: Path, encoding: str, expected: set[str]) -> Layout:
    """`expected` has the keys of the column names that the user gave."""
    lines = _sample(path, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))
    parsed = {delimiter: _rows(lines, delimiter) for delimiter in DELIMITERS}
    fits = {delimiter: _fit(rows, lines, delimiter) for delimiter, rows in parsed.items()}
    if any(fits[mark] > 0.8 * max(fits.values()) for mark in DELIMITERS[:-2]):
        del fits[" "], fits[BLANKS]  # spaces beside a delimiter, or in a title, split nothing
    delimiter = max(fits, key=fits.__getitem__) if any(fits.values()) else ","
    numbered = [(at, row) for at, row in parsed[delimiter] if any(row)]
    comments = 0
    while comments < len(numbered) and COMMENT.match(lines[numbered[comments][0]]):
        comments += 1
    if comments == len(numbered):
        raise InputError(f"{path.name} has no rows.")
    rows = [row for _, row in numbered]
    width = Counter(map(len, rows[comments:])).most_common(1)[0][0]
    if comments:  # the last comment may be the header, as NumPy writes it
        last = _rows([lines[numbered[comments - 1][0]].lstrip("# ")], delimiter)[0][1]
        usual = names.USUAL | expected
        if len(last) == width and _named(last, usual) > _named(rows[comments], usual):
            comments -= 1
            rows[comments] = last
    start, header = _start(rows[comments:], width, expected)
    start += comments
    first, body = rows[start], rows[start + 1 :]
    row_names = len({row[0] for row in body}) == len(body) and all(row[-1] for row in body)
    if header and len(first) == width - 1 and row_names:
        first = ["", *first]  # R writes no header above its row names
    width = max(width, len(first))
    limits.check_cells(path, width * len(body))
    cells = {cell for row in body for cell in row}
    return Layout(
        delimiter=delimiter,
        rows=[(row + [""] * width)[:width] for row in (first, *body)],
        skip=numbered[start][0],
        header=header,
        titles=[lines[at].strip() for at, _ in numbered[:start]],
        spaced_quotes=any(f'{delimiter} "' in line for line in lines)
        and _rows(lines, delimiter, spaced=False) != parsed[delimiter],
        decimal=decimal_mark(cells),
    )


def _sample(path: Path, encoding: str) -> list[str]:
    lines: list[str] = []
    with path.open(encoding=encoding, newline="") as file:
        while len(lines) < SAMPLE_LINES and (line := file.readline(LONGEST_LINE)):
            if "\0" in line:
                raise UnicodeError("it has zero bytes")
            if len(line) == LONGEST_LINE:
                raise InputError(f"Line {len(lines) + 1} of {path.name} is too long for a table.")
            lines.append(line.removeprefix("\ufeff"))
            if len(lines) > 2 * TITLE_ROWS and sum(map(len, lines)) > SAMPLE_CHARACTERS:
                break
    return lines


def _rows(lines: list[str], delimiter: str, spaced: bool = True) -> list[tuple[int, Row]]:
    """Rows, each with the number of lines above it."""
    if delimiter == BLANKS:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    skip_spaces = spaced and delimiter != " "
    mark = " " if delimiter == BLANKS else delimiter
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=skip_spaces)
    rows, at = [], 0
    for row in reader:
        rows.append((at, [cell.strip() for cell in row]))
        at = reader.line_num
    return rows


def _fit(rows: list[tuple[int, Row]], lines: list[str], delimiter: str) -> int:
    """How many lines on end a delimiter splits alike. Only spaces must fill each row and column."""
    ends = [*(at for at, _ in rows[1:]), len(lines)]
    filled = [
        (row, end - at)  # a quoted cell may span lines
        for (at, row), end in zip(rows, ends, strict=False)
        if any(row) and not COMMENT.match(lines[at])
    ]
    if not filled or 2 * sum(len(row) > 1 for row, _ in filled) < len(filled):
        return 0
    runs = [list(run) for split, run in groupby(filled, lambda item: len(item[0]) > 1) if split]
    run = max(runs, key=len)
    width = Counter(len(row) for row, _ in run).most_common(1)[0][0]
    if delimiter not in (" ", BLANKS):
        return sum(span for row, span in run if len(row) == width or len(row) <= len(run[0][0]))
    columns = zip(*(row for row, _ in run if len(row) == width), strict=True)
    return sum(span for row, span in run if len(row) == width) if all(map(any, columns)) else 0


def _named(row: Row, usual: set[str]) -> int:
    return len({names.key(cell) for cell in row} & usual)


def _start(rows: list[Row], width: int, expected: set[str]) -> tuple[int, bool | None]:
    """The first row of the table, below any title, and whether it is a header."""
    usual = names.USUAL | expected
    filled = [sum(map(bool, row)) for row in rows[: TITLE_ROWS + 1]]
    wide = next(at for at, row in enumerate(rows) if len(row) >= width)
    for at in range(min(len(rows) - 1, TITLE_ROWS)):
        row, above = rows[at], rows[:at]
        if len(row) < width - 1 or filled[at] < min(2, width):
            continue
        named = _named(row, usual)
        # Rows above a header are a title only if they are clearly less than it.
        less = all(
            filled[i] < filled[at] or named > 1 + _named(r, usual) for i, r in enumerate(above)
        )
        next_named = max((_named(r, usual) for r in rows[at + 1 : TITLE_ROWS]), default=0)
        if not less or (next_named > max(named, 1) and not named):
            continue
        if len(row) >= width:
            verdict = _is_header(row, rows[at + 1 :], named)
        else:
            verdict = named > 1 or (named > 0 and not next_named)
        fuller_below = not named and filled[at] < width - 1 and filled[at] < max(filled)
        if verdict and not fuller_below:
            return at, True
    return wide, _is_header(rows[wide], rows[wide + 1 :], _named(rows[wide], usual))


def _is_header(first: Row, body: Sequence[Row], named: int) -> bool | None:
    """Each column votes: is its first cell like the cells below it?"""
    counted = [int(cell) for cell in first if cell.isdecimal() and len(cell) < 9]
    numbered = counted == list(range(len(counted))) and len(counted) > (3 if first[0] else 1)
    if named > 1 or numbered:
        return True  # the usual names, or the column numbers that pandas writes
    words_above_figures, figures, new_words, known_words = [], 0, 0, 0
    for at, cell in enumerate(first):
        below = {row[at] for row in body if at < len(row)} - GAPS
        if cell in GAPS or not below:
            continue
        if not all(map(FIGURE.fullmatch, below)):
            known_words += cell in below
            new_words += cell not in below and 2 * len(below) <= len(body)
        elif FIGURE.fullmatch(cell):
            figures += 1
        else:
            words_above_figures.append(at)
    unlike, alike = len(words_above_figures) + new_words, figures + known_words
    if named and not known_words:
        return True
    if not alike:
        # Ids may be of both digits and words, so the first column proves less than the others.
        return True if any(words_above_figures) else None
    return None if unlike > (alike if known_words else 1) else False
