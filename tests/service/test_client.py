"""The Python client: DataFrames, progress, and connections that fail."""

import io
import os
import pty
import select
import signal
import socket
import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pandas as pd
import pytest
from jupyter_client.manager import run_kernel

from laddernas import Client
from laddernas.client import progress, remote
from tests.service import parts
from tests.service.parts import ENDLESS, LADDERNAS, QUICK, eventually

TINY = QUICK | {"candidates": 20, "finalists": 2}


@contextmanager
def cutting_proxy(url, cut_after):
    """A proxy that loses the first answer to each of these requests, once the server has acted."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            address, doomed = ("127.0.0.1", urlsplit(url).port), False
            with suppress(OSError), socket.create_connection(address) as server:
                other = {self.request: server, server: self.request}
                while data := (end := select.select(other, [], [])[0][0]).recv(1 << 16):
                    if end is server and doomed:
                        return
                    for request in [each for each in cut_after if each in data]:
                        cut_after.remove(request)
                        doomed = True
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


def test_the_top_as_a_frame(reference):
    client, search = reference
    frame = client.top(search, 12).to_pandas()
    assert list(frame.index) == list(range(1, 13))
    best = frame.loc[1]
    assert (best.hop_dims, best.test) == (search.best.hop_dims, search.best.test)
    assert (best.test_low, best.test_high) == search.best.test_interval
    assert list(frame.test.isna()) == [not finalist for finalist in frame.finalist]
    limit = frame.predict_seconds.median()
    quick = client.top(search, 3, max_predict_seconds=limit).to_pandas()
    pd.testing.assert_frame_equal(quick, frame[frame.predict_seconds <= limit].head(3))
    assert list(client.top(search, max_parameters=0).to_pandas()) == list(frame)


def test_lost_answers_are_asked_for_again_and_make_one_search(server, tables):
    nodes, edges = (pd.read_csv(tables / name, dtype=str) for name in ("nodes.csv", "edges.csv"))
    cuts = [b"POST /v1/datasets", b"POST /v1/searches ", b"/events", b"/predictions", b"DELETE"]
    with cutting_proxy(server[0], cuts) as url, Client(url) as client:
        before = {each.id for each in client.searches()}
        endless = client.submit(nodes, edges, **ENDLESS | {"finalists": 2})
        for search in client.watch(endless):
            if search.candidates and b"/events" not in cuts:
                client.finish(search)
        assert list(client.predict(search).id) == list(nodes.id)
        assert {each.id for each in client.searches()} - before == {search.id}
        small = client.top(search, max_parameters=search.best.parameters)
        assert small[0] == search.best
        assert client.top(search, max_predict_seconds=0) == []
        client.delete_search(search)
    assert cuts == []


def test_connections_are_probed_so_that_a_vanished_server_is_noticed(server):
    with Client(server[0]) as client, client._service._open("GET", "workers") as response:
        connection = response.extensions["network_stream"].get_extra_info("socket")
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_a_watcher_outlasts_a_killed_server(reference, tmp_path, monkeypatch):
    port, env = parts.free_port(), parts.environment(home=tmp_path, lease_seconds=3)
    url, serve = f"http://127.0.0.1:{port}", [LADDERNAS, "serve", "--port", port]
    with Client(url) as client:
        with pytest.raises(ConnectionError):  # a server that never answered is not waited for
            client.searches()
        with parts.running(serve, env=env) as process:
            eventually(lambda: parts.answers(url))
            updates = client.watch(client.submit("example", **QUICK))
            assert next(updates).active
            for each in parts.family(process):
                each.kill()
        assert "Reconnecting" in progress.activity(next(updates))
        with parts.running(serve, env=env):
            *_, search = updates
            expected = reference[0].top(reference[1])
            assert parts.ranking(client.top(search)) == parts.ranking(expected)
        monkeypatch.setattr(remote, "RECONNECT_SECONDS", 0.1)
        with pytest.raises(ConnectionError, match="Cannot reach"):
            client.searches()


def test_a_terminal_shows_a_bar_and_an_interrupt_pauses(server):
    script = f"import laddernas; laddernas.Client().search('example', **{ENDLESS})"
    ours, theirs = pty.openpty()
    env = parts.environment(server=server[0]) | {"TERM": "xterm"}
    with io.FileIO(ours) as screen, Client(server[0]) as client:
        with parts.running([sys.executable, "-c", script], env=env, stderr=theirs) as process:
            os.close(theirs)
            shown = b""
            while b"candidates, best" not in shown:
                shown += screen.read(4096)
            process.send_signal(signal.SIGINT)
            with suppress(OSError):  # the end of a terminal
                while True:
                    shown += screen.read(4096)
        search = client.searches()[0]
        client.delete_search(search)
    assert "━".encode() in shown
    assert search.state == "paused"
    assert f"Search '{search.id}' is paused".encode() in shown


def test_a_notebook_shows_a_bar_and_a_table(server, tmp_path, monkeypatch):
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    cell = f"from laddernas import Client; c = Client({server[0]!r})\n"
    cell += f"c.top(c.search('example', **{TINY}))"
    messages = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
    assert reply["content"]["status"] == "ok"
    html = {m["msg_type"]: m["content"].get("data", {}).get("text/html") for m in messages}
    assert '<progress value="1.0">' in html["update_display_data"]
    assert "succeeded, 20 candidates" in html["update_display_data"]
    assert "<th>validation</th>" in html["execute_result"]
    assert "stream" not in html


def test_a_report_s_warnings_reach_the_caller(tables, tmp_path):
    nodes = pd.read_csv(tables / "nodes.csv", dtype=str)
    nodes["copy"] = nodes.label
    with Client(home=tmp_path) as client, pytest.warns(UserWarning, match="copy"):
        client.cancel(client.submit(nodes, tables / "edges.csv", label="label", **TINY))
