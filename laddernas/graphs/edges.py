"""Questions about a graph's edges, answered without building a meta-path where possible."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from laddernas.errors import InputError
from laddernas.graphs import limits
from laddernas.graphs.facts import Facts, RelationFacts
from laddernas.graphs.graph import TEST, TRAIN, VALIDATION, Graph, Relation
from laddernas.graphs.merging import run_starts

EXACT_STEPS = 400_000_000  # node-thing-node walks that counting may take; past it, a sample
BLOCK_STEPS = 10_000_000


def pairs(relation: Relation, nodes: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Node-to-node edges and their weights: each undirected edge once, directed ones as they are.

    A meta-path is built, and a pair weighs as much as the things that it shares.
    """
    if relation.things is None:
        return relation.edge_index, relation.weight
    if walks(relation) // 2 > limits.META_PATH_PAIRS:
        raise InputError(
            f"The meta-path {relation.name} has up to {walks(relation) // 2:,} pairs, too many for "
            "a model that needs them as edges. Choose another model, or leave this relation out."
        )
    links = _links(relation, nodes, np.float32)
    shared = sp.triu(links @ links.T, k=1, format="csr").sorted_indices().tocoo()
    weight = None if (shared.data == 1).all() else shared.data
    return np.stack([shared.row, shared.col]).astype(np.int64), weight


def walks(relation: Relation) -> int:
    """How many node-thing-node walks a meta-path has; none for plain edges."""
    return 0 if relation.things is None else int((np.bincount(relation.edge_index[1]) ** 2).sum())


def is_estimated(relations: Sequence[Relation]) -> bool:
    return _stride(relations) > 1


def _stride(relations: Sequence[Relation]) -> int:
    return 1 + sum(map(walks, relations)) // EXACT_STEPS


def facts(graph: Graph) -> Facts:
    relations = [
        RelationFacts(
            name=r.name,
            edges=_count([r], graph.nodes),
            directed=r.directed,
            meta_path=r.things is not None,
        )
        for r in graph.relations
    ]
    known = graph.y[np.isin(graph.split, (TRAIN, VALIDATION))]
    return Facts(
        nodes=graph.nodes,
        edges=relations[0].edges if len(relations) == 1 else _count(graph.relations, graph.nodes),
        features=graph.x.shape[1],
        classes=len(graph.classes),
        relations=relations,
        train=len(graph.rows(TRAIN)),
        validation=len(graph.rows(VALIDATION)),
        test=len(graph.rows(TEST)),
        class_counts=np.bincount(known, minlength=len(graph.classes)).tolist(),
        validation_classes=len(np.unique(graph.y[graph.rows(VALIDATION)])),
        graphs=1 if graph.graph_id is None else len(np.unique(graph.graph_id)),
    )


def _links(relation: Relation, nodes: int, dtype: type) -> sp.csr_array:
    source, target = relation.edge_index
    weight = np.ones(len(source)) if relation.weight is None else relation.weight
    shape = (nodes, nodes if relation.things is None else relation.things)
    return sp.csr_array((weight.astype(dtype), (source, target)), shape=shape)


def _count(relations: Sequence[Relation], nodes: int) -> int:
    """Distinct undirected pairs."""
    if any(r.things is not None for r in relations):
        return _count_by_rows(relations, nodes)
    if len(relations) <= 1 and not any(r.directed for r in relations):
        return sum(r.edge_index.shape[1] for r in relations)
    keys = np.concatenate(
        [
            np.minimum(*r.edge_index).astype(np.int64) * nodes + np.maximum(*r.edge_index)
            for r in relations
        ]
    )
    keys.sort()
    return int(run_starts(keys).sum())


def _count_by_rows(relations: Sequence[Relation], nodes: int) -> int:
    """Count a block of nodes' neighbours at a time, as one product `left @ right`."""
    itself = sp.eye_array(nodes, dtype=bool, format="csr")
    lefts, rights = [itself], [itself]
    for relation in relations:
        links = _links(relation, nodes, bool)
        lefts.append(links + links.T if relation.things is None else links)
        rights.append(itself if relation.things is None else links.T)
    left, right = sp.hstack(lefts, format="csr"), sp.vstack(rights, format="csr")
    steps = left @ np.diff(right.indptr).astype(np.int64)
    stride = _stride(relations)
    rows = np.argsort(steps, kind="stable")[min(stride, nodes) // 2 :: stride]
    blocks = np.flatnonzero(run_starts(np.cumsum(steps[rows]) // BLOCK_STEPS))[1:]
    neighbours = sum((left[block] @ right).nnz for block in np.split(rows, blocks)) - len(rows)
    return neighbours * nodes // (2 * len(rows))
