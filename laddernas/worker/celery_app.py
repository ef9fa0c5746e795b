"""The Celery worker: a training process for each device."""

from __future__ import annotations

import logging
import time
from functools import cache
from typing import TYPE_CHECKING

from billiard.process import current_process
from celery import shared_task
from celery.signals import worker_process_init
from sqlalchemy.exc import OperationalError

from laddernas.settings import Settings
from laddernas.store.store import Store
from laddernas.worker.broker import TASK, Broker

if TYPE_CHECKING:
    from laddernas.worker.worker import Worker

log = logging.getLogger(__name__)

SHIFT_SECONDS = 1.0  # a task claims no batch after this, so that a warm shutdown is quick


def run(settings: Settings) -> None:
    app = Broker(settings).celery
    Store.open(settings).engine.dispose()
    from laddernas.worker.worker import devices

    found = devices()
    log.info("Training on %s", ", ".join(found))
    app.conf.update(include=[__name__], worker_concurrency=len(found))
    app.worker_main(["--quiet", "worker", "--pool=prefork", "--without-heartbeat"])


@cache
def _process() -> tuple[Worker, Broker]:
    from laddernas.worker.worker import Worker, devices

    settings, found = Settings.read(), devices()
    return Worker(Store(settings), found[current_process().index % len(found)]), Broker(settings)


@worker_process_init.connect
def _warm_up(**_: object) -> None:
    _process()  # importing torch is then not charged to the first search


@shared_task(name=TASK)
def work() -> None:
    worker, broker = _process()
    until = time.monotonic() + SHIFT_SECONDS
    try:
        while time.monotonic() < until and worker.work():
            broker.wake_coordinator()
    except OperationalError as error:
        log.warning("The database failed: %s", error.orig)
