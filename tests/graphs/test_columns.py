"""Ids, labels, features and splits of a node table."""

import uuid

import numpy as np
import pandas as pd
import pytest

from laddernas.errors import InputError
from laddernas.graphs import periods
from laddernas.graphs.graph import TEST, TRAIN, UNUSED, VALIDATION
from tests.graphs.helpers import customers, dense, edge_weights, load, read_as

N = 60
RNG = np.random.default_rng(0)


def with_columns(options=None, **columns):
    nodes, edges = customers()
    cells = {name: (list(column) * N)[:N] for name, column in columns.items()}
    return load(nodes[["id", "label"]].assign(**cells), edges, **options or {})


def test_each_column_is_read_as_its_kind_and_no_id_is_a_feature():
    nodes, edges = customers()
    nodes = nodes.assign(
        tags=np.resize(["a|b", "b|c", "c", "a|c|d"], N),
        embedding=RNG.normal(size=(N, 3)).tolist(),
        written=[str(row) for row in RNG.normal(size=(N, 2)).tolist()],
        store_id=np.resize([10, 20, 30], N),
        position=RNG.permutation(N) + 1,
        userid=RNG.permutation(10**6)[:N],
        email=[f"user{at}@example.org" for at in range(N)],
        part=np.resize(["train", "valid", "test"], N),
        secret=RNG.normal(size=N),
    )
    found = read_as(load(nodes, edges, exclude=["Secret"])[1])
    assert {name: found[name] for name in nodes} == {
        **dict.fromkeys(["age", "income", "active"], "number"),
        **dict.fromkeys(["city", "store_id"], "category"),
        **dict.fromkeys(["embedding", "written"], "list"),
        **dict.fromkeys(["position", "userid", "email", "secret"], "left out"),
        **{"id": "id", "label": "label", "joined": "date", "note": "text"},
        **{"tags": "keywords", "part": "split"},
    }


