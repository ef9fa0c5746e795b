"""The database owns the work. Each test runs on SQLite and on Postgres."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from laddernas.errors import InputError
from laddernas.graphs.load import load
from laddernas.models.candidate import Candidate
from laddernas.refusals import ConflictError
from laddernas.search.coordinator import Coordinator
from laddernas.settings import Settings
from laddernas.store import batches, datasets, plans, ranking, searches, tables
from laddernas.store.database import insert_many
from laddernas.store.files import Files
from laddernas.store.outages import Outage
from laddernas.store.store import Store
from laddernas.worker.worker import Worker
from tests.service import parts
from tests.service.parts import QUICK, laddernas
from tests.service.steps import change, rewards, submit, work_through


def test_migrations_give_the_declared_schema(store):
    with store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert sa.inspect(connection).get_view_names() == ["top_architectures"]


def test_many_processes_may_migrate_at_once(settings):
    env = parts.environment(home=settings.home, database_url=settings.database_url or "")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: laddernas("migrate", env=env), range(3)))
    assert Store(settings).is_current()


def test_a_newer_database_is_refused(store):
    with store.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer"):
        store.migrate()


def test_a_batch_is_claimed_once(store):
    for seed in range(4):
        submit(store, seed=seed)
    Coordinator(store, embedded=False).step()
    ready = batches.waiting(store)
    with ThreadPoolExecutor(8) as pool:
        claims = list(filter(None, pool.map(lambda _: batches.claim(store, None), range(24))))
    assert len(claims) == len({(c.search_id, c.number) for c in claims}) == ready >= 4


def test_a_worker_past_its_lease_can_change_nothing(store):
    submit(store)
    coordinator = Coordinator(store, embedded=False)
    coordinator.step()
    late = batches.claim(store, None)
    change(store, tables.batches, due_at=0)
    batches.recover_overdue(store, coordinator.name)
    change(store, tables.batches, due_at=0)
    again = batches.claim(store, None)
    assert (again.number, again.attempt) == (late.number, late.attempt + 1)
    assert not batches.renew(store, late)
    assert not batches.finish(store, late, rewards(late), 1)
    assert batches.finish(store, again, rewards(again), 1)
    assert not batches.finish(store, again, rewards(again), 1)


def test_a_coordinator_past_its_lease_can_change_nothing(store):
    search_id = submit(store)
    first = plans.adopt(store, search_id, "first", embedded=False)
    assert plans.adopt(store, search_id, "second", embedded=False) is None
    change(store, tables.searches, lease_until=0)
    second = plans.adopt(store, search_id, "second", embedded=False)
    (row,) = plans.active(store)
    assert not plans.advance(store, row, first.search.epoch, plans.Step(), b"old", {})
    plans.fail(store, search_id, first.search.epoch, "too late")
    assert plans.advance(store, row, second.search.epoch, plans.Step(), b"new", {})
    assert ranking.get(store, search_id).state == "queued"


@pytest.mark.parametrize("settings", ["postgres"], indirect=True)
def test_a_process_frozen_in_a_copy_loses_its_locks_and_sees_an_outage(store):
    search_id = submit(store)

    def rows():
        def ended():
            store.end_frozen_transactions(0.1)
            with store.write() as other:
                return other.scalar(
                    sa.select(tables.searches.c.id).with_for_update(skip_locked=True)
                )

        assert parts.eventually(ended, 15) == search_id
        yield from ()

    outage = Outage()
    with outage, store.write() as connection:
        connection.execute(tables.searches.update().values(phase="half done"))
        insert_many(connection, tables.trials, rows())
    assert outage.reason.startswith("The database failed")
    assert ranking.get(store, search_id).phase is None


def test_an_embedded_search_is_left_to_its_holder(store):
    other = submit(store)
    own = set()
    embedded = Coordinator(store, embedded=True, only=own)
    own.add(submit(store, holder=embedded.name))
    embedded.step()
    assert ranking.get(store, other).phase is None
    Coordinator(store, embedded=False).step()
    assert {c.search_id for c in iter(lambda: batches.claim(store, None), None)} == {other}
    assert {c.search_id for c in iter(lambda: batches.claim(store, embedded.name), None)} == own


def test_the_clock_runs_only_while_a_search_is_at_work(store):
    search_id = submit(store)
    Coordinator(store, embedded=False).step()
    assert ranking.get(store, search_id).seconds == 0
    claim = batches.claim(store, None)
    parts.eventually(lambda: ranking.get(store, search_id).seconds > 0)
    searches.act(store, search_id, "pause")
    assert not batches.renew(store, claim)
    assert batches.claim(store, None) is None
    paused = ranking.get(store, search_id).seconds
    searches.act(store, search_id, "resume")
    assert ranking.get(store, search_id).seconds == paused > 0
    assert batches.claim(store, None)
    change(store, tables.searches, running_since=1000, lease_until=1005)  # killed long ago
    assert ranking.get(store, search_id).seconds == pytest.approx(paused + 5)


def test_pauses_change_no_result_and_the_view_has_the_same_ranking(store, reference):
    search_id, worker = submit(store), Worker(store, "cpu")
    for _ in range(5):
        Coordinator(store, embedded=False).step()
        assert worker.work()
        searches.act(store, search_id, "pause")
        searches.act(store, search_id, "resume")
    assert work_through(store, search_id).candidates == QUICK["candidates"]
    top = parts.ranking(ranking.top(store, search_id, 10_000))
    assert top == parts.ranking(reference[0].top(reference[1], 10_000))
    assert [rank for rank, *_ in top] == list(range(1, QUICK["candidates"] + 1))
    assert [test is not None for *_, test in top[9:11]] == [True, False]
    query = "SELECT rank, hash, validation, test FROM top_architectures ORDER BY rank"
    with store.read() as connection:
        assert list(map(tuple, connection.execute(sa.text(query)))) == top


def test_a_cancelled_search_can_be_finished_from_what_it_found(store):
    search_id = submit(store, candidates=100_000)
    with pytest.raises(ConflictError, match="nothing"):
        searches.act(store, search_id, "finish")
    coordinator, worker = Coordinator(store, embedded=False), Worker(store, "cpu")
    while not (found := ranking.get(store, search_id).candidates):
        worker.work()
        coordinator.step()
    searches.act(store, search_id, "cancel")
    assert ranking.top(store, search_id, 1)[0].test is None
    with pytest.raises(ConflictError, match="cancelled"):
        searches.act(store, search_id, "resume")
    searches.act(store, search_id, "finish")
    search = work_through(store, search_id)
    assert (search.state, search.candidates) == ("succeeded", found)
    assert search.best.test > 0.5


def test_the_same_graph_stored_at_once_is_one_data_set(store):
    graph = load("example")
    with ThreadPoolExecutor() as pool:
        added = list(pool.map(lambda _: datasets.add(store, "example", *graph), range(4)))
    assert [d.id for d in datasets.listing(store)] == list({d.id for d in added})
    assert len(list((store.settings.home / "files/datasets").iterdir())) == 1


def test_files_may_live_behind_an_fsspec_url(tmp_path):
    store = Store.open(Settings(home=tmp_path, files_url=f"memory://{tmp_path.name}"))
    search = work_through(store, submit(store, candidates=20))
    assert search.state == "succeeded"
    assert store.files.read(f"{searches.result_folder(store, search.id)}/model.zip")[:2] == b"PK"
    assert not (tmp_path / "files").exists()


def test_a_data_set_keeps_its_files_if_the_answer_to_its_insert_is_lost(store, monkeypatch):
    @contextmanager
    def unanswered(write=store.write):
        with write() as connection:
            yield connection
        raise sa.exc.OperationalError("COMMIT", None, ConnectionResetError())

    monkeypatch.setattr(store, "write", unanswered)
    graph, report = load("example")
    with pytest.raises(sa.exc.OperationalError):
        datasets.add(store, "example", graph, report)
    assert datasets.graph(store, "example", test_labels=False).nodes == graph.nodes


def test_the_scratch_folders_of_killed_processes_are_removed(tmp_path):
    files, left = Files(Settings(home=tmp_path)), tmp_path / "tmp/left"
    with files.scratch() as in_use:
        (left / "file").mkdir(parents=True)
        (new := tmp_path / "tmp/not-yet-locked").mkdir()
        for folder in (left, in_use):
            os.utime(folder, (0, 0))
        with files.scratch() as other:
            assert set(tmp_path.glob("tmp/*")) == {in_use, new, other}


def test_widths_by_hop_have_hop_0_and_no_layers(monkeypatch):
    candidates = [
        Candidate(model="ladder-mlp", own_dim=16, hop_dims=(8,)),
        Candidate(model="ladder-gcn", hop_dims=(4, 2)),
        Candidate(model="gcn", hop_dims=(64, 64, 64)),
    ]
    top = [SimpleNamespace(hop_dims=c.hop_dims, candidate=c.spec()) for c in candidates]
    monkeypatch.setattr(ranking, "top", lambda *_: top)
    found = {each.hop: each.counts for each in ranking.widths(None, "any", 3)}
    assert found == {0: {16: 1}, 1: {4: 1, 8: 1}, 2: {2: 1}}
