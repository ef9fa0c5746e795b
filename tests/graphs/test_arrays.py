import io
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from laddernas.errors import InputError
from laddernas.graphs import edges, named, pyg, storage
from laddernas.graphs import load as loading
from laddernas.graphs.graph import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION
from tests.graphs.helpers import customers, dense, edge_weights, essence, load, saved

N = 30
RING = np.stack([np.arange(N), (np.arange(N) + 1) % N])
MASKS = {
    name: np.arange(N) // 10 == at
    for at, name in enumerate(("train_mask", "val_mask", "test_mask"))
}
CSR = {
    "x": None,
    "x_data": np.ones(N),
    "x_indices": np.zeros(N, int),
    "x_indptr": np.arange(N + 1),
    "x_shape": [N, 2],
}


@pytest.fixture
def npz(tmp_path):
    def write(**changes):
        arrays = {"x": np.arange(2.0 * N).reshape(N, 2), "y": np.arange(N) % 2, "edge_index": RING}
        np.savez(
            tmp_path / "g.npz", **{k: v for k, v in (arrays | changes).items() if v is not None}
        )
        return tmp_path / "g.npz"

    return write


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": None}, "no array y"),
        ({"edge_index": None}, "no array edge_index"),
        ({"edge_index": RING.T}, r"edge_index has the shape \(30, 2\)"),
        ({"edge_index": RING + 1}, "names node 30"),
        ({"edge_index": RING - 1}, "names node -1"),
        ({"edge_index": RING + 0.5}, "whole numbers"),
        ({"edge_weight": -np.ones(N)}, "edge weight -1"),
        ({"edge_weight": np.ones(3)}, "edge_weight has the shape"),
        ({"y": np.zeros(N - 1)}, "y has the shape"),
        ({"y": np.eye(N)}, "y has the shape"),
        ({"y": np.linspace(0, 1, N)}, "whole numbers"),
        ({"y": np.full(N, -1)}, "No node has a label"),
        ({"y": np.full(N, -2)}, "y holds -2"),
        ({"y": np.zeros(N)}, "two classes are needed"),
        ({"y": np.arange(N)}, "No label is left for validation"),
        ({"y": np.array([{}] * N)}, "not a readable .npz"),
        ({"x": np.full((N, 2), np.inf)}, "infinite"),
        ({"x": np.full((N, 2), "a")}, "must hold numbers"),
        ({"x": np.float32(1)}, "x has the shape"),
        ({"x": np.zeros((0, 2))}, "no nodes"),
        (CSR | {"x_indptr": None}, "all of x_data"),
        (CSR | {"x_indices": np.full(N, 2)}, "not a CSR matrix"),
        (CSR | {"x_shape": [N, 10**12]}, "Too many features"),
        (MASKS | {"val_mask": np.arange(N) < 20}, "val_mask and train_mask overlap"),
        ({"train_mask": np.arange(N)}, "true or false"),
        ({"graph_id": np.arange(N) // 10}, "different graph ids"),
    ],
)
def test_a_malformed_npz_is_refused_with_its_cause(npz, changes, message):
    with pytest.raises(InputError, match=message):
        load(npz(**changes))


def test_files_that_are_missing_or_damaged_are_refused(npz, tmp_path):
    with pytest.raises(InputError, match="no file"):
        load(tmp_path / "absent.npz")
    with pytest.raises(InputError, match="not a readable"):
        load(saved(tmp_path, "cut.npz", npz().read_bytes()[:500]))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**14,)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(InputError, match="not a readable"):
        load(tmp_path / "huge.npz")


def test_options_that_cannot_apply_are_refused(npz):
    with pytest.raises(InputError, match="--label is for tables"):
        load(npz(), label="y")
    with pytest.raises(InputError, match="no split 1"):
        load(npz(**MASKS), split=1)


def test_edges_listed_both_ways_are_one_undirected_edge(npz):
    once, both = (load(npz(edge_index=ends))[0] for ends in (RING, np.hstack([RING, RING[::-1]])))
    assert not both.relations[0].directed
    assert both.relations[0].weight is None
    assert essence(once) == essence(both)


def test_repeats_sum_their_weights_and_average_their_features(npz):
    ends = np.array([[0, 0, 1, 2, 3], [1, 1, 0, 1, 3]])
    graph, report = load(
        npz(edge_index=ends, edge_weight=[1, 2, 5, 7, 9], edge_attr=[2, 4, 6, 8, 0])
    )
    assert edge_weights(graph) == {("0", "1"): 3, ("1", "0"): 5, ("2", "1"): 7}
    assert graph.relations[0].features.ravel().tolist() == [3, 6, 8]
    assert report.facts.edges == 2
    assert edge_weights(load(npz(edge_index=ends), directed=False)[0]) == {
        ("0", "1"): 3,
        ("1", "2"): 1,
    }


