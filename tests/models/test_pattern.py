import numpy as np
import pytest
import torch

from laddernas.errors import InputError
from laddernas.graphs import pattern
from laddernas.graphs.graph import TEST, TRAIN, VALIDATION


def test_generated_graphs_follow_the_recipe():
    graph = pattern.generate(140)
    source, target = graph.relations[0].edge_index
    assert (source < target).all()
    assert (graph.graph_id[source] == graph.graph_id[target]).all()
    inside, outside = (np.bincount(graph.graph_id, graph.y == label) for label in (1, 0))
    assert 5 <= inside.min() <= inside.max() <= 35
    assert 25 <= outside.min() <= outside.max() <= 175
    edges = np.bincount(graph.y[source] + graph.y[target])
    assert edges[2] / (inside * (inside - 1) / 2).sum() == pytest.approx(0.5, abs=0.02)
    assert edges[1] / (inside * outside).sum() == pytest.approx(0.5, abs=0.01)
    # About 22% of the pairs among five communities lie within one.
    assert edges[0] / (outside * (outside - 1) / 2).sum() == pytest.approx(0.383, abs=0.01)
    assert graph.x.mean(0) == pytest.approx([1 / 3] * 3, abs=0.02)


def test_the_split_is_by_graph_and_the_seed_decides_everything():
    graph = pattern.generate(14, seed=1)
    parts = [set(graph.graph_id[graph.rows(part)]) for part in (TRAIN, VALIDATION, TEST)]
    assert [len(part) for part in parts] == [10, 2, 2]
    assert len(set.union(*parts)) == 14
    edges = [pattern.generate(14, seed).relations[0].edge_index for seed in (1, 2)]
    assert np.array_equal(graph.relations[0].edge_index, edges[0])
    assert not np.array_equal(*edges)


def save(root, content):
    folder = root / "PATTERN" / "raw"
    folder.mkdir(parents=True)
    torch.save(content, folder / "PATTERN_v2.pt")


def test_the_raw_file_gives_the_graphs_that_pygs_loader_gives(tmp_path):
    from torch_geometric.datasets import GNNBenchmarkDataset

    record = {
        "x": torch.eye(3),
        "edge_index": torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]),
        "y": torch.tensor([0, 1, 0]),
    }
    save(tmp_path, [[record, record], [record], [record]])
    graph = pattern.from_pyg(tmp_path)
    training = GNNBenchmarkDataset(str(tmp_path), "PATTERN", "train")
    assert graph.y[graph.rows(TRAIN)].tolist() == training.y.tolist()
    assert graph.split.tolist() == [TRAIN] * 6 + [VALIDATION] * 3 + [TEST] * 3
    assert graph.relations[0].edge_index[:, -2:].tolist() == [[9, 10], [10, 11]]


def test_a_file_that_needs_unpickling_is_refused(tmp_path):
    save(tmp_path, [tmp_path])
    with pytest.raises(InputError, match="more than tensors"):
        pattern.from_pyg(tmp_path)
