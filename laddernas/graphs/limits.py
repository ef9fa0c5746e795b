"""Sizes above any real use, so that a small file cannot ask for all the memory."""

from pathlib import Path

from laddernas.errors import InputError

NODES = 200_000_000
EDGES = 2_000_000_000  # rows of one relation
FEATURES = 1_000_000
CLASSES = 5_000
RELATIONS = 256
PREDICTIONS = 2_000_000_000  # nodes times classes
META_PATH_PAIRS = 200_000_000  # when a model needs a meta-path as edges
UNPACKED_BYTES = 32 << 30
FILES = 10_000  # in one archive
FOLDER_DEPTH = 32
# Past this size, nothing real shrinks by more than this ratio.
SUSPECT_BYTES, SUSPECT_RATIO = 256 << 20, 500
# The memory that the server gives an upload: a base, and so much for each of its bytes.
UPLOAD_MEMORY, UPLOAD_MEMORY_RATIO = 3 << 30, 2_000


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, and the limit is {limit:,}.")


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    check(unpacked, UNPACKED_BYTES, f"bytes in {name} once unpacked")
    if unpacked > max(SUSPECT_BYTES, SUSPECT_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {SUSPECT_RATIO} times its size, as a zip bomb does. "
            "If it is real data, give it as a plain file with every cell written out."
        )


def check_cells(file: Path, cells: int) -> None:
    """For a file that need not spell its cells out: blank ones take memory too."""
    check_unpacked(file.name, file.stat().st_size, 8 * cells)
