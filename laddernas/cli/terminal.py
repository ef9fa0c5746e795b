"""Writing to the terminal. Users' text is never read as markup or as control codes."""

from collections.abc import Iterable, Sequence

import click


def plain(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(text: str) -> None:
    """To standard error, which leaves standard output to the result."""
    click.echo(plain(text), err=True)


def out(text: str = "") -> None:
    click.echo(plain(text))


def out_json(document: object) -> None:
    import json

    from pydantic_core import to_jsonable_python

    click.echo(json.dumps(to_jsonable_python(document), indent=2))


def out_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut short or wrapped, so that an id can be copied."""
    from rich.cells import cell_len

    cells = [[plain(str(cell)).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        click.secho("  ".join(padded).rstrip(), bold=number == 0)
