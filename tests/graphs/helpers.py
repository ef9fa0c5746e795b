"""A small graph as tables, and ways to compare graphs whatever the order of their rows."""

import io
import zipfile

import numpy as np
import pandas as pd
import scipy.sparse as sp

from laddernas.graphs import load as loading
from laddernas.graphs.options import LoadOptions


def customers(seed=0, n=60):
    rng = np.random.default_rng(seed)
    ids = [f"{3 * i + 1:04d}" for i in range(n)]
    words = ["good", "bad", "late", "fast", "order", "parcel,", "never"]
    nodes = pd.DataFrame(
        {
            "id": ids,
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n)),
            "income": rng.lognormal(8, 1.5, n).round(2),
            "city": rng.choice(["Oslo", "New York", "Zürich"], n),
            "active": rng.random(n) < 0.5,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "note": [" ".join(rng.choice(words, 5)) for _ in ids],
            "label": rng.choice(["stay", "churn", None], n, p=[0.55, 0.35, 0.1]),
        }
    )
    ends = rng.choice(ids, (2, 3 * n))
    weight = rng.uniform(0.5, 3, 3 * n).round(2)
    return nodes, pd.DataFrame({"source": ends[0], "target": ends[1], "weight": weight})


def load(source, *edges, like=None, **options):
    edges = [edge if isinstance(edge, tuple) else (None, edge) for edge in edges]
    return loading.load(source, edges, LoadOptions(**options), like=like)


def saved(folder, name, text):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def dense(x):
    return x.toarray() if sp.issparse(x) else x


def edge_weights(graph, relation=0, rename=str):
    """{(source id, target id): weight}, with an undirected edge's ends in order."""
    found, ids = graph.relations[relation], [rename(id) for id in graph.ids.to_pylist()]
    weights = np.ones(found.edge_index.shape[1]) if found.weight is None else found.weight
    order = tuple if found.directed else lambda pair: tuple(sorted(pair))
    ends = found.edge_index.T.tolist()
    return {order((ids[a], ids[b])): float(w) for (a, b), w in zip(ends, weights, strict=True)}


def essence(graph, rename=str):
    """All that a search can see of a graph, by id."""
    rows = zip(graph.ids.to_pylist(), dense(graph.x).tolist(), graph.y, graph.split, strict=True)
    return {
        "nodes": {rename(id): (x, int(y), int(part)) for id, x, y, part in rows},
        "edges": [edge_weights(graph, at, rename) for at in range(len(graph.relations))],
        "classes": (graph.classes, graph.positive),
    }


def read_as(report):
    return {column.name: column.read_as for column in report.columns}
