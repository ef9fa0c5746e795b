"""The `laddernas` command: a thin layer over `Client`. What is slow to import is imported late."""

import gc
import os
import signal
import sys
import warnings
from typing import NoReturn

import click

from laddernas.cli import processes, results, searching
from laddernas.cli.terminal import say
from laddernas.errors import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="laddernas")
def cli() -> None:
    """Search for the best graph neural network for your node labels.

    Try `laddernas search example`. State is kept in LADDERNAS_HOME (default ~/.laddernas). With
    LADDERNAS_SERVER set, commands go to that server.
    """


for module in (searching, results, processes):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            cli.add_command(command)


def main() -> None:
    # Both are read when torch loads. Threads that spin for long starve a busy machine, and large
    # tensors fault in far faster as huge pages.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    gc.set_threshold(100_000, 20, 100)  # imports and batches make many objects, but few cycles
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    try:
        cli(prog_name="laddernas")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(str(error), 1 if error.filename is None else 2)
    except Exception as error:
        from sqlalchemy.exc import DBAPIError

        if not isinstance(error, DBAPIError):
            raise
        _fail(f"The database failed: {error.orig}", 1)
    finally:
        gc.freeze()  # spares the exit a walk over all of torch


def _fail(message: str, status: int) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(status)
