"""Commands that load graphs, and start or steer searches."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from laddernas.cli import options, show
from laddernas.cli.terminal import out, out_json, say
from laddernas.errors import InputError
from laddernas.graphs.options import LoadOptions
from laddernas.search.options import SearchOptions

if TYPE_CHECKING:
    from laddernas.client import Client
    from laddernas.documents import Search

INTERRUPTED = 130
_detach = click.option("--detach", is_flag=True, help="With a server: return without waiting.")


@click.command()
@click.argument("data")
@options.edges
@options.fields_of(SearchOptions)
@options.fields_of(LoadOptions)
@_detach
@options.as_json
def search(**values: Any) -> None:
    """Search for the best architectures for a graph.

    DATA is a named data set (such as example or cora), a stored one's name or id, a graph file or
    folder, or a node table. Ctrl-C pauses the search and keeps what it found.
    """
    _run(**values)


@click.command()
@click.argument("data")
@options.edges
@options.fields_of(
    SearchOptions, only=("model", "hop_dims", "fix", "seeds", "seed", "metric", "time", "space")
)
@options.fields_of(LoadOptions)
@_detach
@options.as_json
def train(**values: Any) -> None:
    """Train one architecture over several seeds.

    For example: laddernas train cora --model gcn --hop-dims 64 --seeds 5
    """
    if not values["hop_dims"]:
        raise InputError("Give the widths to train, such as --hop-dims 128,64.")
    _run(**values)


@click.command()
@click.argument("data")
@options.edges
@click.option("--name", help="What to call it. Default: the file's name.")
@options.fields_of(LoadOptions)
@options.as_json
def load(data: str, edges: tuple[str], name: str | None, as_json: bool, **values: Any) -> None:
    """Store a graph, and report how it was read."""
    reading = options.given(LoadOptions, values)
    dataset = options.client().add_dataset(data, edges, name=name, **reading)
    if as_json:
        out_json(dataset)
    else:
        out("\n".join([f"Data set {dataset.id} ({dataset.name})", *dataset.report.lines()]))


def _steering(action: str, summary: str) -> click.Command:
    @click.command(action, help=summary)
    @click.argument("search")
    @options.as_json
    def command(search: str, as_json: bool) -> None:
        client = options.client()
        _follow(client, getattr(client, action)(search), as_json)

    return command


pause = _steering("pause", "Pause a search.")
resume = _steering("resume", "Go on with a paused or interrupted search.")
cancel = _steering("cancel", "Stop a search, and keep what it found.")
finish = _steering("finish", "Make finalists and a model from what a search has found.")


@click.command()
@click.argument("search")
@click.option("--watch", is_flag=True, help="Show its progress until it ends.")
@options.as_json
def status(search: str, watch: bool, as_json: bool) -> None:
    """Show a search."""
    client = options.client()
    found = client.wait(search) if watch else client.status(search)
    _print(client, found, as_json)
    for note in () if as_json else found.notes:
        out(f"Note: {note}")


def _run(data: str, edges: tuple[str], detach: bool, as_json: bool, **values: Any) -> None:
    chosen = options.given(SearchOptions, values) | options.given(LoadOptions, values)
    client = options.client()
    if detach and not client.settings.server:
        raise InputError("--detach needs a server to do the work: set LADDERNAS_SERVER.")
    started = client.submit(
        data, edges, on_load=lambda dataset: say("\n".join(dataset.report.lines())), **chosen
    )
    say("\n".join([f"Search {started.id}, by {started.metric}", *started.notes]))
    if detach:
        _print(client, started, as_json)
    else:
        _follow(client, started, as_json)


def _follow(client: Client, search: Search, as_json: bool) -> None:
    """Wait for a search that is at work, and print how it ended."""
    from laddernas.refusals import ConflictError

    exit_status = 0
    if search.active:
        try:
            search = client.wait(search)
            exit_status = 1
        except KeyboardInterrupt:
            try:
                search = client.pause(search)
            except ConflictError:  # it has just ended
                search = client.status(search)
            exit_status = INTERRUPTED
    _print(client, search, as_json)
    if search.state == "succeeded":
        return
    if as_json:
        say(search.failure or show.next_steps(search))
    sys.exit(exit_status)


def _print(client: Client, search: Search, as_json: bool) -> None:
    if as_json:
        out_json(search)
    else:
        show.ending(search, client.top(search))
