"""What a worker makes of crashes, outages, cancellations and rival searches."""

import errno
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from laddernas.memory import memory_limit
from laddernas.refusals import ConflictError
from laddernas.search.coordinator import Coordinator
from laddernas.store import batches, plans, ranking, searches, tables, workers
from laddernas.store.files import Files
from laddernas.store.outages import of_files
from laddernas.training.trainer import Trainer
from laddernas.worker import job, worker
from laddernas.worker.worker import Worker
from tests.service.parts import eventually
from tests.service.steps import change, rewards, submit, work_through

SMALL = {"candidates": 24, "finalists": 3, "fix": {"epochs": 5, "weight_decay": 0.001}}
one_engine = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def _no_back_off(monkeypatch):
    monkeypatch.setattr(batches, "BACK_OFF", 0)
    monkeypatch.setattr(batches, "OUTAGE_BACK_OFF", 0)


def crash_on(monkeypatch, guilty):
    train = Trainer.train

    def crashing(self, batch, *arguments, **options):
        if any(guilty(batch.stage, trial) for trial in batch.trials):
            raise MemoryError("too wide")
        return train(self, batch, *arguments, **options)

    monkeypatch.setattr(Trainer, "train", crashing)


def trials(store, search_id):
    found = ranking.page(store, search_id, 0, 10_000).items
    return {(t.stage, t.hash, t.seed): (t.reward, t.error) for t in found}


def waiting(store, search_id):
    return ranking.get(store, search_id).waiting


def files(store, search_id):
    return {path.name for path in store.settings.home.glob(f"files/searches/{search_id}/*")}


def test_only_the_trials_that_fail_their_batch_are_marked(store, monkeypatch):
    sound = work_through(store, submit(store, **SMALL)).id
    expected = trials(store, sound)
    last = ranking.top(store, sound, 24)[-1].hash
    guilty = [key for key in expected if key[:2] == ("explore", last)]
    guilty.append([key for key in expected if key[0] == "finalist"][2])
    crash_on(monkeypatch, lambda stage, t: (stage, t.candidate.hash, t.seed) in guilty)
    search = work_through(store, submit(store, **SMALL))
    assert (search.state, search.candidates, search.failed_trials) == ("succeeded", 23, 2)
    marked = dict.fromkeys(guilty, (None, "MemoryError: too wide"))
    assert trials(store, search.id) == expected | marked
    assert files(store, search.id) == {"model-1"}


@one_engine
def test_a_batch_that_is_only_too_large_is_split_and_changes_nothing(store, monkeypatch):
    expected, train = trials(store, work_through(store, submit(store, **SMALL)).id), Trainer.train

    def one_at_most(self, batch, *arguments, **options):
        if len(batch.trials) > 1:
            raise MemoryError
        return train(self, batch, *arguments, **options)

    monkeypatch.setattr(Trainer, "train", one_at_most)
    assert trials(store, work_through(store, submit(store, **SMALL)).id) == expected


@one_engine
@pytest.mark.parametrize("space", ["paper", "auto"])
def test_a_search_whose_candidates_all_fail_ends_soon_and_says_why(store, monkeypatch, space):
    crash_on(monkeypatch, lambda *_: True)
    search = work_through(store, submit(store, space=space, strategy="random"))
    assert (search.state, search.candidates) == ("failed", 0)
    assert search.failure == "No candidate could be trained. MemoryError: too wide"
    with store.read() as connection:
        assert connection.scalar(sa.select(tables.searches.c.retries)) <= 3 * job.HOPELESS


def test_a_model_that_cannot_be_built_fails_its_search(store, monkeypatch):
    monkeypatch.setattr(job, "conclude", lambda *_, **__: 1 / 0)
    search = work_through(store, submit(store, **SMALL))
    assert search.failure == "No model was built. ZeroDivisionError: division by zero"
    assert files(store, search.id) == set()


