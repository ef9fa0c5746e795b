"""Parts that share no folder: files in S3, and a bounded cache of graphs beside each worker."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import boto3
import pytest
from moto.server import ThreadedMotoServer

from laddernas import Client
from laddernas.store.cache import Cache
from tests.service import parts
from tests.service.parts import LADDERNAS, QUICK, eventually, ranking


@pytest.fixture
def s3(monkeypatch):
    """A client of an S3-compatible server on loopback. New processes reach that server alone."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield boto3.Session().client("s3")
    server.stop()


def test_parts_that_share_no_folder_give_the_embedded_result(
    s3, new_database, broker_url, reference, tables, tmp_path
):
    s3.create_bucket(Bucket="graphs")
    shared = {"database_url": new_database(), "broker_url": broker_url.removesuffix("0") + "5"}
    shared |= {"files_url": "s3://graphs/laddernas", "cache_bytes": 1}
    port = parts.free_port()
    url = f"http://127.0.0.1:{port}"
    parts.laddernas("migrate", env=parts.environment(home=tmp_path / "migrate", **shared))
    with ExitStack() as started, Client(url) as client:
        for command in (["serve", "--port", port], ["coordinator"], ["worker"]):
            env = parts.environment(home=tmp_path / command[0], **shared)
            started.enter_context(parts.running([LADDERNAS, *command], env=env))
        eventually(lambda: parts.answers(url))
        search = client.search("example", **QUICK)
        assert ranking(client.top(search, 50)) == ranking(reference[0].top(reference[1], 50))
        assert client.predict(search).equals(reference[0].predict(reference[1]))

        other = client.search(tables, **QUICK | {"candidates": 2, "seeds": 1})
        assert other.state == "succeeded"
        (copy,) = tmp_path.glob("worker/cache/*/copy")
        assert other.dataset.id in copy.parent.name
        assert not list(tmp_path.glob("*/files"))

        assert s3.list_objects_v2(Bucket="graphs")["KeyCount"]
        for each in (search, other):
            client.delete_dataset(each.dataset.id, with_searches=True)
        assert not s3.list_objects_v2(Bucket="graphs")["KeyCount"]


def held(root, name, fetched=None):
    """A copy of ten bytes, in a cache with room for two."""

    def fetch(copy):
        copy.mkdir()
        (copy / "content").write_text(name * 10)
        if fetched is not None:
            fetched.append(name)

    return Cache(root, 25).held(name, lambda: 10, fetch)


def cached(root):
    return "".join(sorted(copy.parent.name for copy in root.glob("*/copy")))


def test_the_least_recently_used_copy_goes_unless_it_is_held(tmp_path):
    fetched = []
    for name in "abac":
        with held(tmp_path, name, fetched):
            pass
    assert (fetched, cached(tmp_path)) == (["a", "b", "c"], "ac")
    with held(tmp_path, "a"):
        for name in "cd":
            with held(tmp_path, name):
                pass
    assert cached(tmp_path) == "ad"


def test_a_fetch_that_was_cut_short_is_made_again(tmp_path):
    def cut_short(copy):
        copy.mkdir()
        (copy / "content").write_text("a")
        raise ConnectionError

    with pytest.raises(ConnectionError), Cache(tmp_path, 25).held("a", lambda: 10, cut_short):
        pass
    with held(tmp_path, "a") as copy:
        assert (copy / "content").read_text() == "a" * 10


CHURN = """
import random, sys
from pathlib import Path
from laddernas.store.cache import Cache

for name in random.Random(sys.argv[2]).choices("abcde", k=100):
    def fetch(copy):
        copy.mkdir()
        for part in range(10):
            (copy / str(part)).write_text(name)

    with Cache(Path(sys.argv[1]), 25).held(name, lambda: 10, fetch) as copy:
        assert "".join(file.read_text() for file in copy.iterdir()) == name * 10
"""


def test_processes_that_share_a_cache_always_see_whole_copies(tmp_path):
    commands = [[sys.executable, "-c", CHURN, tmp_path, str(seed)] for seed in range(3)]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(subprocess.call, commands)) == [0, 0, 0]
    with held(tmp_path, "f"):
        assert len(cached(tmp_path)) <= 2
