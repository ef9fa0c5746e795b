"""What must not change the graph."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from laddernas.errors import InputError
from laddernas.graphs.graph import TEST, TRAIN, UNUSED
from tests.graphs.helpers import customers, dense, essence, load

SEEDS = range(5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [{}, {"split_date": "joined"}, {"directed": False}])
def test_the_order_of_rows_and_columns_changes_nothing(seed, options):
    nodes, edges = customers(seed)
    graph, report = load(nodes, edges, **options)
    nodes, edges = (
        table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        for table in (nodes, edges)
    )
    shuffled, shuffled_report = load(nodes, edges, **options)
    assert essence(shuffled) == essence(graph)
    assert shuffled.schema == graph.schema
    assert shuffled_report.facts == report.facts
    assert shuffled.ids.to_pylist() == nodes["id"].tolist()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("columns", [slice(None), ["id", "label"]])
def test_renamed_ids_change_nothing(seed, columns):
    nodes, edges = customers(seed)
    nodes = nodes.loc[:, columns]
    names = [f"u-{n}" for n in np.random.default_rng(seed).permutation(1000)]
    new = dict(zip(nodes["id"], names, strict=False))
    renamed = load(nodes.replace({"id": new}), edges.replace({"source": new, "target": new}))[0]
    assert essence(renamed) == essence(load(nodes, edges)[0], new.get)


def test_nodes_that_are_all_alike_are_still_drawn_at_random():
    nodes = pd.DataFrame(
        {"id": range(200), "group": [0, 1] * 100, "label": ["a"] * 100 + ["b"] * 100}
    )
    graph, _ = load(nodes, pd.DataFrame({"source": [0], "target": [1]}))
    for part in range(3):
        assert 0.25 < nodes["group"][graph.rows(part)].mean() < 0.75


def as_networkx(nodes, edges):
    graph = nx.MultiDiGraph()
    for row in nodes.astype({"joined": str}).to_dict("records"):
        id = row.pop("id")
        row["class"] = row.pop("label")
        graph.add_node(id, **{key: value for key, value in row.items() if not pd.isna(value)})
    graph.add_weighted_edges_from(edges.itertuples(index=False))
    return graph


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "indexed.csv": lambda table, path: table.to_csv(path),
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "tsv.bz2": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "txt": lambda table, path: table.to_csv(path, index=False, sep=" "),
    "de.csv": lambda table, path: table.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-8-sig"
    ),
    "us.csv": lambda table, path: table.to_csv(
        path, index=False, date_format="%m/%d/%Y", quoting=1
    ),
    "parquet": lambda table, path: table.to_parquet(path),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffix", WRITERS)
def test_the_table_format_changes_nothing(tmp_path, seed, suffix):
    tables = customers(seed)
    paths = [tmp_path / f"{name}.{suffix}" for name in ("nodes", "edges")]
    for table, path in zip(tables, paths, strict=True):
        WRITERS[suffix](table, path)
    assert essence(load(*paths)[0]) == essence(load(*tables)[0])


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "graphml.gz"])
def test_a_graph_file_equals_its_tables(tmp_path, suffix):
    tables, path = customers(), tmp_path / f"graph.{suffix}"
    getattr(nx, f"write_{suffix.split('.')[0]}")(as_networkx(*tables), path)
    graph, _ = load(path, **({"id": "label"} if suffix == "gml" else {}))
    assert essence(graph) == essence(load(*tables)[0])


@pytest.mark.parametrize("late", [1.5, "n/a", "unknown"])
def test_a_wide_table_is_read_like_a_narrow_one(tmp_path, late):
    nodes, edges = customers(n=300)
    numbers = np.random.default_rng(0).normal(size=(300, 20)).round(4).astype(object)
    numbers[-1, 3] = late
    nodes = nodes.join(pd.DataFrame(numbers).add_prefix("f"))
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    assert essence(load(tmp_path / "nodes.csv", pa.table(edges))[0]) == essence(
        load(nodes, edges)[0]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_replaced_test_labels_change_nothing_else(seed):
    nodes, edges = customers(seed, n=150)
    nodes["split"] = np.resize(["train", "Val", "test", "test"], len(nodes))
    nodes["hint"] = nodes["label"].str.upper()
    graph, report = load(nodes, edges)
    test = (nodes["split"] == "test") & nodes["label"].notna()
    nodes.loc[test, "label"] = ["churn" if row % 2 else f"a{row}" for row in range(test.sum())]
    replaced, replaced_report = load(nodes, edges)
    assert replaced_report == report
    assert replaced.schema == graph.schema
    assert essence(replaced.without_test_labels()) == essence(graph.without_test_labels())
    assert set(replaced.y[replaced.rows(TEST)]) == {0, len(graph.classes)}


def test_a_grown_graph_is_read_with_the_trained_encoders(tmp_path):
    nodes, edges = customers()
    edges["type"] = np.resize(["calls", "pays"], len(edges))
    graph, _ = load(nodes, edges)
    like = json.loads(json.dumps(graph.schema, allow_nan=False))
    extra = pd.DataFrame({"id": ["new"], "income": [1e30], "city": ["Lima"], "label": ["other"]})
    grown = pd.concat([nodes, extra], ignore_index=True).assign(unseen=1).rename(columns=str.upper)
    grown.to_csv(tmp_path / "grown.csv", index=False)
    new, _ = load(tmp_path / "grown.csv", edges.replace({"type": {"pays": "sues"}}), like=like)
    assert np.array_equal(dense(new.x)[:-1], dense(graph.x))
    assert np.isfinite(dense(new.x)).all()
    assert new.y.tolist() == [*graph.y, -1]
    assert (new.split == np.where(new.y < 0, UNUSED, TRAIN)).all()
    assert [(r.name, r.edge_index.size > 0) for r in new.relations] == [
        ("calls", True),
        ("pays", False),
    ]
    assert (load(nodes.drop(columns="label"), edges, like=like)[0].y == -1).all()
    with pytest.raises(InputError, match="lacks columns that the model needs: city"):
        load(nodes.drop(columns="city"), edges, like=like)
    with pytest.raises(InputError, match="trained on a node table"):
        load("example", like=like)


def test_the_schema_holds_no_rows_own_data():
    nodes, edges = customers()
    nodes.loc[0, ["city", "note"]] = "Smallville", "my password is swordfish"
    schema = json.dumps(load(nodes, edges)[0].schema).lower()
    assert "oslo" in schema
    assert not any(word in schema for word in ("smallville", "swordfish", '"0004"'))
