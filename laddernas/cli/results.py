"""Commands that read, take away or delete what is stored."""

from typing import Any

import click

from laddernas.cli import options, show
from laddernas.cli.terminal import out, out_json, out_table, say
from laddernas.graphs.options import LoadOptions

_rank = click.option(
    "--rank", type=int, help="The candidate of this rank, in place of the search's model."
)


@click.command()
@click.argument("search")
@click.option("-k", default=10, show_default=True, help="How many.")
@click.option("--max-parameters", type=click.IntRange(0), metavar="N", help="Skip larger ones.")
@click.option(
    "--max-predict-seconds", type=click.FloatRange(0), metavar="S", help="Skip slower ones."
)
@options.as_json
def top(search: str, k: int, as_json: bool, **limits: Any) -> None:
    """List a search's best architectures.

    The prediction time is an estimate from multiply-adds, for the whole graph.
    """
    ranked = options.client().top(search, k, **limits)
    (out_json if as_json else show.top)(ranked)


@click.command()
@click.argument("search")
@click.option("--offset", default=0, help="How many to skip.")
@click.option("--limit", default=100, show_default=True, help="How many to list.")
@options.as_json
def trials(search: str, offset: int, limit: int, as_json: bool) -> None:
    """List a search's trials, in order."""
    page = options.client().trials(search, offset, limit)
    if as_json:
        return out_json(page)
    out_table(
        ("trial", "stage", "hop widths", "reward"),
        (
            (t.number, t.stage, show.widths(t.hop_dims), t.error or show.percent(t.reward))
            for t in page.items
        ),
    )
    if page.next_offset:
        say(f"There are {page.total:,} trials. The next page: --offset {page.next_offset}")


@click.command()
@click.argument("search")
@click.argument("data", required=False)
@click.option("-o", "--output", required=True, metavar="FILE", help=".csv, .parquet or .json")
@_rank
@options.edges
@options.fields_of(LoadOptions)
def predict(
    search: str, data: str | None, output: str, rank: int | None, edges: tuple[str], **values: Any
) -> None:
    """Write every node's predicted label and probabilities.

    SEARCH is a search's id or an exported model. DATA is a new or grown graph; without it, the
    predictions are for the graph that was searched.
    """
    reading = options.given(LoadOptions, values)
    nodes = options.client().save_predictions(search, output, data, edges, rank=rank, **reading)
    say(f"Wrote predictions for {nodes:,} nodes to {output}")


@click.command()
@click.argument("search")
@click.option("-o", "--output", required=True, metavar="PATH", help="The zip file to write.")
@_rank
def export(search: str, output: str, rank: int | None) -> None:
    """Write a search's model to a file."""
    say(f"Wrote {options.client().export(search, output, rank)}")


@click.command()
@click.argument("key", metavar="SEARCH_OR_DATASET")
@click.option("--hops", default=10, show_default=True, help="The furthest hop.")
@options.as_json
def homophily(key: str, hops: int, as_json: bool) -> None:
    """Show how often nodes k hops apart share a label."""
    by_hop = options.client().homophily(key, hops)
    if as_json:
        return out_json(by_hop)
    rows = ((each.hop, f"{each.nodes:,}", show.percent(each.mean)) for each in by_hop)
    out_table(("hop", "nodes", "same label, %"), rows)


@click.command()
@click.argument("search")
@click.option("-k", default=100, show_default=True, help="How many of the best candidates.")
@options.as_json
def widths(search: str, k: int, as_json: bool) -> None:
    """Show the best candidates' widths by hop."""
    by_hop = options.client().widths(search, k)
    if as_json:
        return out_json(by_hop)
    rows = ((each.hop, each.candidates, f"{each.median:g}", f"{each.mean:.1f}") for each in by_hop)
    out_table(("hop", "candidates", "median", "mean"), rows)


@click.command()
@options.as_json
def datasets(as_json: bool) -> None:
    """List the stored data sets."""
    found = options.client().datasets()
    if as_json:
        return out_json(found)
    out_table(
        ("id", "name", "nodes", "edges", "features", "classes"),
        ((d.id, d.name, f"{d.nodes:,}", f"{d.edges:,}", d.features, d.classes) for d in found),
    )


@click.command()
@options.as_json
def searches(as_json: bool) -> None:
    """List the searches."""
    found = options.client().searches()
    if as_json:
        return out_json(found)
    rows = []
    for each in found:
        created = f"{each.created_at.astimezone():%Y-%m-%d %H:%M}"
        best = show.percent(each.best.validation if each.best else None)
        rows.append((each.id, created, each.dataset.name, each.state, f"{each.candidates:,}", best))
    out_table(("id", "created", "data set", "state", "candidates", "best validation"), rows)


@click.command()
@options.as_json
def workers(as_json: bool) -> None:
    """List the training processes and their health."""
    found = options.client().workers()
    if as_json:
        return out_json(found)
    rows = []
    for each in found:
        doing = f"training {each.search_id}" if each.search_id else "idle"
        heard = f"{each.last_heartbeat.astimezone():%Y-%m-%d %H:%M:%S}"
        memory = f"{each.memory_bytes / 2**30:.1f}"
        health = doing if each.alive else "lost"
        rows.append((each.name, each.host, each.device, memory, health, heard))
    out_table(("name", "host", "device", "memory, GiB", "health", "last heard"), rows)


@click.command()
@click.argument("key", metavar="SEARCH_OR_DATASET")
@click.option("--with-searches", is_flag=True, help="Delete a data set's searches too.")
def delete(key: str, with_searches: bool) -> None:
    """Delete a search or a data set, with its files."""
    from laddernas.refusals import NotFoundError

    client = options.client()
    try:
        client.delete_search(key)
    except NotFoundError:
        try:
            client.delete_dataset(key, with_searches=with_searches)
        except NotFoundError:
            raise NotFoundError(f"There is no search or data set {key!r}.") from None
    out(f"Deleted {key}")
