"""The columns that a user is offered are those that loading goes on to accept."""

import gzip
import shutil

import networkx as nx
import pandas as pd
import pytest

from laddernas.graphs.load import load
from laddernas.graphs.options import LoadOptions
from laddernas.graphs.preview import preview

IDS = [f"n{at:02}" for at in range(40)]
NODES = pd.DataFrame({"who": IDS, "plan": ["a", "b"] * 20, "left": ["x", "x", "y", "y"] * 10})
EDGES = pd.DataFrame({"caller": IDS[1:], "callee": IDS[:-1]})


@pytest.mark.parametrize("kind", ["csv", "headerless", "parquet", "gz", "zip", "graphml"])
def test_offered_columns_load(tmp_path, kind):
    folder = tmp_path / "graph"
    folder.mkdir()
    nodes, edges = folder / "nodes.csv", [(None, folder / "edges.csv")]
    NODES.to_csv(nodes, index=False, header=kind != "headerless", sep=";")
    EDGES.to_csv(edges[0][1], index=False, header=kind != "headerless")
    if kind == "parquet":
        NODES.to_parquet(nodes := tmp_path / "nodes.parquet")
    elif kind == "gz":
        packed = gzip.compress(nodes.read_bytes())
        (nodes := tmp_path / "nodes.csv.gz").write_bytes(packed)
    elif kind == "zip":
        shutil.make_archive(folder, "zip", folder)
        nodes, edges = tmp_path / "graph.zip", []
    elif kind == "graphml":
        graph = nx.Graph()
        graph.add_nodes_from(NODES.set_index("who").to_dict("index").items())
        graph.add_edges_from(EDGES.to_numpy())
        nodes, edges = tmp_path / "graph.graphml", []
        nx.write_graphml(graph, nodes)
    first, second = preview(nodes, edges, LoadOptions())
    assert sorted(first.rows[0]) == ["a", "n00", "x"]
    label = first.columns[first.rows[0].index("x")]
    source, target = second.columns[:2]
    chosen = LoadOptions(label=label, edge_source=source, edge_target=target)
    report = load(nodes, edges, chosen)[1]
    assert (report.classes, report.facts.nodes, report.facts.edges) == (["x", "y"], 40, 39)