def test_a_nan_feature_becomes_its_columns_mean(npz):
    x = np.ones((N, 2))
    x[:3, 0] = np.nan, 0, 2
    assert load(npz(x=x))[0].x[0].tolist() == [1, 1]


def test_only_labelled_nodes_under_a_mask_are_used(npz):
    y = np.where(np.arange(N) == 0, -1, np.arange(N) % 2)
    graph, _ = load(npz(y=y, **MASKS | {"test_mask": np.arange(N) > 20}))
    assert graph.split[[0, 20]].tolist() == [UNUSED] * 2
    assert graph.y[[0, 20]].tolist() == [UNLABELLED] * 2


def test_one_of_several_stored_splits_is_chosen(npz):
    masks = {name: np.stack([mask, mask[::-1]], 1) for name, mask in MASKS.items()}
    assert load(npz(**masks), split=1)[0].rows(TRAIN).tolist() == list(range(20, 30))


def test_a_missing_part_is_drawn_and_the_test_part_is_kept(npz):
    graph, _ = load(npz(train_mask=np.arange(N) < 20, test_mask=np.arange(N) >= 20))
    assert graph.rows(TEST).tolist() == list(range(20, 30))
    assert len(graph.rows(VALIDATION)) == 4


def test_the_draw_is_stratified_and_seeded_and_a_lone_member_trains(npz):
    path = npz(y=np.repeat([0, 10**15, 7], [19, 10, 1]))
    graph, _ = load(path)
    assert graph.classes == ("0", "7", str(10**15))
    counts = [np.bincount(graph.y[graph.rows(part)], minlength=3).tolist() for part in range(3)]
    assert counts == [[11, 1, 6], [4, 0, 2], [4, 0, 2]]
    assert (load(path)[0].split == graph.split).all()
    assert (load(path, split_seed=1)[0].split != graph.split).any()


def test_many_small_graphs_are_split_by_graph(npz):
    ends = np.stack([np.arange(0, N, 3), np.arange(1, N, 3)])
    graph, report = load(npz(edge_index=ends, graph_id=np.arange(N) // 3 * 7))
    assert (graph.split.reshape(-1, 3) == graph.split[::3, None]).all()
    assert (report.facts.graphs, report.facts.train, report.facts.test) == (10, 18, 6)


def test_storage_round_trips_and_keeps_test_labels_apart(npz, tmp_path):
    graphs = [load(npz(**CSR))[0], load(*customers(), split_date="joined")[0]]
    for at, graph in enumerate(graphs):
        folder, other = tmp_path / f"stored{at}", tmp_path / f"other{at}"
        storage.write(graph, folder)
        whole = storage.read(folder, test_labels=True)
        assert essence(whole) == essence(graph)
        assert whole.schema == graph.schema
        assert np.array_equal(whole.period, graph.period)
        storage.write(replace(graph, y=np.where(graph.split == TEST, 1 - graph.y, graph.y)), other)
        differ = [
            p.name for p in folder.iterdir() if p.read_bytes() != (other / p.name).read_bytes()
        ]
        assert differ == ["test_labels.npy"]
        assert storage.digest(folder) != storage.digest(other)
        (folder / "test_labels.npy").unlink()
        assert (storage.read(folder, test_labels=False).y == graph.without_test_labels().y).all()


def test_pyg_data_round_trips():
    graph, _ = load(*customers(), directed=False)
    ids = graph.ids.to_pylist()
    data = pyg.to_data(graph)
    assert data.is_undirected()
    assert essence(load(data)[0], lambda row: ids[int(row)]) == essence(graph)
    data.x = data.x.to_sparse()
    assert (dense(load(data)[0].x) == dense(graph.x)).all()


def test_the_example_says_that_it_is_synthetic():
    graph, report = load("example")
    assert "synthetic" in "".join(report.lines())
    assert edges.facts(graph) == report.facts


def test_loading_imports_no_torch():
    code = "import sys, laddernas.graphs.load as l; l.load('example')\n"
    code += "sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("name", named.PLANETOID)
def test_planetoid_by_name_equals_its_npz(data_dir, name):
    by_name, _ = loading.load(name, downloads=data_dir / "planetoid")
    stored, _ = load(data_dir / "graphs" / f"{name}.npz")
    assert np.array_equal(by_name.relations[0].edge_index, stored.relations[0].edge_index)
    assert np.array_equal(by_name.y, stored.y)
    assert np.array_equal(by_name.split, stored.split)


def test_a_planetoid_folder_is_unpickled_only_if_it_is_the_published_one(data_dir, tmp_path):
    assert load(data_dir / "planetoid" / "Cora")[1].facts.edges == 5278
    for file in (data_dir / "planetoid" / "Cora" / "raw").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    saved(tmp_path, "ind.cora.y", b"N.")
    with pytest.raises(InputError, match="not the published ones"):
        load(tmp_path)
