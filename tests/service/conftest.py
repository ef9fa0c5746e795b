import secrets
import shutil

import numpy as np
import pandas as pd
import psycopg
import pytest

from laddernas import Client
from laddernas.settings import Settings
from laddernas.store.store import Store
from tests.service.parts import (
    LADDERNAS,
    QUICK,
    answers,
    environment,
    eventually,
    free_port,
    postgres,
    postgres_programs,
    redis,
    running,
)


@pytest.fixture(scope="package", autouse=True)
def _no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for name in Settings.model_fields:
            patch.delenv(f"LADDERNAS_{name.upper()}", raising=False)
        yield


@pytest.fixture(scope="package")
def new_database():
    """Makes empty databases on a throw-away Postgres server, and gives their URLs."""
    if not postgres_programs():
        pytest.skip("needs the Postgres server's programs (initdb)")
    with postgres(durable=False) as server:

        def create():
            name = f"test_{secrets.token_hex(4)}"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{server}/{name}"

        yield create


@pytest.fixture(scope="package")
def broker_url():
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    with redis() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    url = request.getfixturevalue("new_database")() if request.param == "postgres" else None
    return Settings(home=tmp_path, database_url=url)


@pytest.fixture
def store(settings):
    opened = Store.open(settings)
    yield opened
    opened.engine.dispose()


@pytest.fixture(scope="package")
def reference(tmp_path_factory):
    """An undisturbed embedded search, and the client that ran it."""
    with Client(home=tmp_path_factory.mktemp("reference")) as client:
        search = client.search("example", **QUICK)
        assert search.state == "succeeded", search.failure
        yield client, search


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """`laddernas serve`, all in one: its URL, its process and its state folder."""
    home, port = tmp_path_factory.mktemp("server"), free_port()
    url = f"http://127.0.0.1:{port}"
    with running([LADDERNAS, "serve", "--port", port], env=environment(home=home)) as process:
        eventually(lambda: answers(url))
        yield url, process, home


@pytest.fixture(scope="package")
def tables(tmp_path_factory):
    """A folder with a node table and an edge table, whose ids and labels need care."""
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=300)
    ids = np.array(["007", "=1+1", "-5", "+4479", *(f"n{i}" for i in range(4, 300))])
    labels = np.array(["@risk", "[bold]ok", "fine"])[group]
    nodes = pd.DataFrame({"id": ids, "a": group + rng.normal(size=300), "label": labels})
    nodes["b"] = (group == 1) + rng.normal(size=300)
    nodes.loc[250:, "label"] = None
    pairs = rng.integers(300, size=(2, 3000))
    pairs = pairs[:, (group[pairs[0]] == group[pairs[1]]) | (rng.random(3000) < 0.1)]
    folder = tmp_path_factory.mktemp("tables")
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges = pd.DataFrame({"source": ids[pairs[0]], "target": ids[pairs[1]]})
    edges.to_csv(folder / "edges.csv", index=False)
    return folder
