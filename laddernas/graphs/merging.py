"""Rows of edges, as they were listed, to a `Relation` without repeats or self-loops."""

from dataclasses import dataclass, fields, replace

import numpy as np

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.graph import TRAIN, Relation
from laddernas.graphs.reading import Reading


@dataclass(frozen=True)
class EdgeRows:
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    features: np.ndarray | None = None
    period: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> EdgeRows:
        if rows.dtype == bool and rows.all():
            return self
        columns = (getattr(self, field.name) for field in fields(self))
        return EdgeRows(*(None if c is None else c[rows] for c in columns))  # type: ignore[arg-type]


def usable(rows: EdgeRows, name: str, reading: Reading, loops: bool = False) -> EdgeRows:
    """Without self-loops and edges of no weight."""
    limits.check(len(rows.source), limits.EDGES, f"edges in {name}")
    keep = np.ones(len(rows.source), bool) if loops else rows.source != rows.target
    reading.count(int((~keep).sum()), f"Self-loops left out of {name}")
    if rows.weight is not None:
        bad = ~np.isfinite(rows.weight) | (rows.weight < 0)
        if bad.any():
            raise InputError(
                f"{name} has the edge weight {rows.weight[bad][0]:g}. "
                "Weights must be finite and not negative: mend them, or leave them out."
            )
        reading.count(int((rows.weight == 0).sum()), f"Edges of weight 0 left out of {name}")
        keep &= rows.weight > 0
    return rows[keep]


def relation(
    name: str, rows: EdgeRows, directed: bool | None, reading: Reading, one_way: bool = False
) -> Relation:
    """Merge repeats, summing their weights.

    Unless `directed` settles it, edges have a direction when some are listed both ways and some
    are not. Edges that are all listed once may be in the order of the ids, which must not become
    a feature: they have a direction only if `one_way` says so.
    """
    if reading.like is not None:
        directed = next(
            (r["directed"] for r in reading.like["relations"] if r["name"] == name), None
        )
    keys, merged = _merged(_pair_keys(rows), rows)
    reading.count(len(rows.source) - len(keys), "Repeated edges, summed as weights")
    some_return, mirrored = _returns(keys, merged)
    if directed is None:
        directed = not mirrored and (some_return or one_way)
    backward = (keys & 1).astype(bool)
    keys >>= 1
    if not directed and (some_return or rows.period is not None):
        keys, merged = _merged(keys, merged, np.maximum if mirrored else np.add)
    ends = _ends(keys)
    if directed:
        higher = ends[1, backward]
        ends[1, backward] = ends[0, backward]
        ends[0, backward] = higher
    return _relation(name, ends, merged, directed=directed)


def meta_path(name: str, rows: EdgeRows, things: int) -> Relation:
    keys, merged = _merged(rows.source.astype(np.int64) << 31 | rows.target, rows)
    return _relation(name, _ends(keys), merged, things=things)


def some_return(rows: EdgeRows) -> bool:
    """Whether any edge is listed both ways."""
    return _returns(*_merged(_pair_keys(rows), rows))[0]


def run_starts(ordered: np.ndarray) -> np.ndarray:
    """A mask of the first of each run of equal values."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return first


def _pair_keys(rows: EdgeRows) -> np.ndarray:
    """The lower end, the higher end, and a bit for the direction, so that a pair sorts together."""
    keys = np.minimum(rows.source, rows.target).astype(np.int64, copy=False)
    keys <<= 31
    keys |= np.maximum(rows.source, rows.target)
    keys <<= 1
    keys |= rows.source > rows.target
    return keys


def _ends(keys: np.ndarray) -> np.ndarray:
    ends = np.empty((2, len(keys)), np.int64)
    np.right_shift(keys, 31, out=ends[0])
    np.bitwise_and(keys, 2**31 - 1, out=ends[1])
    return ends


@dataclass(frozen=True)
class _Values:
    weight: np.ndarray
    features: np.ndarray | None
    period: np.ndarray | None


def _merged(
    keys: np.ndarray, rows: EdgeRows | _Values, combine: np.ufunc = np.add
) -> tuple[np.ndarray, _Values]:
    """Distinct keys in order. Only the repeats of an edge's first period count, so none leaks."""
    weight, features, period = rows.weight, rows.features, rows.period
    if weight is None and features is None and period is None:
        keys.sort()
        repeats = np.flatnonzero(keys[1:] == keys[:-1])
        counts = np.ones(len(keys) - len(repeats), np.float32)
        np.add.at(counts, repeats - np.arange(len(repeats)), 1)
        return np.delete(keys, repeats), _Values(counts, None, None)
    order = np.argsort(keys) if period is None else np.lexsort((period, keys))
    if period is not None:
        first = run_starts(keys[order])
        order = order[period[order] == period[order[first]][np.cumsum(first) - 1]]
    keys = keys[order]
    starts = np.flatnonzero(run_starts(keys))
    weight = np.ones(len(keys), np.float32) if weight is None else weight[order]
    if len(starts) < len(keys):
        weight = combine.reduceat(weight, starts, dtype=np.float64)
    if features is not None:
        sums = np.add.reduceat(features[order], starts, dtype=np.float64)
        features = (sums / np.diff(starts, append=len(keys))[:, None]).astype(np.float32)
    values = _Values(np.minimum(weight, 3e38).astype(np.float32, copy=False), features, None)
    return keys[starts], values if period is None else replace(values, period=period[order[starts]])


def _returns(keys: np.ndarray, values: _Values) -> tuple[bool, bool]:
    """Whether some edges of the training period are listed both ways, and whether all are alike."""
    weight = values.weight
    if values.period is not None:
        keys, weight = keys[values.period == TRAIN], weight[values.period == TRAIN]
    both = (keys[1:] ^ keys[:-1]) == 1  # neighbours that differ only in the direction bit
    everyone = 2 * int(both.sum()) == len(keys)
    return bool(both.any()), everyone and np.array_equal(weight[::2], weight[1::2])


def _relation(
    name: str, ends: np.ndarray, values: _Values, directed: bool = False, things: int | None = None
) -> Relation:
    weight = None if (values.weight == 1).all() else values.weight
    return Relation(name, ends, weight, values.features, values.period, directed, things)
