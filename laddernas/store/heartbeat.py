"""Keeping a lease while another thread is busy."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy.exc import SQLAlchemyError

log = logging.getLogger(__name__)


@contextmanager
def heartbeat(beat: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `beat` at this interval during the block, through any outage of the database."""
    done = threading.Event()

    def run() -> None:
        while not done.wait(seconds):
            try:
                beat()
            except SQLAlchemyError as error:
                log.warning("Could not renew a lease: %s", error)

    thread = threading.Thread(target=run, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
