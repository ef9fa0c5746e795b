"""The command, as whole processes."""

import json
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from laddernas import Client
from laddernas.cli import cli
from laddernas.graphs.graph import TEST
from laddernas.graphs.load import load
from laddernas.graphs.options import LoadOptions
from laddernas.search.options import SearchOptions
from tests.service import parts
from tests.service.parts import ENDLESS, LADDERNAS, QUICK, ROOT, eventually, flags, laddernas


@pytest.fixture
def env(tmp_path):
    return parts.environment(home=tmp_path / "home", lease_seconds=3)


def started(env, options):
    command = [LADDERNAS, "search", "example", *flags(options)]
    return parts.running(command, env=env, stdout=subprocess.PIPE, text=True)


def first_at_work(client):
    return eventually(lambda: [each for each in client.searches() if each.candidates])[0]


def test_every_option_is_a_flag():
    names = {parameter.name for parameter in cli.commands["search"].params}
    assert names >= {*SearchOptions.model_fields, *LoadOptions.model_fields}


def test_light_commands_import_nothing_heavy(reference):
    env = parts.environment(home=reference[0].settings.home) | {"PYTHONPROFILEIMPORTTIME": "1"}
    heavy = {"torch", "numpy", "pyarrow", "alembic", "fastapi", "celery", "httpx"}
    for arguments, more in ((["--help"], {"sqlalchemy"}), (["top", reference[1].id], set())):
        lines = laddernas(*arguments, env=env).stderr.splitlines()
        imported = {line.rpartition("|")[2].strip() for line in lines}
        assert "click" in imported
        assert not imported & (heavy | more)


def test_files_to_predictions_with_default_options(env, tables, tmp_path):
    files = [tables / "nodes.csv", "--edges", tables / "edges.csv"]
    done = laddernas("search", *files, "--time", 2, "--json", env=env)
    search = json.loads(done.stdout)
    assert (search["state"], search["metric"]) == ("succeeded", "accuracy")
    assert "[bold]ok" in done.stderr
    assert json.loads(laddernas("top", search["id"], "--json", env=env).stdout)[0] == search["best"]
    told = laddernas("predict", search["id"], "-o", tmp_path / "p.csv", env=env).stderr
    assert "apostrophe" in told
    assert list(pd.read_csv(tmp_path / "p.csv").columns[:2]) == ["id", "prediction"]
    refused = laddernas("predict", search["id"], *files, "-o", files[0], env=env, status=2)
    assert "is an input" in refused.stderr


def test_an_export_predicts_as_the_service_does_and_scores_as_reported(reference, env, tmp_path):
    client, search = reference
    stored = parts.environment(home=client.settings.home)
    laddernas("export", search.id, "-o", tmp_path / "model.zip", env=stored)
    laddernas("predict", tmp_path / "model.zip", "example", "-o", tmp_path / "p.parquet", env=env)
    predictions = pd.read_parquet(tmp_path / "p.parquet")
    pd.testing.assert_frame_equal(predictions, client.predict(search), atol=1e-5)
    assert not Path(env["LADDERNAS_HOME"], "laddernas.db").exists()
    graph = load("example")[0]
    right = predictions["prediction"].to_numpy() == np.array(graph.classes)[graph.y]
    assert right[graph.rows(TEST)].mean() == pytest.approx(search.model.test)


def test_top_is_filtered_by_size(reference):
    client, search = reference
    limit = client.top(search)[0].parameters - 1
    env = parts.environment(home=client.settings.home)
    found = laddernas("top", search.id, "--max-parameters", limit, "--json", env=env).stdout
    expected = [each.rank for each in client.top(search, 10_000) if each.parameters <= limit]
    assert [each["rank"] for each in json.loads(found)] == expected[:10] != []


def test_workers_are_listed(server):
    with Client(server[0]) as client:
        (worker,) = eventually(client.workers)
    assert worker.name in laddernas("workers", env=parts.environment(server=server[0])).stdout


