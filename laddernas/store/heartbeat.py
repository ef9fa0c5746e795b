"""Keeping a lease while another thread is busy."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from laddernas.store.outages import Outage

log = logging.getLogger(__name__)


@contextmanager
def heartbeat(beat: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `beat` at this interval during the block, through any outage."""
    done = threading.Event()

    def run() -> None:
        outage = Outage()
        while not done.wait(seconds):
            try:
                with outage:
                    beat()
            except Exception:  # work would go on without a lease if this thread ended
                log.exception("A heartbeat failed")

    thread = threading.Thread(target=run, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
