"""Sizes that the trainers and the plan both work with. Imports no torch."""

from laddernas.graphs.facts import Facts

FULL_BATCH_ROWS = 1024  # up to here, every step sees all training rows
STEP_ROWS = 512  # beyond, a step sees about this many
STRUCTURAL_FEATURES = 7  # the columns that a graph without features gets
MOST_COMPONENTS = 256  # wider features propagate as this many main components
MOST_MEMBERS = 10  # of an ensemble
SCORED_ROWS, SCORED_VALUES = 50_000, 2_000_000  # see `scored_rows`
CHANNEL_HOPS = 2  # over which a relation has rungs of its own
LABEL_FOLDS = 8
SMALL_RUNG = 32  # the least width of the rungs for labels and structure
SMOOTHING_STEPS = 10
UNLABELLED_ROWS = 256  # that self-training adds to a step
# Ladder-mlps that differ in these fields alone train together.
LOOSE_FIELDS = ("dropout", "weight_decay", "learning_rate", "self_training", "smoothing")
TABLE_BYTES = 3 << 29  # of a hop table of ten rungs


def steps_per_epoch(train: int) -> int:
    return 1 if train <= FULL_BATCH_ROWS else -(-train // STEP_ROWS)


def renewals(epochs: int, parts: int) -> set[int]:
    """The steps at which self-training guesses anew: evenly, from 25% to 85% of the way."""
    gaps = max(4, epochs // 16 - 1)
    return {epochs * parts * (25 * gaps + 60 * i) // (100 * gaps) for i in range(gaps + 1)}


def label_width(own_dim: int, classes: int) -> int:
    return max(SMALL_RUNG, own_dim // 2, min(2 * classes, 128))


def scored_rows(classes: int) -> int:
    """The most validation nodes, and test nodes, that a trial is scored on."""
    return max(SCORED_ROWS, SCORED_VALUES // classes)


def table_rows(facts: Facts) -> int:
    most = scored_rows(facts.classes)
    return facts.train + min(facts.validation, most) + min(facts.test, most)


def table_columns(rows: int, features: int, relations: int = 0) -> int:
    """The columns that each rung of a hop table keeps. It does not depend on the hops asked for."""
    return min(features, max(64, TABLE_BYTES // (4 * rows * max(10, relations)) // 32 * 32))


def tile_size(train: int, classes: int) -> int:
    """Linear ladders in one product on a CPU: enough to fill it, few enough for the cache."""
    most = (256 if train <= FULL_BATCH_ROWS else 128) // classes
    return min(64, 1 << max(most, 1).bit_length() - 1)