def test_train_gives_one_architecture_over_seeds(server):
    env = parts.environment(server=server[0])
    arguments = ["--model", "gcn", "--hop-dims", "16,8", "--seeds", 3, "--fix", "epochs=10"]
    search = json.loads(laddernas("train", "example", *arguments, "--json", env=env).stdout)
    best = search["best"]
    assert (best["hop_dims"], best["seeds"], best["candidate"]["epochs"]) == ([16, 8], 3, 10)
    shown = laddernas("status", search["id"], env=env).stdout
    for expected in ("16,8", "±", "95% interval", "baseline: majority", "stopped because", "Note"):
        assert expected in shown
    laddernas("delete", search["dataset"]["id"], "--with-searches", env=env)
    assert search["id"] not in laddernas("searches", env=env).stdout


def test_ctrl_c_keeps_what_was_found_and_disturbs_no_other_command(env, reference):
    with Client(home=env["LADDERNAS_HOME"]) as client, started(env, ENDLESS) as process:
        endless = first_at_work(client)
        other = client.search("example", **QUICK)
        assert parts.ranking(client.top(other)) == parts.ranking(reference[0].top(reference[1]))
        assert client.status(endless).state == "running"
        process.send_signal(signal.SIGINT)
        assert f"laddernas finish {endless.id}" in process.communicate()[0]
        assert process.returncode == 130
        paused = client.status(endless)
        assert (paused.state, paused.model) == ("paused", None)
        finished = client.wait(client.finish(endless))
    assert finished.state == "succeeded"
    assert finished.candidates >= paused.candidates > 0


def test_a_killed_command_resumes_to_the_same_result(env, reference):
    with Client(home=env["LADDERNAS_HOME"]) as client, started(env, QUICK) as process:
        search = first_at_work(client)
        process.kill()
        assert client.status(search).state == "running"
        laddernas("resume", search.id, env=env)
        assert parts.ranking(client.top(search)) == parts.ranking(reference[0].top(reference[1]))


def test_leaving_python_pauses_an_embedded_search_quietly(env):
    script = (
        "import laddernas; client = laddernas.Client()\n"
        f"search = client.submit('example', **{ENDLESS})\n"
        "next(each for each in client.watch(search) if each.candidates)"
    )
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    with Client(home=env["LADDERNAS_HOME"]) as client:
        assert [search.state for search in client.searches()] == ["paused"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["search", "missing.csv"], "no file, folder or data set 'missing.csv'"),
        (["search", "broken.npz"], "broken.npz"),
        (["search", "example", "--candidates", "many"], "--candidates"),
        (["search", "example", "--fix", "epochs"], "KEY=VALUE"),
        (["search", "example", "--fix", "colour=red"], "colour"),
        (["search", "example", "--edges", "missing.csv"], "missing.csv"),
        (["train", "example"], "--hop-dims"),
        (["top", "\x1b[31m"], "no search"),
        (["predict", "none", "-o", "p.xlsx"], ".csv, .parquet or .json"),
        (["worker"], "LADDERNAS_BROKER_URL"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(env, tmp_path, arguments, cause):
    (tmp_path / "broken.npz").write_text("not a graph")
    done = laddernas(*arguments, env=env, status=2, cwd=tmp_path)
    assert cause in done.stderr
    assert "\x1b" not in done.stderr
    assert not done.stdout
    with Client(home=env["LADDERNAS_HOME"]) as client:
        assert client.datasets() == client.searches() == []
    assert not list(tmp_path.glob("home/files/*/*"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_a_search(env, tmp_path, origin):
    def run(*command, **how):
        done = subprocess.run(command, capture_output=True, text=True, **how)
        assert done.returncode == 0, done.stderr
        return done.stdout

    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "laddernas", source / "laddernas")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)
        (target,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.test")
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
            run(*git, *step)
        target = f"git+{source.as_uri()}"
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, target)
    shutil.rmtree(source)
    # -S reads no .pth file, so the libraries are at hand but the checkout is not.
    env |= {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    command = (site / "bin/laddernas", "search", "example", *flags(QUICK | {"candidates": 10}))
    search = json.loads(run(sys.executable, "-S", *command, "--json", env=env, cwd=tmp_path))
    assert search["state"] == "succeeded"
    shipped = [ROOT / "laddernas/py.typed", *ROOT.glob("laddernas/api/static/**/*.*")]
    assert ROOT / "laddernas/api/static/index.html" in shipped
    assert [file for file in shipped if not (site / file.relative_to(ROOT)).is_file()] == []
