"""PATTERN, a data set of many small graphs: generated from its recipe, or as PyG publishes it.

Dwivedi et al., "Benchmarking Graph Neural Networks" (2020). A node's label says whether it belongs
to a pattern that was planted in a random graph of communities.
"""

import pickle
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from laddernas.errors import InputError
from laddernas.graphs.graph import TEST, TRAIN, VALIDATION, Graph, Relation

COMMUNITIES, PATTERNS, VALUES = 5, 100, 3
SMALLEST, LARGEST = 5, 35  # nodes in a community or a pattern
WITHIN, BETWEEN, PATTERN_LINK = 0.5, 0.35, 0.5
PARTS = (TRAIN,) * 5 + (VALIDATION, TEST)  # the published proportions: 10,000 / 2,000 / 2,000


class SmallGraph(NamedTuple):
    x: np.ndarray  # (nodes, 3), one-hot
    edge_index: np.ndarray  # (2, edges), each edge once
    y: np.ndarray
    part: int


def generate(graphs: int = 1400, seed: int = 0) -> Graph:
    """Draw graphs by the published recipe. Of every seven, five train, one validates, one tests."""
    if graphs < len(PARTS):
        raise InputError(f"PATTERN needs at least {len(PARTS)} graphs to split, not {graphs}.")
    rng = np.random.default_rng(seed)
    patterns = [
        (rng.integers(VALUES, size=size), rng.random((size, size)) < PATTERN_LINK)
        for size in rng.integers(SMALLEST, LARGEST + 1, size=PATTERNS)
    ]
    return _union(
        [
            _plant(*patterns[rng.integers(PATTERNS)], PARTS[index % len(PARTS)], rng)
            for index in range(graphs)
        ]
    )


def from_pyg(root: Path) -> Graph:
    """The published graphs, from PyG's folder layout under `root`, downloaded if absent.

    `GNNBenchmarkDataset` would fall back to unpickling the download, so only its address is used.
    """
    import torch

    file = root / "PATTERN" / "raw" / "PATTERN_v2.pt"
    if not file.exists():
        _download(file)
    try:
        parts = torch.load(file, weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{file} is damaged or holds more than tensors. Delete it to download it again."
        ) from error
    graphs = []
    for part, records in zip((TRAIN, VALIDATION, TEST), parts, strict=True):
        for record in records:
            x, edge_index, y = (record[key].numpy() for key in ("x", "edge_index", "y"))
            graphs.append(SmallGraph(x, edge_index[:, edge_index[0] < edge_index[1]], y, part))
    return _union(graphs)


def _download(file: Path) -> None:
    from torch_geometric.data import download_url
    from torch_geometric.datasets import GNNBenchmarkDataset

    url = GNNBenchmarkDataset.urls["PATTERN"]
    archive = file.with_suffix(".zip")
    try:
        download_url(url, str(file.parent), log=False, filename=archive.name)
        with zipfile.ZipFile(archive) as files:
            files.extract(file.name, file.parent)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Could not download PATTERN from {url}: {error}. Put {file.name} in {file.parent}."
        ) from error
    finally:
        archive.unlink(missing_ok=True)


def _plant(
    values: np.ndarray, links: np.ndarray, part: int, rng: np.random.Generator
) -> SmallGraph:
    """One graph of communities around a pattern, which brings its own values and inner links."""
    sizes = rng.integers(SMALLEST, LARGEST + 1, size=COMMUNITIES)
    community = np.repeat(np.arange(COMMUNITIES), sizes)
    others = len(community)
    nodes = others + len(values)
    chance = np.full((nodes, nodes), PATTERN_LINK)
    chance[:others, :others] = np.where(community[:, None] == community, WITHIN, BETWEEN)
    linked = rng.random((nodes, nodes)) < chance
    linked[others:, others:] = links
    values = np.concatenate([rng.integers(VALUES, size=others), values])
    order = rng.permutation(nodes)  # so that a node's position says nothing of its label
    edge_index = np.sort(np.argsort(order)[np.stack(np.triu(linked, 1).nonzero())], axis=0)
    return SmallGraph(np.eye(VALUES)[values[order]], edge_index, order >= others, part)


def _union(graphs: list[SmallGraph]) -> Graph:
    sizes = [len(graph.y) for graph in graphs]
    starts = np.cumsum([0, *sizes])
    edge_index = np.hstack(
        [graph.edge_index + start for graph, start in zip(graphs, starts[:-1], strict=True)]
    )
    return Graph(
        x=np.vstack([graph.x for graph in graphs]).astype(np.float32),
        y=np.concatenate([graph.y for graph in graphs]).astype(np.int64),
        split=np.repeat([graph.part for graph in graphs], sizes).astype(np.int8),
        relations=(Relation("edges", edge_index),),
        classes=("0", "1"),
        ids=pa.array(np.arange(starts[-1])).cast(pa.string()),
        positive=1,
        graph_id=np.repeat(np.arange(len(graphs)), sizes),
    )