def test_a_lone_number_keeps_its_order_and_a_skewed_one_its_detail():
    amounts = np.sort(RNG.lognormal(0, 3, N))
    x = with_columns(amount=amounts)[0].x[:, 0]
    assert (np.diff(x) > 0).all()
    assert (x.mean(), x.std()) == pytest.approx((0, 1), abs=1e-5)
    assert x[N // 2] - x[0] > 0.5


def test_a_gap_is_the_mean_and_a_flag():
    assert dense(with_columns(size=[1, 3, None])[0].x)[:3].tolist() == [[-1, 0], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    "cells",
    [
        ["1,200.50", "-3", "40"],
        ["1.200,50", "\u22123", "40,0"],
        ["1\u00a0200,5 €", "-3 €", "40 €"],
        ["$1,200.50", "($3.00)", "$40"],
        ["1'200.5", "-3e0", "+40"],
        ["120050%", "-300%", "4000%"],
    ],
)
def test_numbers_are_read_however_they_are_spelt(cells):
    graph, _ = with_columns(amount=cells)
    assert graph.schema["encoders"] == with_columns(amount=[1200.5, -3, 40])[0].schema["encoders"]


@pytest.mark.parametrize(
    ("cells", "message", "options", "meant"),
    [
        (["1,200", "5"], "--decimal", {"decimal": ","}, [1.2, 5]),
        (["1,200", "5"], "--decimal", {"decimal": "."}, [1200, 5]),
        (
            ["01/02/2024", "03/04/2024"],
            "--date-format",
            {"date_format": "%d/%m/%Y"},
            ["2024-02-01", "2024-04-03"],
        ),
    ],
)
def test_an_ambiguous_spelling_is_refused_until_an_option_settles_it(
    cells, message, options, meant
):
    with pytest.raises(InputError, match=message):
        with_columns(cell=cells)
    settled, plain = with_columns(options, cell=cells)[0], with_columns(cell=meant)[0]
    assert settled.schema["encoders"] == plain.schema["encoders"]


def test_a_stray_word_among_numbers_is_pointed_out():
    _, report = with_columns(weight=["12 kg", *map(str, RNG.normal(size=N))])
    assert read_as(report)["weight"] == "number"
    assert "'12 kg'" in report.warnings[0]


def test_columns_that_give_the_labels_away_are_pointed_out():
    nodes, edges = customers(n=300)
    churned = nodes["label"] == "churn"
    nodes["reason"] = np.where(churned, RNG.choice(["price", "moved"], 300), "staying")
    nodes["refund"] = np.where(churned, RNG.uniform(1, 9, 300), np.nan)
    nodes["score"] = churned + RNG.uniform(0, 0.9, 300)
    nodes["useful"] = churned + RNG.normal(0, 0.6, 300)
    warnings = load(nodes, edges)[1].warnings
    assert [warning.split("'")[1] for warning in warnings] == ["reason", "refund", "score"]


@pytest.mark.parametrize(
    ("cells", "options", "classes"),
    [
        ([10.0, 2.0, None], {}, ("2", "10")),
        (["1.0", "1", "0", "NA"], {}, ("0", "1")),
        (["EU", "NA", "APAC"], {}, ("APAC", "EU", "NA")),
        (["None", "mild", " mild "], {}, ("None", "mild")),
        (["caf\u00e9", "cafe\u0301", "bar"], {}, ("bar", "caf\u00e9")),
        (["1", "2", "unknown"], {"unlabelled": ["unknown"]}, ("1", "2")),
        ([True, False], {}, ("False", "True")),
    ],
)
def test_labels_are_any_values(cells, options, classes):
    assert with_columns(options, label=cells)[0].classes == classes


def test_classes_that_look_alike_are_pointed_out():
    assert "'Spam' and 'spam'" in with_columns(label=["spam", "Spam", "ham"])[1].warnings[0]


def test_the_positive_class_is_the_rarer_unless_named():
    assert with_columns(label="abb")[1].positive == "a"
    assert with_columns({"positive": "b"}, label="abb")[1].positive == "b"
    with pytest.raises(InputError, match="one of two classes"):
        with_columns({"positive": "c"}, label="abb")


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({}, {"class": "ab"}, "--label. The choices: label, class"),
        ({}, {"label": [None], "gender": "fm"}, "--label. The choices: gender"),
        ({"label": "price"}, {"price": RNG.normal(size=N)}, "Is this the right label"),
        ({"label": "lable"}, {}, "no column 'lable'. Its columns: id, label"),
        ({"exclude": ["leek"]}, {"leak": "ab"}, "no column 'leek'"),
        ({"label": "id"}, {}, "both the id and the label"),
        ({}, {"node_id": customers()[0]["id"][::-1]}, "any of the columns id, node_id"),
        ({}, {"split": ["train", "tset"]}, "holds tset"),
        ({"test_from": "2024-01-01"}, {}, "need --split-date"),
    ],
)
def test_a_doubtful_column_gets_a_message_with_the_choices(options, columns, message):
    with pytest.raises(InputError, match=message):
        with_columns(options, **columns)


def test_ids_stay_as_they_are_written():
    ids = ["007", "7", "7.0", "NA", "1e3", str(2**70), *map(str, range(100, 120))]
    nodes = pd.DataFrame({"id": ids, "label": ["a", "b"] * 13})
    edges = pd.DataFrame({"from": ["007", "NA", "100.0"], "to": ["7", "7.0", "1e3"]})
    graph, _ = load(nodes, edges)
    assert graph.ids.to_pylist() == ids
    assert set(edge_weights(graph)) == {("007", "7"), ("7.0", "NA"), ("100", "1e3")}


