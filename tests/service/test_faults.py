"""Each fault once, with real processes, Postgres and Redis."""

import json
import shutil
from contextlib import ExitStack

import pytest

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


def test_logs_are_json_and_hold_no_secret(deployment, embedded, undisturbed):
    lines = deployment.log_lines() + embedded.log_lines()
    assert not [line for line in lines if SECRET in line]
    # Celery's helper process writes two plain lines when it tidies up after a killed worker.
    records = [json.loads(line) for line in lines if "semaphore_tracker" not in line]
    assert all(record.keys() >= {"time", "level", "pid", "message"} for record in records)
    assert {record["part"] for record in records} == {"serve", "coordinator", "worker"}
    assert any(record.get("state") == "succeeded" and record["search"] for record in records)
