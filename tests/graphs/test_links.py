"""Edge tables: direction, types and meta-paths."""

import numpy as np
import pandas as pd
import pytest

from laddernas.errors import InputError
from laddernas.graphs import edges, limits, periods
from tests.graphs.helpers import edge_weights, load

N = 100
MOVIES = pd.DataFrame({"movie": range(N), "genre": ["a", "b"] * (N // 2)})


def table(first, second, values):
    rows = np.random.default_rng(0).permutation(4 * N)
    return pd.DataFrame({first: rows % N, second: np.resize(values, 4 * N)})


def pairs(text, **columns):
    return pd.DataFrame([edge.split(">") for edge in text.split()], columns=["src", "dst"]).assign(
        **columns
    )


@pytest.mark.parametrize(
    ("links", "directed", "weights"),
    [
        (pairs("1>2 3>2 1>2"), False, {("1", "2"): 2, ("2", "3"): 1}),
        (pairs("1>2 2>1", weight=4), False, {("1", "2"): 4}),
        (pairs("1>2 2>1", weight=[4, 5]), True, {("1", "2"): 4, ("2", "1"): 5}),
        (pairs("1>2 2>1 3>2"), True, {("1", "2"): 1, ("2", "1"): 1, ("3", "2"): 1}),
        (pairs("3>2", Type="Directed"), True, {("3", "2"): 1}),
        (pairs("1>2 2>1 3>2", Type="Undirected"), False, {("1", "2"): 2, ("2", "3"): 1}),
        (pairs("1>2 4>4 5>6", weight=[None, 1, 0]), False, {("1", "2"): 1}),
    ],
)
def test_direction_and_weight_follow_from_how_edges_are_listed(links, directed, weights):
    graph, _ = load(MOVIES, links)
    assert graph.relations[0].directed == directed
    assert edge_weights(graph) == weights


def test_types_and_named_tables_are_relations():
    typed = pairs("1>2 2>1 3>4 4>3", type=["above", "below", "near", "near"])
    facts = load(MOVIES, ("place", typed), ("cites", pairs("1>2 5>6")))[1].facts
    assert [(r.name, r.edges, r.directed) for r in facts.relations] == [
        ("cites", 2, False),
        ("place:above", 1, True),
        ("place:below", 1, True),
        ("place:near", 1, False),
    ]
    assert facts.edges == 3


def test_edges_to_unknown_ids_are_counted_and_named():
    _, report = load(MOVIES, pairs("1>2 2>3 3>4 4>x y>x"))
    assert report.facts.edges == 3
    assert "2 of the 5 rows of the edge table name 2 unknown ids, such as x, y" in "".join(
        report.notes
    )


@pytest.mark.parametrize(
    ("links", "meta_path"),
    [
        (table("movie", "actor", range(130)), True),
        (table("movie", "director", range(40)), True),
        (table("movie", "decade", [90, 92, 97]), True),
        (table("movie_id", "studio", list("xyz")), True),
        (table("movie", "actor", range(40)).iloc[:, ::-1], True),
        (table("payer", "payee", range(N)), False),
        (table("movie", "remake", range(N)), False),
        (table("movie", "similar_movie", range(30)), False),
        (table("movie_1", "movie_2", range(30)), False),
        (table("a", "b", range(0, 70, 2)), False),
    ],
)
def test_a_table_of_other_things_is_told_from_edges_with_odd_headers(links, meta_path):
    assert load(MOVIES, links)[1].facts.relations[0].meta_path == meta_path


@pytest.mark.parametrize(
    "links", [table("movie", "pick", range(0, 70, 2)), table("film", "actor", range(40))]
)
def test_a_table_that_may_be_either_is_refused_until_an_option_settles_it(links):
    with pytest.raises(InputError, match=r"--node-edges links .* --meta-path links"):
        load(MOVIES, ("links", links))
    for option in ("meta_path", "node_edges"):
        graph, report = load(MOVIES, ("links", links), **{option: ["links"]})
        again = load(MOVIES, links, like=graph.schema)[1]
        assert report.facts.relations == again.facts.relations
        assert report.facts.relations[0].meta_path == (option == "meta_path")


@pytest.mark.parametrize("seed", range(3))
def test_a_meta_path_links_the_nodes_that_share_a_thing(seed):
    cast = np.random.default_rng(seed).random((N, 40)) < 0.04
    movie, actor = np.nonzero(cast)
    links = pd.DataFrame({"movie": movie, "actor": [f"a{at}" for at in actor]})
    graph, report = load(MOVIES, ("actor", links), ("sequel", pairs("1>2 3>4")))
    shared = np.triu(cast.astype(int) @ cast.T, 1)
    ends, weight = edges.pairs(graph.relations[0], N)
    assert np.array_equal(ends, np.nonzero(shared))
    assert np.array_equal(weight, shared[shared > 0])
    shared[[1, 3], [2, 4]] = 1
    assert report.facts.edges == np.count_nonzero(shared)


def test_a_meta_path_joins_no_periods():
    graph, _ = load(
        MOVIES.assign(year=np.arange(N) // 20),
        table("movie", "studio", list("xyz")),
        split_date="year",
    )
    union, _ = periods.unrolled(graph)
    source, target = edges.pairs(union.relations[0], union.nodes)[0]
    assert len(source)
    assert (union.graph_id[source] == union.graph_id[target]).all()


def test_a_huge_meta_path_is_never_built():
    nodes = pd.DataFrame({"movie": range(50_000), "genre": ["a", "b"] * 25_000})
    graph, report = load(nodes, nodes[["movie"]].assign(country="x"))
    assert report.facts.edges == 50_000 * 49_999 // 2 > limits.META_PATH_PAIRS
    with pytest.raises(InputError, match="too many for a model"):
        edges.pairs(graph.relations[0], graph.nodes)


def test_imdbs_tables_give_its_published_meta_paths(data_dir):
    graph, _ = load(data_dir / "files" / "imdb", label="genre")
    published, _ = load(data_dir / "graphs" / "imdb.npz")
    for ours, theirs in zip(graph.relations, published.relations, strict=True):
        assert np.array_equal(edges.pairs(ours, graph.nodes)[0], theirs.edge_index)