@pytest.mark.parametrize("call", ["on_disk", "write", "read"])
def test_a_failing_file_store_uses_up_no_attempt(store, monkeypatch, call):
    search_id, real, said = submit(store, **SMALL), getattr(Files, call), []

    def failing(*arguments):
        if len(said) > batches.MAX_FAILURES:
            return real(*arguments)
        said.append(waiting(store, search_id))
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(Files, call, of_files()(failing))
    monkeypatch.setattr(job, "RETRY_SECONDS", 0)
    search = work_through(store, search_id)
    assert (search.state, search.failed_trials) == ("succeeded", 0)
    assert call != "write" or "The file store failed: Input/output error" in said


@one_engine
@pytest.mark.parametrize("stage", ["train", "conclude"])
def test_a_cancelled_search_stops_its_worker(store, monkeypatch, stage):
    search_id = submit(store, **SMALL)

    def endless(cancelled):
        searches.act(store, search_id, "cancel")
        eventually(cancelled, 20)

    if stage == "train":
        monkeypatch.setattr(Trainer, "train", lambda *given, **_: endless(given[3]))
    else:
        monkeypatch.setattr(job, "conclude", lambda *_, cancelled, **__: endless(cancelled))
    assert work_through(store, search_id).state == "cancelled"
    with store.read() as connection:
        assert connection.scalar(sa.select(tables.searches.c.retries)) == 0


def test_a_stopping_worker_hands_its_batch_back_even_in_a_long_step(store, monkeypatch):
    submit(store)
    Coordinator(store, embedded=False).step()
    stopping, taken = threading.Event(), []

    def deaf(*_, **__):
        stopping.set()
        taken.append(eventually(lambda: batches.claim(store, None), 20))

    monkeypatch.setattr(Trainer, "train", deaf)
    stopped = Worker(store, "cpu", stopping=stopping.is_set)
    with stopped.on_duty():
        stopped.work()
    assert [(claim.attempt, claim.failures) for claim in taken] == [(2, 0)]
    assert workers.listing(store) == []


@one_engine
def test_an_idle_worker_stays_listed_and_gives_its_memory_back(store, monkeypatch):
    submit(store, **SMALL)
    Coordinator(store, embedded=False).step()
    idle = Worker(store, "cpu", "idle")
    with idle.on_duty():
        idle.work()
        assert idle.trainers.kept
        monkeypatch.setattr(worker, "IDLE_SECONDS", 0)
        eventually(lambda: not idle.trainers.kept)
        (first,) = workers.listing(store)
        eventually(lambda: workers.listing(store)[0].last_heartbeat > first.last_heartbeat)
    assert (first.name, first.device, first.alive, first.search_id) == ("idle", "cpu", True, None)


