"""A search's progress: a bar in a terminal or a notebook, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

from laddernas.documents import Search

LOG_SECONDS = 10

Show = Callable[[Search], None]


def shown(updates: Iterator[Search]) -> Iterator[Search]:
    console = Console(stderr=True)
    display = _notebook if console.is_jupyter else _bar if console.is_interactive else _log
    with display(console) as show:
        for search in updates:
            show(search)
            yield search


def activity(search: Search) -> str:
    doing = (search.phase or "starting") if search.state == "running" else search.state
    parts = [doing, f"{search.candidates:,} candidates"]
    if search.best:
        parts.append(f"best {100 * search.best.validation:.1f}")
    if search.waiting:  # which may quote an error
        parts.append("waiting: " + "".join(filter(str.isprintable, search.waiting)))
    elif search.seconds_left is not None:
        parts.append(f"{search.seconds_left:,.0f} s left")
    return ", ".join(parts)


@contextmanager
def _bar(console: Console) -> Iterator[Show]:
    text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=False))
    columns = (BarColumn(20), TaskProgressColumn(), text)
    with Progress(*columns, console=console, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda search: bar.update(
            task, completed=search.progress, description=activity(search), refresh=True
        )


@contextmanager
def _notebook(_: Console) -> Iterator[Show]:
    """Plain HTML, since rich's own bar needs a notebook with widgets."""
    from IPython.display import HTML, display

    cell = display(HTML(""), display_id=True)

    def show(search: Search) -> None:
        text = escape(f"Search {search.id}: {activity(search)}")
        cell.update(HTML(f'<progress value="{search.progress}"></progress> {text}'))

    yield show


@contextmanager
def _log(console: Console) -> Iterator[Show]:
    due = time.monotonic() + 2  # a short search says nothing

    def show(search: Search) -> None:
        nonlocal due
        if search.active and time.monotonic() >= due:
            console.out(f"{search.progress:4.0%}  {activity(search)}", highlight=False)
            due = time.monotonic() + LOG_SECONDS

    yield show
