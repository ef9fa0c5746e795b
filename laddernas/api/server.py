"""Runs the API and, without a broker, a training process beside it."""

import logging
import multiprocessing
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from multiprocessing.connection import wait

import uvicorn

from laddernas.api.access import is_loopback
from laddernas.api.app import create_app
from laddernas.errors import InputError
from laddernas.settings import Settings
from laddernas.worker.embedded import run_until_closed

log = logging.getLogger(__name__)

GRACE_SECONDS = 3


def run(settings: Settings, host: str, port: int) -> None:
    if not settings.token and not is_loopback(host):
        raise InputError(f"Set LADDERNAS_TOKEN to listen on {host!r}, which others can reach.")
    holder = None if settings.broker_url else secrets.token_hex(8)
    app = create_app(settings, holder)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=GRACE_SECONDS)
    with listener, _training(settings, holder) if holder else nullcontext():
        address = f"[{host}]" if ":" in host else host
        log.info("Listening on http://%s:%d", address, listener.getsockname()[1])
        uvicorn.Server(config).run([listener])


@contextmanager
def _training(settings: Settings, name: str) -> Iterator[None]:
    """Keep an embedded engine running in a child. It stops when our end of a pipe closes."""
    context = multiprocessing.get_context("spawn")
    closed, ours = context.Pipe(duplex=False)

    def supervise() -> None:
        while True:
            child = context.Process(target=run_until_closed, args=(settings, closed, name))
            child.start()
            wait([child.sentinel, closed])
            child.join(GRACE_SECONDS)
            child.kill()
            if closed.poll(1):
                return
            log.warning("The training process ended with status %s. Restarting.", child.exitcode)

    supervisor = threading.Thread(target=supervise, name="supervisor")
    supervisor.start()
    try:
        yield
    finally:
        ours.close()
        supervisor.join()