def test_dead_workers_are_shown_and_later_forgotten(store):
    workers.beat(store, "old", "cpu")
    change(store, tables.workers, lease_until=0)
    assert [each.alive for each in workers.listing(store)] == [False]
    change(store, tables.workers, last_heartbeat=0)
    workers.beat(store, "new", "cpu")
    with store.read() as connection:
        assert connection.scalars(sa.select(tables.workers.c.name)).all() == ["new"]


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/jobs/one", "jobs/memory.max"),
        ("4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_workers_memory_is_its_containers(tmp_path, line, file):
    limit, groups = tmp_path / "sys/fs/cgroup" / file, tmp_path / "proc/self/cgroup"
    for path, text in ((limit, "max\n"), (groups, f"1:cpu:/\n{line}\n")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    assert memory_limit(tmp_path) > 1 << 20
    limit.write_text("1048576\n")
    assert memory_limit(tmp_path) == 1 << 20


def test_a_waiting_search_says_why(store):
    first, coordinator = submit(store), Coordinator(store, embedded=False)
    assert waiting(store, first) == "No coordinator has taken it."
    coordinator.step()
    assert waiting(store, first) == "No worker is running."
    workers.beat(store, "embedded", "cpu", holder="another")
    assert waiting(store, first) == "No worker is running."
    workers.beat(store, "shared", "cpu")
    claim, second = batches.claim(store, None, "shared"), submit(store, seed=1)
    coordinator.step()
    assert [each.search_id for each in workers.listing(store)] == [None, first]
    assert waiting(store, first) is None
    assert waiting(store, second) == "The workers are busy with other searches."
    batches.stall(store, claim, "The file store failed: no room", hand_back=True)
    assert waiting(store, first) == "The file store failed: no room"
    searches.act(store, second, "pause")
    assert waiting(store, second) is None
    batches.fail(store, batches.claim(store, None, "shared"), "It crashed.")
    assert waiting(store, first) == "A batch will be tried again: It crashed."
    stopped = ranking.get(store, first).seconds
    assert ranking.get(store, first).seconds == stopped  # waiting uses none of its budget


@pytest.mark.parametrize(
    ("worker_lives", "outage", "ticks"),
    [(True, None, True), (False, None, False), (True, "The broker failed", False)],
)
def test_a_time_budget_is_spent_only_while_work_is_possible(store, worker_lives, outage, ticks):
    search_id, coordinator = submit(store), Coordinator(store, embedded=False)
    coordinator.step()
    batches.release(store, batches.claim(store, None))
    if worker_lives:
        workers.beat(store, "worker", "cpu")
    change(store, tables.searches, running_since=1000, lease_until=1005)  # a long outage ago
    plans.renew(store, coordinator.name, outage)
    before = ranking.get(store, search_id).seconds
    time.sleep(0.01)
    assert 5 <= before < 100
    assert (ranking.get(store, search_id).seconds > before) == ticks


def test_a_lost_batch_counts_as_a_failure_only_if_its_worker_fell_silent(store):
    submit(store)
    coordinator = Coordinator(store, embedded=False)
    coordinator.step()
    workers.beat(store, "alive", "cpu")
    failures = []
    for name in ("alive", "silent", "replaced", "last"):
        failures.append(batches.claim(store, None, name).failures)
        if name == "replaced":
            batches.recover_from(store, name)
        else:
            change(store, tables.batches, due_at=0)
            batches.recover_overdue(store, coordinator.name)
    assert failures == [0, 0, 1, 2]


def serve(store, coordinator, seconds):
    """One batch, which takes its search's `seconds`. The database's clock cannot be moved on, so
    every search's turn is moved back."""
    coordinator.step()
    claim = batches.claim(store, None)
    took = seconds[claim.search_id]
    change(store, tables.searches, turn_at=tables.searches.c.turn_at - took)
    batches.finish(store, claim, rewards(claim), took)
    return claim.search_id


def test_searches_get_equal_worker_time_however_long_their_batches_are(store):
    slow, quick = submit(store, candidates=10**6), submit(store, candidates=10**6, seed=1)
    coordinator, seconds = Coordinator(store, embedded=False), {slow: 3500, quick: 1000}
    order = [serve(store, coordinator, seconds) for _ in range(12)]
    assert order == 3 * [slow, quick, quick, quick]


def test_a_newcomer_does_not_starve_a_search_that_has_had_much_time(store):
    submit(store, holder="a command that was killed")
    old, coordinator = submit(store, candidates=10**6), Coordinator(store, embedded=False)
    for _ in range(4):
        serve(store, coordinator, {old: 1000})
    new = submit(store, seed=1)
    order = [serve(store, coordinator, {old: 1000, new: 1000}) for _ in range(4)]
    assert order == [new, old, new, old]


def test_a_search_keeps_its_turn_while_its_next_batches_are_made(store, monkeypatch):
    monkeypatch.setattr(batches, "_DONE", batches._DONE.values(due_at=1e12))
    long, coordinator = submit(store), Coordinator(store, embedded=False)
    serve(store, coordinator, {long: 1000})
    small = submit(store, seed=1)
    assert serve(store, coordinator, {small: 1}) == small
    assert batches.claim(store, None) is None
    assert serve(store, coordinator, {small: 1}) == small


def test_one_idempotency_key_makes_one_search(store):
    submit(store)
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: submit(store, key="same"), range(16)))
    assert len(made) == 1
    assert len(ranking.listing(store)) == 2
    with pytest.raises(ConflictError, match=made.pop()):
        submit(store, key="same", seed=1)
    submit(store, key="other")
    assert len(ranking.listing(store)) == 3
