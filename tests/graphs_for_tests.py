"""Small generated graphs."""

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from laddernas.graphs.graph import Graph, Relation


def edges_among(y, count, rng, homophily=0.8):
    source, target = rng.integers(len(y), size=(2, 8 * count))
    wanted = rng.random(len(source)) < np.where(y[source] == y[target], homophily, 1 - homophily)
    pairs = np.sort(np.stack([source, target])[:, wanted & (source != target)][:, :count], 0)
    return np.unique(pairs, axis=1)


def communities(nodes=240, classes=3, features=48, train=0.25, seed=0, sparse=False, y=None):
    """Classes that show in the features and in two relations."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=nodes) if y is None else y
    if sparse:
        topics = rng.random((classes, features)) < 0.2
        x = sp.csr_array(rng.random((nodes, features)) < 0.03 + 0.1 * topics[y], dtype=np.float32)
    else:
        x = 0.35 * rng.normal(size=(classes, features))[y] + rng.normal(size=(nodes, features))
        x = x.astype(np.float32)
    split = np.searchsorted([train, (1 + train) / 2], rng.random(nodes)).astype(np.int8)
    relations = (
        Relation("cites", edges_among(y, 2 * nodes, rng), directed=True),
        Relation("knows", edges_among(y, nodes, rng)),
    )
    names = (*"abcdefgh", *map(str, range(classes)))[:classes]
    ids = pa.array(map(str, range(nodes)))
    return Graph(x, y, split, relations, names, ids, positive=1 if classes == 2 else None)
