"""Every version opens what the first one stored, also after the documented backup and restore."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from laddernas import Client, load_model
from tests.fixtures.make import graph_files
from tests.service import parts

FORMATS = [parts.ROOT / "tests" / "fixtures" / name for name in ("format-1",)]
MODELS = [model for folder in FORMATS for model in sorted(folder.glob("models/*.zip"))]


def assert_alike(predictions, expected):
    pd.testing.assert_frame_equal(predictions, expected, atol=1e-4)


def assert_whole(client, folder):
    expected = json.loads((folder / "searches.json").read_text())
    assert {search.id for search in client.searches()} == set(expected)
    assert {each["state"] for each in expected.values()} == {"succeeded", "paused"}
    assert client.dataset("customers").nodes == 60
    for search in client.searches():
        stored = expected[search.id]
        assert (search.state, search.candidates) == (stored["state"], stored["candidates"])
        fields = set(stored["top"][0])
        assert [each.model_dump(include=fields) for each in client.top(search, 20)] == stored["top"]
        if search.state == "paused":
            before = client.trials(search, limit=10_000).items
            search = client.wait(client.resume(search))
            assert search.state == "succeeded", search.failure
            assert stored["candidates"] < search.candidates <= search.options.candidates
            after = client.trials(search, limit=10_000).items
            assert after[: len(before)] == before
            explored = [trial.hash for trial in after if trial.stage == "explore"]
            assert len(explored) == len(set(explored)) == search.candidates
        assert_alike(client.model(search).predict(*graph_files(folder)), client.predict(search))
        assert len(client.predict(search, rank=2)) == 60


def documented(heading, folder, **settings):
    """Runs the commands under this heading of docs/backups.md."""
    page = (parts.ROOT / "docs" / "backups.md").read_text()
    commands = re.search(rf"(?s)\n### {heading}\n.*?```sh\n(.*?)```", page)[1]
    env = parts.environment(**settings)
    programs = [Path(parts.LADDERNAS).parent, parts.postgres_programs(), env["PATH"]]
    env["PATH"] = os.pathsep.join(map(str, filter(None, programs)))
    subprocess.run(["sh", "-euc", commands], cwd=folder, env=env, check=True)


@pytest.mark.parametrize("file", MODELS, ids=lambda file: f"{file.parts[-3]}-{file.stem}")
def test_an_exported_model_predicts_what_it_did(file):
    predictions = load_model(file).predict(*graph_files(file.parents[1]))
    assert_alike(predictions, pd.read_parquet(file.with_suffix(".parquet")))


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_state_folder_is_whole_after_a_backup_and_a_restore(folder, tmp_path):
    old = shutil.copytree(folder / "home", tmp_path / "old")
    documented("Back up a state folder", tmp_path, home=old)
    shutil.rmtree(old)
    documented("Restore a state folder", tmp_path, home=tmp_path / "new")
    with Client(home=tmp_path / "new") as client:
        assert_whole(client, folder)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_deployment_is_whole_after_a_backup_and_a_restore(
    folder, new_database, tmp_path, monkeypatch
):
    old = {"home": tmp_path / "old", "database_url": new_database()}
    new = {"home": tmp_path / "new", "database_url": new_database()}
    shutil.copytree(folder / "home" / "files", old["home"] / "files")
    restore = [parts.postgres_programs() / "pg_restore", "-d", old["database_url"]]
    subprocess.run([*restore, folder / "postgres.dump"], check=True)
    documented("Back up a deployment", tmp_path, **old)
    shutil.rmtree(old["home"])
    documented("Restore a deployment", tmp_path, **new)
    monkeypatch.setenv("LADDERNAS_DATABASE_URL", new["database_url"])
    with Client(home=new["home"]) as client:
        assert_whole(client, folder)
