"""The REST API and the client, against `laddernas serve`."""

import csv
import io
import json
import shutil
import socket
import sys

import httpx
import pandas as pd
import psutil
import pytest

from laddernas import Client, InputError, load_model
from laddernas.graphs.graph import VALIDATION
from laddernas.graphs.load import load
from laddernas.graphs.pyg import to_data
from tests.graphs.helpers import zipped
from tests.service import parts
from tests.service.parts import ENDLESS, QUICK, eventually


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server[0], timeout=120) as client:
        yield client


@pytest.fixture(scope="module")
def client(server):
    with Client(server[0]) as opened:
        yield opened


def upload(tables):
    return [
        ("file", ("nodes.csv", (tables / "nodes.csv").read_bytes())),
        ("edges", ("edges.csv", (tables / "edges.csv").read_bytes())),
    ]


@pytest.fixture(scope="module")
def search(http, tables):
    """The last event of a search that was made by plain requests."""
    dataset = http.post("/v1/datasets", files=upload(tables), data={"label": "label"}).json()
    made = http.post("/v1/searches", json={"dataset": dataset["id"]} | QUICK | {"candidates": 30})
    lines = http.get(f"/v1/searches/{made.json()['id']}/events").text.splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data:")][-1]


def test_a_search_has_its_public_fields(http, search):
    assert (search["state"], search["candidates"], search["progress"]) == ("succeeded", 30, 1)
    assert (search["dataset"]["nodes"], search["dataset"]["classes"]) == (300, 3)
    assert search["model"]["test"] > search["baselines"]["majority"]["test"]
    assert 0 < search["mean_reward"] < 1
    assert "30 candidates" in search["stop_reason"]
    assert http.get(f"/v1/searches/{search['id']}/top?k=3").json()[0] == search["best"]
    assert search in http.get("/v1/searches").json()


def test_a_filtered_top_k_is_the_first_k_matches_with_their_ranks_among_all(http, search):
    def top(**query):
        return http.get(f"/v1/searches/{search['id']}/top", params=query).json()

    everything = top(k=100)
    assert [row["rank"] for row in everything] == list(range(1, 31))
    for bound in everything:
        for column in ("parameters", "predict_seconds"):
            matches = [row for row in everything if row[column] <= bound[column]]
            assert top(k=12, **{f"max_{column}": bound[column]}) == matches[:12]
    assert top(max_parameters=10**9, max_predict_seconds=0) == []


def test_pages_hold_every_trial_once(client, search):
    trials, offset = [], 0
    while offset is not None:
        page = client.trials(search["id"], offset, 17)
        trials, offset = trials + page.items, page.next_offset
    assert [trial.number for trial in trials] == list(range(page.total))
    rewards = [trial.reward for trial in trials if trial.stage == "explore"]
    assert sum(rewards) / 30 == pytest.approx(search["mean_reward"])


def test_csv_escapes_formulas_and_says_so_while_json_is_exact(http, search):
    url = f"/v1/searches/{search['id']}/predictions"
    answer = http.get(url)
    rows = list(csv.DictReader(io.StringIO(answer.text)))
    assert {row["id"] for row in rows} >= {"007", "'=1+1", "-5", "+4479"}
    assert {row["prediction"] for row in rows} == {"'@risk", "[bold]ok", "fine"}
    assert "apostrophe" in answer.headers["laddernas-notice"]
    assert "=1+1" in {row["id"] for row in http.get(url, params={"format": "json"}).json()}


def test_an_exported_model_and_the_server_agree_on_a_grown_graph(client, search, tables, tmp_path):
    nodes = pd.read_csv(tables / "nodes.csv", dtype={"id": str})
    nodes.loc[300] = {"id": "newcomer", "a": 2.0, "b": 0.0}
    served = client.predict(search["id"], nodes, tables / "edges.csv", rank=2)
    model = load_model(client.export(search["id"], tmp_path, rank=2))
    assert "newcomer" in set(served["id"])
    pd.testing.assert_frame_equal(served, model.predict(nodes, [(None, tables / "edges.csv")]))
    with pytest.raises(InputError, match="no candidate of rank 31"):
        client.export(search["id"], tmp_path, rank=31)


