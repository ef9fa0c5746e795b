"""Commands that run the parts of a deployment."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from laddernas.cli.terminal import say

if TYPE_CHECKING:
    from laddernas.settings import Settings


def _settings() -> Settings:
    from laddernas.settings import Settings

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("laddernas").setLevel(logging.INFO)
    return Settings.read()


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need a token.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def serve(host: str, port: int) -> None:
    """Serve the REST API, and train too unless a broker is set."""
    from laddernas.api.server import run

    with suppress(KeyboardInterrupt):
        run(_settings(), host, port)


@click.command()
def migrate() -> None:
    """Create or update the database's tables."""
    from laddernas.store.store import Store

    Store(_settings()).migrate()
    say("The database is up to date.")


@click.command()
def coordinator() -> None:
    """Run the searches' strategies, for a deployment."""
    from laddernas.search.coordinator_process import run

    with suppress(KeyboardInterrupt):
        run(_settings())


@click.command()
def worker() -> None:
    """Train for a deployment: a process for each GPU, else one on the CPU."""
    from laddernas.worker.celery_app import run

    run(_settings())


@click.command()
def check() -> None:
    """Check that a deployment's database and broker answer."""
    from laddernas.store.store import Store
    from laddernas.worker.broker import Broker

    settings = _settings()
    Broker(settings).ping()
    Store.open(settings)
    say("The database and the broker answer.")
