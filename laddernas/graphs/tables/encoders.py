"""A column's cells to feature columns. An encoder is plain JSON, stored with the model."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from laddernas.graphs.graph import Matrix
from laddernas.graphs.tables import values
from laddernas.graphs.tables.values import Column

Encoder = dict[str, Any]

VOCABULARY = {"category": 1_000, "keywords": 5_000, "text": 5_000}
SKEWED = 2.0
FURTHEST = 1e4  # standard deviations: keeps a new graph's outliers finite
CYCLES = (365.2425, 7.0, 1.0)  # days


def fit_number(cells: np.ndarray) -> Encoder:
    """Standardise, after a signed logarithm if skewed. Flags and sparse counts keep their zeros."""
    ordered = np.sort(_single(cells))  # so that no sum depends on the order of the rows
    known = ordered[: np.searchsorted(ordered, np.nan)]
    encoder: Encoder = {"gaps": len(known) < len(cells), "knee": None, "mean": 0.0, "spread": 1.0}
    encoder["filled"] = int(np.count_nonzero(known)) / max(len(known), 1)
    if not len(known):
        return encoder
    zeros = np.searchsorted(known, 0, "right") if known[0] >= 0 else 0
    if (
        zeros + len(known) - np.searchsorted(known, 1) == len(known)
        and known[0] >= 0
        and known[-1] == 1
    ):
        return encoder
    if 2 * zeros > len(known):
        return encoder | {"knee": 1.0 if known[-1] > 1_000 else None}
    mean, spread, skew = _moments(known)
    if abs(skew) > SKEWED:
        sizes = np.sort(np.abs(known[known != 0]))
        encoder["knee"] = float(f"{sizes[len(sizes) // 10]:.1g}")
        mean, spread, _ = _moments(np.arcsinh(known.astype(np.float64) / encoder["knee"]))
    return encoder | {"mean": mean, "spread": spread or 1.0, "filled": 1.0}


def number(encoder: Encoder, cells: np.ndarray) -> list[np.ndarray]:
    """The number, with zero for a gap, and a flag for gaps where training had any."""
    scaled = _single(cells).astype(np.float64)
    gaps = np.isnan(scaled)
    if encoder["knee"]:
        scaled = np.arcsinh(scaled / encoder["knee"])
    scaled -= encoder["mean"]
    scaled /= encoder["spread"]
    scaled[gaps] = 0
    single = scaled.clip(-FURTHEST, FURTHEST, out=scaled).astype(np.float32)
    return [single, gaps.astype(np.float32)] if encoder["gaps"] else [single]


def _single(cells: np.ndarray) -> np.ndarray:
    """Every format's numbers rounded alike, and NaN for what is not finite."""
    with np.errstate(over="ignore"):
        single = cells.astype(np.float32, copy=False)
    infinite = np.isinf(single)
    return np.where(infinite, np.float32("nan"), single) if infinite.any() else single


def _moments(cells: np.ndarray) -> tuple[float, float, float]:
    mean = float(cells.mean(dtype=np.float64))
    centred = cells.astype(np.float64)
    centred -= mean
    squares = centred * centred
    spread = float(squares.mean()) ** 0.5
    squares *= centred
    return mean, spread, float(squares.mean()) / spread**3 if spread else 0.0


def fit_date(days: np.ndarray) -> Encoder:
    known = days[~np.isnan(days)]
    cycles = [c for c in CYCLES if len(known) and np.ptp(known) > c and np.ptp(known % c) > 0]
    return fit_number(days) | {"cycles": cycles}


def date(encoder: Encoder, days: np.ndarray) -> list[np.ndarray]:
    """The trend, and the place in the year, the week and the day."""
    angles = [2 * np.pi * (days % cycle) / cycle for cycle in encoder["cycles"]]
    waves = [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
    return [*number(encoder, days), *(wave.astype(np.float32) for wave in waves)]


def tokens(column: Column, kind: str, separator: str | None) -> tuple[np.ndarray, Column]:
    """The words of a column in lower case, each with its row. A category is one word."""
    if not values.is_list(column):
        column = pc.utf8_normalize(column, "NFC")
        if kind == "text":
            spaced = pc.replace_substring_regex(column, r"(\p{Han})", r" \1 ")
            spaced = pc.replace_substring_regex(spaced, r"[^\pL\pM\pN]+", " ")
            column = pc.split_pattern(spaced, " ")
        elif kind == "keywords":
            bare = pc.replace_substring_regex(column, r"""^\[|\]$""", "")
            column = pc.split_pattern(bare, separator or ",")
    rows = np.arange(len(column))
    if values.is_list(column):
        rows = np.repeat(rows, pc.list_value_length(column).fill_null(0).to_numpy())
        column = pc.utf8_trim(values.text(pc.list_flatten(column), kind), " '\"")
    words = values.trimmed(pc.utf8_lower(column if kind == "text" else values.whole(column)))
    return rows[pc.is_valid(words).to_numpy()], words.drop_null()


def fit_words(rows: np.ndarray, words: Column, kind: str) -> list[str]:
    """The commonest words. One that a single row has teaches nothing, and would expose it."""
    seen, codes = values.distinct(words)
    counts = np.bincount(
        _bag(rows, codes, rows.max(initial=0) + 1, len(seen)).indices, minlength=len(seen)
    )
    table = pa.table({"word": seen, "rows": counts}).filter(counts > 1)
    common = table.sort_by([("rows", "descending"), ("word", "ascending")])[: VOCABULARY[kind]]
    return sorted(common["word"].to_pylist())


def bag(vocabulary: list[str], rows: np.ndarray, words: Column, nodes: int) -> Matrix:
    """A column of ones and zeros for each word."""
    return _bag(
        rows, values.places(words, pa.array(vocabulary, pa.string())), nodes, len(vocabulary)
    )


def _bag(rows: np.ndarray, codes: np.ndarray, nodes: int, width: int) -> sp.csr_array:
    known = codes >= 0
    places = (rows[known].astype(np.int32), codes[known])
    return sp.csr_array((np.ones(known.sum(), bool), places), shape=(nodes, width)).astype(
        np.float32
    )
