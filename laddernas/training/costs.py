"""Sizes that the trainers and the plan both work with. Imports no torch."""

from laddernas.models.candidate import Candidate

DENSE_RATE, SPARSE_RATE = 4e10, 4e9  # multiply-adds a second on two cores
FULL_BATCH_ROWS = 1024  # up to here, every step sees all training rows
STEP_ROWS = 512  # beyond, a step sees about this many
STRUCTURAL_FEATURES = 7  # the columns that a graph without features gets
MOST_COMPONENTS = 256  # wider features propagate as this many main components
MOST_MEMBERS = 10  # of an ensemble
TABLE_BYTES = 3 << 29  # of a hop table of ten rungs


def steps_per_epoch(train: int) -> int:
    return 1 if train <= FULL_BATCH_ROWS else -(-train // STEP_ROWS)


def table_columns(rows: int, features: int, relations: int = 0) -> int:
    """The columns that each rung of a hop table keeps. It does not depend on the hops asked for."""
    return min(features, max(64, TABLE_BYTES // (4 * rows * max(10, relations)) // 32 * 32))


def tile_size(train: int, classes: int) -> int:
    """Linear ladders in one product on a CPU: enough to fill it, few enough for the cache."""
    most = (256 if train <= FULL_BATCH_ROWS else 128) // classes
    return min(64, 1 << max(most, 1).bit_length() - 1)


def predict_seconds(candidate: Candidate, parameters: int, nodes: int, edges: int) -> float:
    """An estimate from multiply-adds, so that it does not depend on how busy a worker was."""
    propagated = sum(hop * width for hop, width in enumerate(candidate.hop_dims, 1))
    return nodes * parameters / DENSE_RATE + edges * propagated * candidate.layers / SPARSE_RATE
