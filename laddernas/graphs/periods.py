"""A split by date: each period sees only the nodes and edges that existed by its end."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from laddernas.graphs.graph import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION, Graph, Relation

PERIODS = (TRAIN, VALIDATION, TEST)


def unrolled(graph: Graph) -> tuple[Graph, np.ndarray]:
    """The disjoint union of the graph as each period saw it, and each node's row in its own period.

    A copy keeps only its own period's part of the split. Training labels stay in `y` in the later
    copies, as known labels. A graph that is not split by date comes back as it is.
    """
    if graph.period is None:
        return graph, np.arange(graph.nodes)
    seen = np.stack([graph.period <= period for period in PERIODS])
    copy, node = np.nonzero(seen)
    row = np.where(seen, np.cumsum(seen).reshape(seen.shape) - 1, -1)  # (periods, nodes)
    own = graph.period[node] == copy
    union = replace(
        graph,
        x=graph.x[node] if isinstance(graph.x, np.ndarray) else sp.csr_array(graph.x[node]),
        y=np.where(own | (graph.split[node] == TRAIN), graph.y[node], UNLABELLED),
        split=np.where(own, graph.split[node], UNUSED).astype(np.int8),
        relations=tuple(_copies(relation, row) for relation in graph.relations),
        ids=graph.ids.take(node),
        period=None,
        graph_id=copy,
    )
    return union, row[graph.period, np.arange(graph.nodes)]


def _copies(relation: Relation, row: np.ndarray) -> Relation:
    source, target = relation.edge_index
    ends, kept = [], []
    for period in PERIODS:
        start = row[period, source]
        end = row[period, target] if relation.things is None else target + period * relation.things
        exists = (start >= 0) & (end >= 0)
        if relation.period is not None:
            exists &= relation.period <= period
        ends.append(np.stack([start[exists], end[exists]]))
        kept.append(np.flatnonzero(exists))
    edges = np.concatenate(kept)
    return replace(
        relation,
        edge_index=np.concatenate(ends, axis=1),
        weight=None if relation.weight is None else relation.weight[edges],
        features=None if relation.features is None else relation.features[edges],
        period=None,
        things=None if relation.things is None else len(PERIODS) * relation.things,
    )
