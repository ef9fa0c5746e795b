"""Sizes above any real use, so that a small file cannot ask for all the memory."""

from laddernas.errors import InputError

NODES = 200_000_000
FEATURES = 1_000_000
CLASSES = 5_000
RELATIONS = 256
PREDICTIONS = 2_000_000_000  # nodes times classes
META_PATH_PAIRS = 200_000_000  # when a model needs a meta-path as edges
UNPACKED_BYTES = 32 << 30
FILES = 10_000  # in one archive
# Past this size, nothing real shrinks by more than this ratio.
SUSPECT_BYTES, SUSPECT_RATIO = 256 << 20, 500


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, and the limit is {limit:,}.")


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    check(unpacked, UNPACKED_BYTES, f"bytes in {name} once unpacked")
    if unpacked > max(SUSPECT_BYTES, SUSPECT_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {SUSPECT_RATIO} times its size, as a zip bomb does. "
            "If it is real data, give it without compression."
        )
