"""Each fault once, with real processes, Postgres and Redis."""

import json
import shutil
import signal
import sys
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service import faults, parts
from tests.service.installations import SECRET, Installation


@pytest.fixture(scope="module")
def deployment():
    if not (parts.postgres_programs() and shutil.which("redis-server")):
        pytest.skip("needs the Postgres server's programs and redis-server")
    with ExitStack() as stack:
        yield Installation(stack, workers=2, coordinators=2, lease_seconds=3)


@pytest.fixture(scope="module")
def embedded():
    with ExitStack() as stack:
        yield Installation(stack, lease_seconds=3)


@pytest.fixture(scope="module")
def undisturbed(deployment):
    record = faults.undisturbed(deployment)
    assert record["ending"] == ("succeeded", None, faults.SEARCH["candidates"], 0)
    return record


@pytest.mark.parametrize("fault", faults.DEPLOYED)
def test_a_deployed_search_endures(deployment, undisturbed, fault):
    assert faults.endure(deployment, faults.DEPLOYED[fault])[0] == undisturbed


@pytest.mark.parametrize("fault", faults.EMBEDDED)
def test_an_embedded_search_endures(embedded, undisturbed, fault):
    assert faults.endure(embedded, faults.EMBEDDED[fault])[0] == undisturbed


def test_a_candidate_that_kills_its_process_is_marked_alone_and_counted(deployment, undisturbed):
    # One of the last, so that the strategy has no use for its reward.
    explored = [trial for trial in undisturbed["trials"] if trial[1] == "explore"]
    number, stage, guilty, seed, _ = min(explored[-50:], key=lambda trial: trial[-1])
    script = parts.ROOT / "tests/service/deadly_worker.py"
    with ExitStack() as stack:
        for part in deployment.workers:
            part.signal(signal.SIGSTOP)
            stack.callback(part.signal, signal.SIGCONT)
        stack.callback(deployment.start(sys.executable, script, "worker", guilty).stop)
        search = deployment.client.submit(deployment.dataset, **faults.SEARCH)
        found = faults.record(deployment, search.id)
    differing = [trial for trial in found["trials"] if trial not in undisturbed["trials"]]
    assert differing == [(number, stage, guilty, seed, None)]
    assert found["top"] == undisturbed["top"]
    (marked,) = deployment.get(f"/v1/searches/{search.id}/trials?offset={number}&limit=1").json()[
        "items"
    ]
    assert "memory" in marked["error"]
    samples = {
        (sample.name.removeprefix("laddernas_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(deployment.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["failed_trials_total", search.id] == 1
    assert samples["retries_total", search.id] == 4
    assert samples["trials_total", search.id] == len(undisturbed["trials"])
    assert samples["searches", "succeeded"] >= 2
    assert deployment.get("/ready").status_code == 200


def test_serve_stops_cleanly_and_a_repeated_request_finds_the_same_search(embedded):
    def submit():
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": "once"}
        body = {"dataset": embedded.dataset} | parts.ENDLESS
        return httpx.post(f"{embedded.url}/v1/searches", json=body, headers=headers, timeout=60)

    search = faults.Victim(embedded, submit().json()["id"])
    search.until(lambda: search.row().candidates)
    assert embedded.api.stop() == 0
    assert (search.row().holder, search.row().retries) == (None, 0)
    assert not embedded.sql("SELECT 1 FROM batches WHERE state = 'running'")
    embedded.api.start()
    embedded.settle()
    assert submit().json()["id"] == search.id
    embedded.client.cancel(search.id)


def test_logs_are_json_and_hold_no_secret(deployment, embedded, undisturbed):
    lines = deployment.log_lines() + embedded.log_lines()
    assert not [line for line in lines if SECRET in line]
    # Celery's helper process writes two plain lines when it tidies up after a killed worker.
    records = [json.loads(line) for line in lines if "semaphore_tracker" not in line]
    assert all(record.keys() >= {"time", "level", "pid", "message"} for record in records)
    assert {record["part"] for record in records} == {"serve", "coordinator", "worker"}
    assert any(record.get("state") == "succeeded" and record["search"] for record in records)
