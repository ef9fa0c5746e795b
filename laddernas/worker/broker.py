"""Wake-ups through Redis, in both directions. They carry no work: the database owns that.

A worker that is woken claims whichever batch is fairest then. So a message that is lost, late or
doubled does no harm, and the coordinator need only keep as many queued as there are ready batches.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from laddernas.errors import InputError
from laddernas.refusals import UnavailableError
from laddernas.settings import Settings

QUEUE = "laddernas"
TASK = "laddernas.work"
_NEWS = "laddernas:news"
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 5}  # a frozen Redis must not block us


class Broker:
    def __init__(self, settings: Settings) -> None:
        url = settings.broker_url or ""
        if not url.startswith(("redis://", "rediss://")):
            raise InputError(
                "Set LADDERNAS_BROKER_URL to a redis:// URL. `laddernas serve` needs none."
            )
        self._redis = redis.Redis.from_url(url, **_TIMEOUTS)
        self._news = self._redis.pubsub()
        self.celery = Celery("laddernas", broker=url)
        self.celery.conf.update(
            accept_content=["json"],
            task_default_queue=QUEUE,
            task_ignore_result=True,
            task_publish_retry=False,
            broker_transport_options=_TIMEOUTS,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            worker_pool_start_method="spawn",  # CUDA cannot be forked
            worker_proc_alive_timeout=60,
            worker_cancel_long_running_tasks_on_connection_loss=True,  # of late acks: none
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
        )

    def ping(self) -> None:
        with _reaching():
            self._redis.ping()

    def wake_workers(self, ready: int) -> None:
        with _reaching():
            for _ in range(ready - self._redis.llen(QUEUE)):
                self.celery.send_task(TASK)

    def wake_coordinators(self) -> None:
        with _reaching():
            self._redis.publish(_NEWS, "")

    def wait_for_news(self, seconds: float) -> None:
        with _reaching():
            if not self._news.subscribed:
                self._news.subscribe(_NEWS)
            while self._news.get_message(timeout=seconds):
                seconds = 0


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OperationalError) as error:
        raise UnavailableError(f"The broker failed: {error}") from None
