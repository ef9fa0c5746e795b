"""Commands that run the parts of a deployment."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from laddernas.cli.terminal import say

if TYPE_CHECKING:
    from laddernas.settings import Settings


def _settings(part: str) -> Settings:
    from laddernas import logs
    from laddernas.settings import Settings

    logs.configure(part)
    return Settings.read()


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need a token.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def serve(host: str, port: int) -> None:
    """Serve the REST API, and train too unless a broker is set."""
    from laddernas.api.server import run

    with suppress(KeyboardInterrupt):
        run(_settings("serve"), host, port)


@click.command()
def migrate() -> None:
    """Create or update the database's tables."""
    from laddernas.store.store import Store

    Store(_settings("migrate")).migrate()
    say("The database is up to date.")


@click.command()
def coordinator() -> None:
    """Run the searches' strategies, for a deployment."""
    from laddernas.search.coordinator_process import run

    with suppress(KeyboardInterrupt):
        run(_settings("coordinator"))


@click.command()
def worker() -> None:
    """Train for a deployment: a process for each GPU, else one on the CPU."""
    from laddernas.worker.celery_app import run

    with suppress(KeyboardInterrupt):
        run(_settings("worker"))


@click.command()
def check() -> None:
    """Check that a deployment's database and broker answer."""
    from laddernas.store.store import Store
    from laddernas.worker.broker import Broker

    settings = _settings("check")
    Broker(settings).ping()
    Store.open(settings)
    say("The database and the broker answer.")