def test_any_candidate_can_be_exported_and_scores_its_reward(client, search, tables):
    graph = load(tables)[0]
    rows = graph.rows(VALIDATION)
    stopped = client.submit(search["dataset"]["id"], **ENDLESS)
    eventually(lambda: client.status(stopped).candidates)
    client.cancel(stopped)
    for each, rank in ((search["id"], 30), (stopped, 1)):
        ranked, model = client.top(each, rank)[-1], client.model(each, rank=rank)
        assert not ranked.finalist
        assert [member.candidate.hash for member in model.members] == [ranked.hash]
        predictions = model.predict(tables)
        predicted = predictions["prediction"].map(graph.classes.index).to_numpy()
        assert (predicted[rows] == graph.y[rows]).mean() == pytest.approx(ranked.validation)
    pd.testing.assert_frame_equal(client.predict(stopped, rank=1), predictions)


def test_work_for_a_client_that_hung_up_is_stopped(http, server, search):
    def children():
        return set(psutil.Process(server[1].pid).children())

    before = children()
    with socket.create_connection((http.base_url.host, http.base_url.port)) as connection:
        path = f"/v1/searches/{search['id']}/model?rank=30"
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        (child,) = eventually(lambda: children() - before)
        eventually(lambda: "spawn" in " ".join(child.cmdline()))
        child.suspend()  # so that it cannot end by finishing
    eventually(lambda: not child.is_running())


def test_analyses_use_test_labels_only_for_a_search_that_has_ended(client, search):
    ended = client.homophily(search["id"], hops=2)
    public = client.homophily(search["dataset"]["id"], hops=2)
    assert ended[0].nodes > public[0].nodes
    running = client.submit(search["dataset"]["id"], **ENDLESS)
    client.cancel(running)
    assert client.homophily(running, hops=2) == public
    first_hop = client.widths(search["id"], k=5)[0]
    widths = [ranked.hop_dims[0] for ranked in client.top(search["id"], 5)]
    assert first_hop.counts == {width: widths.count(width) for width in widths}
    assert sum(each["nodes"] for each in search["accuracy_by_homophily"]) > 0


def test_every_kind_of_input_gives_the_data_set_that_it_gives_embedded(client, tables, tmp_path):
    nodes, edges = (pd.read_csv(tables / f"{name}.csv") for name in ("nodes", "edges"))
    shutil.copy(tables / "edges.csv", tmp_path / "a=b.csv")
    inputs = [
        ((tables,), {}),
        ((nodes.set_index("id"), {"knows": edges}), {"exclude": ["b"], "directed": True}),
        ((tables / "nodes.csv", [str(tmp_path / "a=b.csv"), f"met={tables}/edges.csv"]), {}),
        ((to_data(load("example")[0]),), {}),
    ]
    with Client(home=tmp_path / "home") as embedded:
        for arguments, options in inputs:
            here, there = (each.add_dataset(*arguments, **options) for each in (embedded, client))
            assert there.report.facts == here.report.facts
            assert there.id == here.id


