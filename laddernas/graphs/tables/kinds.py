"""What kind of feature a column is, judged by its cells and its name. No label is consulted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.tables import encoders, names, values
from laddernas.graphs.tables.encoders import Encoder
from laddernas.graphs.tables.values import MOSTLY, Column, Spelling

NUMBER_LIST = r"^[\[({]\s*(-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?([\s,;]+|[\])}]$))*[\])}]?$"
FEW_ROWS = 20  # below this, values may all differ by chance


def left_out(why: str) -> Encoder:
    return {"kind": "left out", "why": why}


def is_identifier(column: Column, name: str, ids: pa.Array) -> bool:
    """A copy of the ids, a column named like an id whose cells differ, or one that counts rows."""
    if not values.is_text(column) and not values.is_number(column):
        return False
    if all(
        values.text(column[:end], name).equals(pa.chunked_array([ids[:end]])) for end in (1, None)
    ):
        return True
    if names.is_id(name) or names.key(name) in names.ROW_NUMBER:
        filled = len(column) - column.null_count
        different = filled > 0 and pc.count_distinct(column).as_py() >= MOSTLY * filled
        return different and not values.has_fractions(column, name)
    if len(column) < FEW_ROWS or column.null_count:
        return False
    if values.is_text(column) and values.matches(column, r"^\d{1,15}(\.0)?$").all():
        column = column.cast(pa.float64())
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return False
    low, high = pc.min_max(column).as_py().values()
    if not len(column) - 1 <= high - low < len(column) / MOSTLY or low % 1 or high % 1:
        return False
    return bool(pc.count_distinct(column).as_py() == len(column))


def kind_of(column: Column, name: str, spelling: Spelling) -> Encoder:
    """The kind, with the separator of keywords, or why the column is left out."""
    if column.null_count == len(column):
        return left_out("empty")
    if values.is_list(column):
        return _list_kind(column)
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        return left_out(f"of type {column.type}")
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return {"kind": "date"}
    code = bool(names.words(name) & names.CODE) and not values.has_fractions(column, name)
    if values.is_number(column) and not code:
        return {"kind": "number"}
    rows, column = len(column), values.text(column, name).drop_null()
    seen = pc.unique(column)
    if values.matches(seen, NUMBER_LIST).all() and values.matches(seen, r"^[^(]|[\s,]").any():
        return _list_kind(number_lists(column))
    if not code:
        if values.dates(column, name, spelling).share >= MOSTLY:
            return {"kind": "date"}
        if values.numbers(column, name, spelling).share >= MOSTLY:
            return {"kind": "number"}
    if len(seen) == 1:  # with blanks beside it, a tick
        return {"kind": "category"} if len(column) < rows else left_out("one value")
    return _words_kind(column, seen)


def _list_kind(column: Column) -> Encoder:
    items, lengths = pc.list_flatten(column), pc.unique(pc.list_value_length(column)).drop_null()
    if pa.types.is_nested(items.type):
        return left_out("lists of lists")
    sizes = set(lengths.to_pylist()) - {0}
    return {"kind": "list" if values.is_number(items) and len(sizes) == 1 else "keywords"}


def _words_kind(column: Column, seen: pa.Array) -> Encoder:
    for separator in "|;,":
        if values.matches(seen, rf"[{separator}]|^\[.*\]$").mean() >= 0.1 and (
            values.matches(seen, f"[{separator}]").any()
        ):
            _, pieces = encoders.tokens(pa.chunked_array([seen]), "keywords", separator)
            short = values.matches(pieces, r"(\s+\S+){3}").mean() < 0.1
            if short and pc.count_distinct(pieces).as_py() < 0.7 * len(pieces):
                return {"kind": "keywords", "separator": separator}
    phrases = values.matches(seen, r"\s|\p{Han}{5}").mean() > 0.3
    long = values.matches(seen, r"(\s+\S+){3}").mean() > 0.5
    if len(seen) <= len(column) / 2 and not (long and len(seen) > 50):
        return {"kind": "category"}
    if not phrases and len(seen) >= MOSTLY * len(column):
        return left_out("an identifier: nearly all its values differ")
    return {"kind": "text" if phrases or len(column) > FEW_ROWS else "category"}


def number_lists(column: Column) -> Column:
    """Lists of numbers, also from text such as [1, 2.5]."""
    if values.is_list(column):
        return column
    spaced = pc.replace_substring_regex(column, r"[\[\](){},;\s]+", " ")
    return pc.split_pattern(values.trimmed(spaced), " ").cast(pa.list_(pa.float64()))


def matrix(column: Column, name: str, width: int | None) -> np.ndarray:
    """(rows, width) of a list column, with NaN where a row has no list."""
    try:
        lists = number_lists(column)
        items = pc.list_flatten(lists).cast(pa.float32(), safe=False).to_numpy()
    except pa.ArrowException as error:
        raise InputError(f"The column {name!r} must hold lists of numbers.") from error
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    width = width or int(lengths.max())
    if (other := lengths[(lengths != width) & (lengths > 0)]).size:
        raise InputError(f"The column {name!r} has a list of {other[0]} numbers, not {width}.")
    limits.check(width, limits.FEATURES, f"numbers in each list of {name!r}")
    limits.check_unpacked(f"The column {name!r}", items.nbytes, 4 * width * len(lengths))
    if len(items) == width * len(lengths):
        return items.reshape(-1, width)
    full = np.full((len(lengths), width), np.nan, np.float32)
    full[lengths > 0] = items.reshape(-1, width)
    return full
