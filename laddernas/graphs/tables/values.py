"""Cells as text, numbers and dates, however a spreadsheet spelt them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddernas.errors import InputError

type Column = pa.ChunkedArray

NO_LABEL = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?"}
GAPS = NO_LABEL | {
    "",
    "na",
    "NAN",
    "NaT",
    "None",
    "none",
    "Null",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
}
TRUE, FALSE = {"true", "t", "yes", "y"}, {"false", "f", "no", "n"}
MOSTLY = 0.9  # of a column's cells must be numbers, or dates, for it to be read as such

# A number with each decimal mark, and the other mark between thousands.
NUMBER = {
    point: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{group}]\d\d)*([{group}]\d{{3}})+)([{point}]\d*)?"
    rf"|[{point}]\d+)([eE][-+]?\d+)?$"
    for point, group in (".,", ",.")
}
DAY_AND_MONTH = r"^(?P<a>\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?(?:\d{4}|\d\d)(?:$|[ ,T])"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}-(0\d|1[012])$|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?\. ?\d\d?\. ?\d{{4}}|([a-z]+, )?(\d\d?[- ]{MONTH}[-, ]+|{MONTH} \d\d?[a-z]*,? )\d\d)"
    r"[-+\d:., TZ]*( ?[AP]M)?( ?(UTC|GMT))?$"
)


@dataclass(frozen=True)
class Spelling:
    """How one table writes numbers and dates."""

    decimal: str | None = None  # as the user said
    date_format: str | None = None
    seen: str | None = None  # the decimal mark of the cells that leave no doubt
    semicolons: bool = False  # files with these often have decimal commas

    @property
    def points(self) -> bool:
        """Whether 1.234 is a little over one."""
        return (self.decimal or self.seen or ("," if self.semicolons else ".")) == "."


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the numbers that can be read one way only. A comma outweighs a point."""
    marked = [cell for cell in cells if len(cell) < 40 and ("." in cell or "," in cell)]
    for mark, other in (",.", ".,"):
        fits, fits_other = re.compile(NUMBER[mark]).match, re.compile(NUMBER[other]).match
        if any(fits(cell) and not fits_other(cell) for cell in marked):
            return mark
    return None


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_list(column: Column) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_number(column: Column) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(kind(column.type) for kind in (*kinds, pa.types.is_duration))


def trimmed(column: Column) -> Column:
    """Plain types, without spaces around text, and with a null for every blank."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(pa.string())
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    if isinstance(column.type, pa.FixedShapeTensorType):
        column = column.cast(column.type.storage_type)
    elif isinstance(column.type, pa.BaseExtensionType):  # a UUID, or pandas' periods and intervals
        cells = column.to_pandas().map(str, na_action="ignore").astype(object)
        column = pa.chunked_array([pa.array(cells, pa.string(), from_pandas=True)])
    if not is_text(column):
        return column
    column = pc.utf8_trim_whitespace(column)
    blank = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(blank, None, column) if pc.any(blank).as_py() else column


def text(column: Column, name: str) -> Column:
    """Cells as a CSV file would hold them."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    try:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
            if pc.all(whole).as_py():
                column = column.cast(pa.int64())
        return column.cast(pa.string())
    except pa.ArrowException as error:
        raise InputError(f"The column {name!r} holds {column.type}, not single values.") from error


def whole(column: Column) -> Column:
    """Text with 3.0 as 3: pandas writes whole numbers so, once a column has a gap."""
    return pc.replace_substring_regex(column, r"^(-?\d+)[.,]0+$", r"\1")


def has_fractions(column: Column, name: str) -> bool:
    """Whether most cells are numbers such as 1.5, which no id or code is."""
    cells = text(column, name).drop_null()
    return 2 * int(matches(cells, r"^[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?$").sum()) > len(cells)


def distinct(column: Column) -> tuple[pa.Array, np.ndarray]:
    """The different values, and each cell's place among them: -1 for a blank."""
    values = pc.unique(column).drop_null()
    return values, places(column, values)


def places(column: Column | pa.Array, among: pa.Array) -> np.ndarray:
    return pc.index_in(column, value_set=among).fill_null(-1).to_numpy()


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(values, pattern).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Parsed:
    values: np.ndarray  # NaN for a gap, and for a cell that could not be read
    share: float = 1.0  # of the filled cells, those that could be read
    unread: str | None = None  # one of the others


def _spread(parsed: np.ndarray, values: pa.Array, codes: np.ndarray) -> Parsed:
    filled = places(values, pa.array(sorted(GAPS), values.type)) < 0
    counts, unread = (
        np.bincount(codes + 1, minlength=len(values) + 1)[1:],
        filled & np.isnan(parsed),
    )
    share = counts[filled & ~unread].sum() / max(int(counts[filled].sum()), 1)
    return Parsed(np.append(parsed, np.nan)[codes], share, pc.min(values.filter(unread)).as_py())


