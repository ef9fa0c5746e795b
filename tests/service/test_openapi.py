"""Schemathesis on our OpenAPI, on both engines. For a longer run: LADDERNAS_TEST_EXAMPLES=300."""

import json
import os
import secrets
from contextlib import closing

import hypothesis
import pytest
import schemathesis
from fastapi.testclient import TestClient
from schemathesis.checks import not_a_server_error
from starlette.concurrency import run_in_threadpool

from laddernas.api import uploads
from laddernas.api.app import create_app
from laddernas.client.embedded import Embedded
from laddernas.search.options import SearchOptions
from laddernas.settings import Settings
from laddernas.sources import Source
from tests.service.parts import QUICK

EXAMPLES = int(os.environ.get("LADDERNAS_TEST_EXAMPLES", 8))
TOKEN = secrets.token_hex()
SIGNED = {"authorization": f"Bearer {TOKEN}"}
AWKWARD = ["\0", "a\0b", "\ud800", "", "x" * 10_000, 2**31, 2**63, -(2**63) - 1, 10**400, 1e308]


class InThisProcess:
    """In place of the API's child processes, which take a second each to start."""

    def __init__(self, service):
        self._service = service

    async def call(self, method, *arguments, **_):
        return await run_in_threadpool(method, self._service, *arguments)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def served(request, tables, tmp_path_factory):
    """The app, and a search of its own that has succeeded."""
    url = request.getfixturevalue("new_database")() if request.param == "postgres" else None
    settings = Settings(home=tmp_path_factory.mktemp("openapi"), database_url=url, token=TOKEN)
    with closing(Embedded(settings)) as service:
        dataset = service.add_dataset(Source.of(tables, [], {}), "tables")
        options = SearchOptions(**QUICK | {"candidates": 4, "finalists": 2, "seeds": 1})
        *_, search = service.watch(service.submit(dataset.id, options).id)
    assert search.state == "succeeded"
    app = create_app(settings)
    app.state.children = InThisProcess(app.state.service)
    with pytest.MonkeyPatch.context() as patch, closing(app.state.service):
        patch.setattr(uploads, "NAMES", ("example",))  # the others would be downloaded
        yield app, search


def test_no_generated_request_gets_a_server_error(served):
    app, search = served
    schema = schemathesis.openapi.from_asgi("/openapi.json", app, headers=SIGNED)
    answered = set()
    for result in schema.get_all_operations():
        operation = result.ok()
        cases = operation.as_strategy()
        # Schemathesis fails on its own invalid files. The next test covers the fields of uploads.
        if "multipart/form-data" not in operation.get_request_payload_content_types():
            cases |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

        @hypothesis.settings(
            max_examples=EXAMPLES,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(cases)
        def ask(case):
            for _ in range(2):  # as generated, and then with ids that exist
                response = case.call(headers=SIGNED)
                case.validate_response(response, checks=[not_a_server_error])
                if response.status_code < 300:
                    answered.add(case.operation.label)
                if "id" in (case.path_parameters or {}) and case.method != "DELETE":
                    own = search if "/searches/" in case.path else search.dataset
                    case.path_parameters["id"] = own.id
                elif isinstance(case.body, dict) and "dataset" in case.body:
                    case.body["dataset"] = search.dataset.id
                else:
                    break

        ask()
    assert {"POST /v1/searches", "GET /v1/searches/{id}/top"} <= answered


def test_no_awkward_value_in_any_field_gets_a_server_error(served, tables):
    app, search = served
    files = [("file", tables / "nodes.csv"), ("edges", tables / "edges.csv")]
    files = [(field, (path.name, path.read_bytes())) for field, path in files]
    with TestClient(app, headers=SIGNED) as http:
        for value in AWKWARD:
            options = [{name: value} for name in ("dataset", *SearchOptions.model_fields)]
            options += [{"hop_dims": [value]}, {"fix": {str(value): 1}}]
            options += [{"fix": {name: value}} for name in ("epochs", "weight_decay")]
            options += [{"fix": {"relations": [value]}}]
            for each in options:
                body = json.dumps({"dataset": search.dataset.id} | each)
                headers = {"content-type": "application/json"}
                assert http.post("/v1/searches", content=body, headers=headers).status_code < 500
        for value in (b"a\0b", b"\xed\xa0\x80", b"9" * 400):
            for name in set(uploads.Upload.model_fields) - {"file", "edges"}:
                answer = http.post("/v1/datasets", files=[*files, (name, (None, value))])
                assert answer.status_code < 500, name
        assert http.get("/v1/searches").status_code == http.get("/v1/datasets").status_code == 200