def test_uuids_are_ids_and_periods_are_dates():
    ids = [uuid.UUID(int=at) for at in range(N)]
    nodes = pd.DataFrame({"id": ids, "label": ["a", "b"] * (N // 2)})
    nodes["month"] = pd.period_range("2020", periods=N, freq="M")
    graph, report = load(nodes, pd.DataFrame({"from": [str(ids[0])], "to": [ids[1]]}))
    assert set(edge_weights(graph)) == {(str(ids[0]), str(ids[1]))}
    assert read_as(report)["month"] == "date"


def test_without_an_id_column_edges_refer_to_rows():
    nodes = pd.DataFrame({"size": RNG.normal(size=20), "label": ["a", "b"] * 10})
    assert set(edge_weights(load(nodes, pd.DataFrame([[0, 19]]))[0])) == {("0", "19")}


def test_a_split_comes_from_a_column_or_from_masks_and_is_no_feature():
    label, parts = "aabb", [TRAIN, VALIDATION, TEST, UNUSED, TRAIN]
    masks = {
        f"{name}_mask": np.equal(parts, at) for at, name in enumerate(["train", "val", "test"])
    }
    for columns in ({"Set": ["Train", "dev", "TEST", None, "train"]}, masks):
        graph, _ = with_columns(label=label, **columns)
        assert graph.split.tolist() == parts * 12
        assert graph.x.shape[1] == 0


def test_test_rows_without_labels_are_predicted_and_a_test_part_is_drawn():
    graph, _ = with_columns(label=["a", "b", None], split=["train", "train", "test"])
    assert np.bincount(graph.split + 1).tolist() == [20, 24, 8, 8]


def dated():
    nodes, edges = customers(n=100)
    edges["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(edges)) * 3, "D")
    return (
        nodes,
        edges,
        {"split_date": "joined", "validation_from": "2021-06-01", "test_from": "2022-01-01"},
    )


def test_each_period_sees_only_what_existed_by_its_end():
    nodes, edges, options = dated()
    graph, _ = load(nodes, edges, **options, directed=True)
    union, rows = periods.unrolled(graph)
    assert union.ids.take(rows).to_pylist() == nodes["id"].tolist()
    assert (union.split[rows] == graph.split).all()
    assert (union.split != UNUSED).sum() == (graph.split != UNUSED).sum()
    ids = np.array(union.ids.to_pylist())
    for period, end in enumerate(["2021-06-01", "2022-01-01", "2030-01-01"]):
        alive, copy = set(nodes["id"][nodes["joined"] < end]), union.graph_id == period
        early = edges[edges["date"] < end].itertuples()
        expected = {
            (e.source, e.target)
            for e in early
            if {e.source, e.target} <= alive and e.source != e.target
        }
        ends = union.relations[0].edge_index
        assert set(ids[copy]) == alive
        assert set(map(tuple, ids[ends[:, copy[ends[0]]]].T)) == expected
    known = (union.split == UNUSED) & (union.y >= 0)
    assert set(ids[known]) == set(nodes["id"][graph.rows(TRAIN)])


def test_the_future_changes_nothing_that_earlier_periods_see():
    def past(nodes, edges):
        union, _ = periods.unrolled(load(nodes, edges, **options)[0])
        rows, relation = union.graph_id < TEST, union.relations[0]
        seen = rows[relation.edge_index[0]]
        arrays = dense(union.x)[rows], relation.edge_index[:, seen], relation.weight[seen]
        return [array.tolist() for array in arrays], relation.directed

    nodes, edges, options = dated()
    edges = edges[edges["source"] < edges["target"]]
    before = past(nodes, edges)
    nodes.loc[nodes["joined"] >= "2022-01-01", ["income", "city", "note"]] = (
        1e9,
        "Lima",
        "new words",
    )
    again = edges.assign(date=pd.Timestamp("2023-01-01"))
    back = again.rename(columns={"source": "target", "target": "source"})
    assert past(nodes, pd.concat([edges, again, back], ignore_index=True)) == before


def test_a_split_by_year_keeps_each_year_in_one_period():
    graph, report = with_columns({"split_date": "year"}, label="ab", year=range(2015, 2020))
    assert report.split == "by year: validation from 2018, test from 2019"
    assert graph.split[:5].tolist() == [TRAIN, TRAIN, TRAIN, VALIDATION, TEST]


def test_a_column_of_ticks_and_blanks_is_a_flag():
    graph, report = with_columns(vip=["x", None, None], country=["Chile"])
    assert (read_as(report)["vip"], read_as(report)["country"]) == ("category", "left out")
    assert dense(graph.x)[:, 0].tolist() == [1, 0, 0] * (N // 3)
