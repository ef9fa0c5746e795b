"""The split that a node table holds: in a column of parts, in masks, or in dates."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddernas.errors import InputError
from laddernas.graphs.drawing import SHARES
from laddernas.graphs.graph import TEST, TRAIN, UNUSED, VALIDATION
from laddernas.graphs.reading import Reading
from laddernas.graphs.report import listed
from laddernas.graphs.tables import names, values
from laddernas.graphs.tables.table import Table

PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}
NO_PART = {"unused", "none", "unlabelled", "unlabeled", "predict", *map(names.key, values.GAPS)}
NUMBERED = {"0": TRAIN, "1": VALIDATION, "2": TEST}
MASKS = {form.format(word): part for word, part in PARTS.items() for form in ("{}mask", "is{}")}


def split_columns(table: Table, reading: Reading) -> list[str]:
    """Every column that holds a split, used or not: none may become a feature."""
    chosen = reading.options.split_column
    return list(
        dict.fromkeys(
            [
                *([table.column(chosen, "--split-column")] if chosen else []),
                *table.usual({"split", "datasplit", "fold", *MASKS}),
                *(name for name in table.columns if _holds_parts(table, name)),
            ]
        )
    )


def _holds_parts(table: Table, name: str) -> bool:
    column = table.columns[name]
    if not values.is_text(column) or len(pc.unique(column[:1000])) > 20:
        return False
    words = {names.key(word) for word in pc.unique(column).drop_null().to_pylist()} - NO_PART
    parts = {PARTS[word] for word in words if word in PARTS}
    if names.key(name) in names.SPLIT:
        return bool(parts)
    return words <= set(PARTS) and len(parts) > 1


def given(table: Table, columns: list[str], reading: Reading) -> np.ndarray:
    """Each row's part, from the named column, or the one of `columns` that --split picks."""
    split, options = np.full(len(table), UNUSED, np.int8), reading.options
    masks = [name for name in columns if names.key(name) in MASKS]
    stored = [name for name in columns if _holds_parts(table, name) or names.key(name) == "split"]
    if options.split_column:
        stored, masks = columns[:1], [name for name in masks if name == columns[0]]
        stored = [] if masks else stored
    if options.split >= max(len(stored), 1):
        raise InputError(f"There is no split {options.split}: {table.name} holds {len(stored)}.")
    if stored:
        reading.split = f"from the column {stored[options.split]}"
        return _parts(table, stored[options.split])
    for name in masks:
        mask = values.numbers(table.columns[name], name, table.spelling).values == 1
        if (split[mask] != UNUSED).any():
            raise InputError(f"The columns {listed(masks)} put a row in two parts of the split.")
        split[mask] = MASKS[names.key(name)]
        reading.split = f"from the columns {listed(masks)}"
    return split


def _parts(table: Table, name: str) -> np.ndarray:
    seen, codes = values.distinct(values.whole(values.text(table.columns[name], name)))
    words = [word if word == "-1" else names.key(word) for word in seen.to_pylist()]
    parts = NUMBERED if set(words) - NO_PART - {"-1"} == set(NUMBERED) else PARTS
    if other := sorted(set(words) - set(parts) - NO_PART - {"-1"}):
        raise InputError(
            f"The split column {name!r} holds {listed(other, 3)}. It may hold train, validation, "
            "test or a blank. For dates use --split-date, and to ignore it, --exclude."
        )
    return np.array([*(parts.get(word, UNUSED) for word in words), UNUSED], np.int8)[codes]


@dataclass(frozen=True)
class Calendar:
    """When the validation and the test period begin, as dates or as plain numbers."""

    starts: list[float]
    dates: bool

    def periods(self, table: Table, name: str) -> np.ndarray:
        """What has no date is seen in the last period only."""
        times, dates = _times(table, name)
        if dates != self.dates and not np.isnan(times).all():
            raise InputError(
                f"The column {name!r} of {table.name} and the nodes' dates must both hold dates, "
                "or both numbers. Write them alike, or leave it out with --exclude."
            )
        return np.searchsorted(self.starts, times, "right").astype(np.int8)


def by_date(
    table: Table, name: str, labelled: np.ndarray, reading: Reading
) -> tuple[Calendar, np.ndarray, np.ndarray]:
    """The calendar, each row's period, and the split. Rows of one date stay in one period."""
    times, dates = _times(table, name)
    undated, options = np.isnan(times), reading.options
    reading.count(int(undated.sum()), f"Nodes with no {name}, which are only predicted")
    known = np.sort(times[labelled & ~undated])
    steps = np.unique(known)
    if len(steps) < 3:
        raise InputError(f"A split by {name!r} needs labels of at least three different dates.")
    asked = [
        None if start is None else _start(start, dates, table)
        for start in (options.validation_from, options.test_from)
    ]
    validation, test = asked
    if test is None:
        later = known if validation is None else known[known >= validation]
        test = _cut(
            later, 1 - SHARES[TEST] if validation is None else 0.5, 2 if validation is None else 1
        )
    if validation is None:
        validation = _cut(known[known < test], SHARES[TRAIN] / (1 - SHARES[TEST]), 1)
    if not validation < test:
        raise InputError(f"No labels of {name!r} lie between --validation-from and --test-from.")
    calendar = Calendar([validation, test], dates)
    shown = [_shown(start, dates) for start in calendar.starts]
    reading.split = f"by {name}: validation from {shown[0]}, test from {shown[1]}"
    period = calendar.periods(table, name)
    return calendar, period, np.where(undated, UNUSED, period).astype(np.int8)


def _cut(ordered: np.ndarray, share: float, steps_before: int) -> float:
    """The time with `share` of the labels before it, and at least so many different times."""
    steps = np.unique(ordered)
    if len(steps) <= steps_before:
        raise InputError("--validation-from or --test-from leaves a period without labels.")
    return float(
        max(ordered[min(round(share * len(ordered)), len(ordered) - 1)], steps[steps_before])
    )


def _times(table: Table, name: str) -> tuple[np.ndarray, bool]:
    column = table.columns[name]
    dated = None if values.is_number(column) else values.dates(column, name, table.spelling)
    parsed = dated if dated and dated.share else values.numbers(column, name, table.spelling)
    if parsed.unread is not None:
        raise InputError(
            f"The column {name!r} of {table.name} holds {parsed.unread[:40]!r}, which is not a "
            "date. Mend it, or give --date-format."
        )
    return parsed.values.astype(np.float64), parsed is dated


def _start(written: str, dates: bool, table: Table) -> float:
    parse = values.dates if dates else values.numbers
    start = parse(pa.chunked_array([[written]]), "the option", table.spelling).values[0]
    if np.isnan(start):
        wanted = "a date such as 2024-12-31" if dates else "a number"
        raise InputError(f"A period cannot start at {written!r}: give {wanted}.")
    return float(start)


def _shown(time: float, dates: bool) -> str:
    if not dates:
        return f"{time:.15g}"
    return str(np.datetime64(round(time * 86_400), "s")).removesuffix("T00:00:00")
