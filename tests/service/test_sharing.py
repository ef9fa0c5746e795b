"""The API's own machinery: shared readings, and child processes."""

import asyncio
import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from laddernas.api.app import create_app
from laddernas.api.sharing import SharedReads
from laddernas.graphs import limits
from laddernas.settings import Settings


def test_askers_share_a_reading_but_never_one_that_began_before_they_asked():
    begun, go_on, readings = threading.Event(), threading.Event(), []

    def count():
        readings.append(None)
        begun.set()
        go_on.wait()
        return len(readings)

    async def ask():
        shared = SharedReads()
        early = [asyncio.create_task(shared.read(count)) for _ in range(20)]
        await asyncio.to_thread(begun.wait)
        late = [asyncio.create_task(shared.read(count)) for _ in range(20)]
        await asyncio.sleep(0)
        late.pop(0).cancel()  # one who hangs up takes nothing from the others
        go_on.set()
        return [reading.value for reading in await asyncio.gather(*early, *late)]

    with ThreadPoolExecutor() as pool:  # another test may have left a loop in this thread
        assert pool.submit(asyncio.run, ask()).result() == [1] * 20 + [2] * 19


def test_an_upload_past_its_share_of_memory_is_stopped_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_MEMORY", 20 << 20)
    with TestClient(create_app(Settings(home=tmp_path)), "http://127.0.0.1") as http:
        answer = http.post("/v1/datasets", files={"file": ("nodes.csv", b"id\n1\n")})
    assert answer.status_code == 422
    assert "takes over 20 MiB of memory" in answer.json()["detail"]
    assert not list(tmp_path.glob("tmp/*"))


@pytest.mark.parametrize("step", ["tempfile.SpooledTemporaryFile.write", "shutil.copyfileobj"])
def test_an_upload_that_fills_the_disk_says_so(tmp_path, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with TestClient(create_app(Settings(home=tmp_path)), "http://127.0.0.1") as http:
        monkeypatch.setattr(step, full)
        answer = http.post("/v1/datasets", files={"file": ("nodes.csv", b"id\n1\n")})
    assert answer.status_code == 503
    assert "No space left" in answer.json()["detail"]
    assert not list(tmp_path.glob("tmp/*"))