def numbers(column: Column, name: str, spelling: Spelling) -> Parsed:
    """True and false are 1 and 0."""
    if is_number(column):
        if pa.types.is_duration(column.type):
            column = column.cast(pa.duration("s"), safe=False).cast(pa.int64())
        exact = column if column.type == pa.float32() else column.cast(pa.float64(), safe=False)
        return Parsed(exact.to_numpy())
    values, codes = distinct(text(column, name))
    bare = pc.utf8_normalize(values, "NFKC")
    bare = pc.replace_substring_regex(bare, r"^\((.*\d.*)\)$|^(.*\d)-$", r"-\1\2")
    bare = pc.replace_substring_regex(bare, r"\p{Sc}\pZ?|\pZ?[\p{Sc}%]$", "")
    bare = pc.replace_substring_regex(bare, "[\\pZ'\u2019](\\d{3})\\b", r"\1")
    bare = pc.replace_substring(bare, "\u2212", "-")
    fits = {mark: matches(bare, pattern) for mark, pattern in NUMBER.items()}
    mark = _mark(bare, fits, name, spelling)
    bare = pc.replace_substring(bare.filter(fits[mark]), "," if mark == "." else ".", "")
    parsed = np.full(len(values), np.nan)
    parsed[fits[mark]] = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    parsed[matches(values, "%$")] /= 100
    parsed[matches(values, r"(?i)^[-+]?inf(inity)?$")] = np.inf
    lower = pc.utf8_lower(values)
    true, false = (places(lower, pa.array(sorted(words))) >= 0 for words in (TRUE, FALSE))
    # A lone F or N is more likely a category: female, or north.
    if true.any() or (false & matches(values, "..")).any():
        parsed[true], parsed[false] = 1, 0
    return _spread(parsed, values, codes)


def _mark(values: pa.Array, fits: dict[str, np.ndarray], name: str, spelling: Spelling) -> str:
    if spelling.decimal:
        return spelling.decimal
    points, commas = fits["."] & ~fits[","], fits[","] & ~fits["."]
    numeric = (fits["."] | fits[","]).mean() >= MOSTLY / 2 if len(values) else False
    if points.any() and commas.any() and numeric:
        raise InputError(
            f"The column {name!r} has both {pc.min(values.filter(points))} and "
            f"{pc.min(values.filter(commas))}. Use one decimal mark, or name it in --categories."
        )
    if points.any() or commas.any():
        return "." if points.any() else ","
    doubtful = fits["."] & matches(values, "," if spelling.points else "[.,]")
    if doubtful.any() and numeric and not spelling.seen:
        raise InputError(
            f"In the column {name!r}, {pc.min(values.filter(doubtful))} may have a decimal mark "
            "or a thousands separator. Name the decimal mark: --decimal . or --decimal ,"
        )
    return spelling.seen or "."


def dates(column: Column, name: str, spelling: Spelling) -> Parsed:
    """Days since 1970, in UTC."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        seconds = column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
        return Parsed(seconds.cast(pa.float64(), safe=False).to_numpy() / 86_400)
    values, codes = distinct(text(column, name))
    parsed, shaped = np.full(len(values), np.nan), matches(values, DATE)
    if spelling.date_format:
        parsed = _days(values, format=spelling.date_format)
    elif _spread(np.where(shaped, 0, np.nan), values, codes).share < MOSTLY / 2:
        return _spread(parsed, values, codes)
    left = shaped & np.isnan(parsed)
    parsed[left] = _days(values.filter(left), format="ISO8601")
    left = shaped & np.isnan(parsed)
    if spelling.date_format:
        left &= ~matches(values, DAY_AND_MONTH)
    rest = values.filter(left)
    parsed[left] = _days(rest, format="mixed", dayfirst=_day_first(rest, name))
    return _spread(parsed, values, codes)


def _days(values: pa.Array, format: str, dayfirst: bool = False) -> np.ndarray:
    import pandas as pd

    try:
        stamps = pd.to_datetime(
            values.to_pandas(), format=format, dayfirst=dayfirst, utc=True, errors="coerce"
        )
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {format} is not a format such as %d/%m/%Y.") from error
    seconds = stamps.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _day_first(values: pa.Array, name: str) -> bool:
    values = values.filter(matches(values, DAY_AND_MONTH))
    if not len(values):
        return False
    parts = pc.extract_regex(values, DAY_AND_MONTH)
    first, second = (parts.field(part).cast(pa.int64()).to_numpy() for part in "ab")
    day_first, month_first = bool((first > 12).any()), bool((second > 12).any())
    if day_first != month_first:
        return day_first
    if not day_first and (matches(parts.field("mark"), r"\.").all() or (first == second).all()):
        return True
    raise InputError(
        f"The dates in the column {name!r}, such as {pc.min(values)}, may have the day or the "
        "month first. Say which: --date-format %d/%m/%Y or --date-format %m/%d/%Y."
    )