def test_a_small_search_overtakes_a_long_one_which_is_then_deleted(client, server):
    dataset = client.add_dataset("example", split_seed=0)
    long = client.submit(dataset, **ENDLESS)
    eventually(lambda: client.status(long).candidates)
    small = client.search(dataset, **QUICK | {"candidates": 20})
    assert (small.state, client.status(long).state) == ("succeeded", "running")
    assert client.pause(long).state == "paused"
    with pytest.raises(InputError, match="has no model"):
        client.predict(long)
    assert client.resume(long).active
    with pytest.raises(InputError, match="has searches"):
        client.delete_dataset(dataset)
    client.delete_dataset(dataset, with_searches=True)
    assert {long.id, small.id}.isdisjoint(search.id for search in client.searches())
    files = server[2] / "files"
    eventually(
        lambda: not [p for key in (long, small, dataset) for p in files.glob(f"*/{key.id}*")]
    )


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"data": {"name": "nodes.csv"}}, "Send a `file`"),
        ({"data": {"file": "nodes.csv"}}, "file"),
        ({"data": {"name": "example", "lable": "x"}}, "lable: no such option"),
        ({"data": {"name": "example", "split": "first"}}, "split"),
        ({"files": {"file": ("../../graph.npz", b"not a graph")}}, "graph.npz"),
        (
            {"files": {"file": ("cora.zip", zipped({"ind.cora.x": b"N."}))}},
            "no upload is unpickled",
        ),
    ],
)
def test_a_bad_upload_names_its_cause_and_stores_nothing(http, server, request_, cause):
    before = http.get("/v1/datasets").json()
    answer = http.post("/v1/datasets", **request_)
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]
    assert str(server[2]) not in answer.text
    assert http.get("/v1/datasets").json() == before
    assert not list(server[2].glob("tmp/*"))
    assert not list(server[2].rglob("graph.npz"))


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"dataset": "nowhere"}, 404, "nowhere"),
        ({"dataset": "a\0\ud800"}, 404, "no data set"),
        ({"candidates": 0}, 422, "candidates"),
        ({"time": float("nan")}, 422, "time"),
        ({"strategy": "luck"}, 422, "reinforce"),
        ({"budget": 5}, 422, "budget: no such option"),
        ({"fix": {"colour": 1}}, 422, "colour"),
        ({"candidates": True}, 422, "candidates: Input should be a number"),
        ({"hop_dims": [4, True]}, 422, "hop_dims: Input should be a number"),
        ({"fix": {"epochs": True}}, 422, "fix: epochs: Input should be a number"),
        ({"candidates": 10_000_001}, 422, "candidates: Input should be less than or equal to"),
        ({"time": 1e9}, 422, "time: Input should be less than or equal to"),
        ({"hops": 33}, 422, "hops: Input should be less than or equal to 32"),
    ],
)
def test_a_bad_search_names_its_cause(http, search, options, status, cause):
    before = len(http.get("/v1/searches").json())
    body = json.dumps({"dataset": search["dataset"]["id"]} | options)
    answer = http.post("/v1/searches", content=body, headers={"content-type": "application/json"})
    assert answer.status_code == status
    assert cause in answer.json()["detail"]
    assert len(http.get("/v1/searches").json()) == before


def test_a_search_that_cannot_fit_is_refused_with_the_estimate(http, search):
    wide = {"model": "gcn", "hop_dims": [1 << 20] * 32, "dataset": search["dataset"]["id"]}
    answer = http.post("/v1/searches", json=wide)
    assert answer.status_code == 422
    assert "GB of memory" in answer.json()["detail"]


def test_a_new_search_is_the_server_s_own_from_the_start(client, search):
    new = client.submit(search["dataset"]["id"], **ENDLESS)
    client.delete_search(new)
    assert "coordinator" not in (new.waiting or "")


def test_a_body_that_is_not_json_is_named_as_such(http):
    broken = http.post("/v1/searches", content="{", headers={"content-type": "application/json"})
    assert "not valid JSON" in broken.json()["detail"]
    assert "Content-Type" in http.post("/v1/searches", data={"dataset": "x"}).json()["detail"]


def test_unknown_searches_and_wrong_states_are_refused(http, search):
    for part in ("", "/events", "/top", "/trials", "/model", "/predictions", "/widths"):
        assert http.get(f"/v1/searches/no%00ne{part}").status_code == 404
    assert http.post(f"/v1/searches/{search['id']}/pause").status_code == 409
    assert http.get(f"/v1/searches/{search['id']}/top?k=0").status_code == 422


def test_without_a_token_only_this_machine_is_served(http, server, tmp_path):
    for header in ({"host": "elsewhere.test"}, {"host": "["}, {"origin": "http://elsewhere.test"}):
        assert http.get("/v1/searches", headers=header).status_code == 403
    assert http.get("/v1/searches", headers={"origin": server[0]}).status_code == 200
    env = parts.environment(home=tmp_path)
    assert "TOKEN" in parts.laddernas("serve", "--host", "0.0.0.0", env=env, status=2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs the process's memory map")
def test_the_api_never_imports_torch(http, server, search):
    assert "/v1/searches/{id}/events" in http.get("/openapi.json").json()["paths"]
    assert not [m.path for m in psutil.Process(server[1].pid).memory_maps() if "libtorch" in m.path]
