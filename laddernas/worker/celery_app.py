"""The Celery worker: a training process for each device."""

import logging
import os
import secrets
import signal
import threading
import time
from contextlib import ExitStack
from typing import Any

import billiard
from celery import shared_task, signals
from celery.worker import consumer
from celery.worker.state import maybe_shutdown

from laddernas import logs
from laddernas.settings import Settings
from laddernas.store.outages import Outage
from laddernas.store.store import Store
from laddernas.worker.broker import TASK, Broker

log = logging.getLogger(__name__)

SHIFT_SECONDS = 1.0  # a task claims no batch after this
GRACE_SECONDS = 3.0  # for training to stop, after SIGTERM
_FAMILY = "_LADDERNAS_WORKER"  # the variable in which the parent names its children


def run(settings: Settings) -> None:
    app = Broker(settings).celery
    Store.open(settings).engine.dispose()
    from laddernas.worker.trainers import devices

    os.environ[_FAMILY] = secrets.token_hex(4)
    app.conf.update(
        include=[__name__],
        worker_concurrency=len(devices()),
        worker_consumer=f"{__name__}:Consumer",
    )
    app.worker_main(["--quiet", "worker", "--pool=prefork", "--without-heartbeat"])


class Consumer(consumer.Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Try each second. Celery's own pauses grow to 30 s during a long outage."""
        return conn.ensure_connection(interval_start=1, interval_max=1, callback=maybe_shutdown)


class _TrainingProcess:
    current: _TrainingProcess

    def __init__(self) -> None:
        from laddernas.worker.trainers import devices
        from laddernas.worker.worker import Worker

        settings, index, found = Settings.read(), billiard.current_process().index, devices()
        name, device = f"{os.environ[_FAMILY]}-{index}", found[index % len(found)]
        self._stopping, self._outage, self.duty = threading.Event(), Outage(), ExitStack()
        self._broker = Broker(settings)
        self._worker = Worker(Store(settings), device, name, stopping=self._stopping.is_set)
        self.duty.enter_context(self._worker.on_duty())
        threading.Thread(target=self._exit_when_stopped, daemon=True).start()
        log.info("Ready to train", extra={"worker": name, "device": device})

    def work(self) -> None:
        # Not at the start: Celery sets a handler of its own after that.
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())
        until = time.monotonic() + SHIFT_SECONDS
        try:
            with self._outage:
                while time.monotonic() < until and self._worker.work():
                    with Outage():
                        self._broker.wake_coordinators()
        except Exception:  # such as a spoilt CUDA context
            log.exception("The training process cannot go on, and will be replaced")
            self._stopping.set()

    def _exit_when_stopped(self) -> None:
        """For when the parent does not end us, or waits for a long step of training."""
        self._stopping.wait()
        time.sleep(GRACE_SECONDS)
        self.duty.close()
        os._exit(0)


@signals.setup_logging.connect
def _keep_our_logging(**_: object) -> None:
    """Celery leaves logging alone if this signal has a receiver."""
    billiard.get_logger().propagate = True


@signals.worker_process_init.connect
def _start_child(**_: object) -> None:
    logs.configure("worker")
    _TrainingProcess.current = _TrainingProcess()  # imports torch before the first search needs it


@signals.worker_shutting_down.connect
def _stop_children(**_: object) -> None:
    for child in billiard.active_children():
        child.terminate()


@signals.worker_process_shutdown.connect
def _stop_child(**_: object) -> None:
    _TrainingProcess.current.duty.close()


@shared_task(name=TASK)
def work() -> None:
    _TrainingProcess.current.work()
