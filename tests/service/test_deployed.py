"""The compose file's own command lines, as local processes on real Postgres and Redis."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import psycopg
import pytest

from laddernas import Client, InputError
from tests.service import parts
from tests.service.parts import LADDERNAS, QUICK, ROOT, eventually, ranking

TOKEN = "a-token-for-tests"
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "LADDERNAS_TOKEN": TOKEN}


def compose_config(secrets):
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")
    env = {k: v for k, v in parts.environment().items() if k not in SECRETS} | secrets
    command = ["docker-compose", "--env-file=/dev/null", "--profile=*", "config", "--format=json"]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    config = compose_config(SECRETS)
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


@pytest.fixture(scope="module")
def stack(services, new_database, broker_url, tmp_path_factory):
    port, database = parts.free_port(), new_database()
    home = tmp_path_factory.mktemp("deployed")
    env = parts.environment(
        home=home, database_url=database, broker_url=broker_url, token=TOKEN, lease_seconds=3
    )
    local = {"laddernas": LADDERNAS, "0.0.0.0": "127.0.0.1", "8000": port}

    def command(name):
        return [local.get(word, word) for word in services[name]["command"]]

    assert "laddernas migrate" in parts.laddernas("coordinator", env=env, status=2).stderr
    subprocess.run(command("migrate"), env=env, check=True)
    with ExitStack() as started:
        processes = {}

        def start(name):
            processes[name] = started.enter_context(parts.running(command(name), env=env))

        for name in ("api", "coordinator", "worker"):
            start(name)
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: parts.answers(url))
        with Client(url, token=TOKEN) as client:
            client.add_dataset("example")
            yield SimpleNamespace(
                client=client, url=url, env=env, database=database, start=start, processes=processes
            )


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing):
    config = compose_config({name: value for name, value in SECRETS.items() if name != missing})
    assert config.returncode != 0
    assert missing in config.stderr


def test_compose_publishes_only_the_api_and_checks_every_service(services):
    assert [name for name, each in services.items() if "ports" in each] == ["api"]
    assert services["api"]["ports"][0]["host_ip"] == "127.0.0.1"
    assert [name for name, each in services.items() if "healthcheck" not in each] == ["migrate"]
    lasting = {name: each for name, each in services.items() if name != "migrate"}
    assert {each["restart"] for each in lasting.values()} == {"unless-stopped"}
    assert [name for name, each in lasting.items() if "stop_grace_period" not in each] == ["redis"]
    assert services["worker"]["deploy"]["resources"]["reservations"]["devices"]
    assert services["worker-cpu"]["command"] == services["worker"]["command"]


def test_the_workers_health_check_needs_its_broker(services, stack):
    check = services["worker"]["healthcheck"]["test"][2:]
    parts.laddernas(*check, env=stack.env)
    wrong = stack.env["LADDERNAS_BROKER_URL"].removesuffix("/0") + "/99"  # no such database
    parts.laddernas(*check, env=stack.env | {"LADDERNAS_BROKER_URL": wrong}, status=1)


def test_the_token_guards_all_but_health(stack):
    assert httpx.get(f"{stack.url}/v1/searches").status_code == 401
    with Client(stack.url, token="wrong") as client, pytest.raises(InputError, match="TOKEN"):
        client.add_dataset("example")


def test_a_deployed_search_equals_an_embedded_one(stack, reference):
    search = stack.client.search("example", **QUICK)
    assert (search.state, search.model) == ("succeeded", reference[1].model)
    top = stack.client.top(search, 50)
    assert ranking(top) == ranking(reference[0].top(reference[1], 50))
    assert stack.client.predict(search).equals(reference[0].predict(reference[1]))
    query = (
        "SELECT hop_dims, test FROM top_architectures WHERE search_id = %s ORDER BY rank LIMIT 50"
    )
    with psycopg.connect(stack.database) as connection:
        rows = connection.execute(query, [search.id]).fetchall()
    assert rows == [(ranked.hop_dims, ranked.test) for ranked in top]
