"""A seeded, stratified draw that depends neither on the order of the rows nor on the ids.

A node's lot is a hash of its features and of its place in the graph. Ids only tell apart nodes
that are alike in both, so renaming can do no more than swap such twins.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from laddernas.graphs.graph import TEST, TRAIN, VALIDATION, Graph, Matrix
from laddernas.graphs.merging import run_starts

SHARES = {TRAIN: 0.6, VALIDATION: 0.2, TEST: 0.2}
ROUNDS = 3  # how many hops of a node's surroundings its lot depends on
BLOCK = 1 << 20  # values hashed at a time


def draw(graph: Graph, rows: np.ndarray, parts: Sequence[int], seed: int) -> np.ndarray:
    """One of `parts` for each of `rows`: by class, or by graph where there are many graphs."""
    prints, ids, strata = _fingerprints(graph)[rows], graph.ids.take(rows), graph.y[rows]
    if not by_graph(graph, rows):
        return _deal(prints, ids, strata, parts, seed)
    assert graph.graph_id is not None
    _, member = np.unique(graph.graph_id[rows], return_inverse=True)
    firsts = pa.table({"graph": member, "id": ids}).group_by("graph").aggregate([("id", "min")])
    sums = np.zeros(len(firsts), np.uint64)
    np.add.at(sums, member, prints)
    first_ids = firsts.sort_by("graph")["id_min"]
    return _deal(sums, first_ids, np.zeros(len(sums), np.int64), parts, seed)[member]


def by_graph(graph: Graph, rows: np.ndarray) -> bool:
    return graph.graph_id is not None and len(np.unique(graph.graph_id[rows])) >= len(SHARES)


def _deal(
    prints: np.ndarray, ids: pa.Array, strata: np.ndarray, parts: Sequence[int], seed: int
) -> np.ndarray:
    # Twins get different lots, or they would all fall into one part.
    table = pa.table({"stratum": strata, "print": prints, "id": ids})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    prints, strata = prints[order], strata[order]
    twin = _places(run_starts(prints) | run_starts(strata)).astype(np.uint64)
    lots = _mix(_mix(prints + np.uint64(seed)) + twin)
    order = order[np.lexsort((lots, strata))]
    first = run_starts(strata)
    sizes = np.diff(np.flatnonzero(first), append=len(strata))
    size, place = np.repeat(sizes, sizes), _places(first)
    # From the end of each class, each later part gets its share: at least one, if one is spare.
    dealt, end = np.full(len(order), parts[0], np.int8), size
    for number in reversed(range(1, len(parts))):
        share = SHARES[parts[number]] / sum(SHARES[part] for part in parts)
        start = end - np.where(size > number, np.maximum(np.rint(size * share), 1), 0)
        dealt[order[(place >= start) & (place < end)]] = parts[number]
        end = start
    return dealt


def _places(first: np.ndarray) -> np.ndarray:
    """Each item's place in its run."""
    index = np.arange(len(first))
    return index - np.maximum.accumulate(np.where(first, index, 0))


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


def _fingerprints(graph: Graph) -> np.ndarray:
    """Weisfeiler-Lehman colours, summed in integers so that the order of a sum cannot matter."""
    prints = _mix(_feature_hashes(graph.x))
    for _ in range(ROUNDS):
        around = np.zeros_like(prints)
        for relation in graph.relations:
            source, target = relation.edge_index
            if relation.things is None:
                _gather(around, source, prints, target)
                _gather(around, target, prints, source)
            else:
                things = np.zeros(relation.things, np.uint64)
                _gather(things, target, prints, source)
                _gather(around, source, _mix(things), target)
        prints = _mix(prints + _mix(around))
    return prints


def _gather(sums: np.ndarray, into: np.ndarray, values: np.ndarray, of: np.ndarray) -> None:
    for start in range(0, len(into), BLOCK):
        np.add.at(sums, into[start : start + BLOCK], values[of[start : start + BLOCK]])


def _feature_hashes(x: Matrix) -> np.ndarray:
    """The same for a dense matrix and a sparse one."""
    columns = _mix(np.arange(x.shape[1], dtype=np.uint64))

    def bits(values: np.ndarray) -> np.ndarray:
        return (values + np.float32(0)).view(np.uint32).astype(np.uint64)  # -0.0 becomes 0.0

    if not isinstance(x, np.ndarray):
        return sp.csr_array((bits(x.data), x.indices, x.indptr), shape=x.shape) @ columns
    blocks = np.array_split(x, 1 + x.size // BLOCK)
    return np.concatenate([np.einsum("ij,j->i", bits(block), columns) for block in blocks])
