"""The declared schema. Times are seconds since 1970 by the database's clock.

The view `top_architectures` is defined by the migrations alone.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()


def _search_key() -> Column[str]:
    return Column(
        "search_id", Text, ForeignKey("searches.id", ondelete="CASCADE"), primary_key=True
    )


datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),  # a hash of the graph
    Column("name", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("report", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

searches = Table(
    "searches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("dataset_id", Text, ForeignKey("datasets.id"), nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("options", JSON, nullable=False),
    Column("notes", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("idempotency_key", Text, unique=True),
    # The coordinator's lease. An embedded holder trains the search's batches itself.
    Column("holder", Text),
    Column("embedded", Boolean, nullable=False, default=False),
    Column("epoch", Integer, nullable=False, default=0),
    Column("lease_until", Double, nullable=False, default=0),
    # Time at work is `seconds`, plus the time since `running_since` where that is set.
    Column("seconds", Double, nullable=False, default=0),
    Column("running_since", Double),
    Column("turn_at", Double, nullable=False, default=0),  # workers serve the earliest first
    Column("outage", Text),  # that holds its coordinator up
    Column("finish_requested", Boolean, nullable=False, default=False),
    Column("phase", Text),
    Column("progress", Double, nullable=False, default=0),
    Column("stop_reason", Text),
    Column("failure", Text),
    Column("batches", BigInteger, nullable=False, default=0),
    Column("trials", BigInteger, nullable=False, default=0),
    Column("failed_trials", BigInteger, nullable=False, default=0),
    Column("retries", BigInteger, nullable=False, default=0),  # failed attempts at its batches
    Column("candidates", BigInteger, nullable=False, default=0),
    Column("reward_sum", Double, nullable=False, default=0),
    Column("summary", JSON),
    Column("folder", Text),  # of the model, the finalists and the predictions
)

# Apart from `searches`, whose rows change far more often than SQLite should rewrite a large value.
plans = Table("plans", metadata, _search_key(), Column("state", LargeBinary, nullable=False))

# Work in flight. A row goes when the plan has learnt from it.
batches = Table(
    "batches",
    metadata,
    _search_key(),
    Column("number", BigInteger, primary_key=True),
    Column("state", Text, nullable=False),  # queued, running or done
    Column("attempt", Integer, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    Column("due_at", Double, nullable=False, default=0),  # end of the back-off, or of the lease
    Column("worker", Text),  # of the last attempt
    Column("error", Text),  # of the last failure
    Column("outage", Text),  # that holds it up
    Column("results", Text),  # until it is done, of its first trials
    Column("spec", Text, nullable=False),
)

trials = Table(
    "trials",
    metadata,
    _search_key(),
    Column("number", BigInteger, primary_key=True),
    Column("stage", Text, nullable=False),
    Column("phase", Text, nullable=False),
    Column("elapsed", Double, nullable=False),  # on the search's clock, when it was recorded
    Column("hash", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("hop_dims", JSON, nullable=False),
    Column("candidate", JSON, nullable=False),
    Column("reward", Double),
    Column("error", Text),
    Column("seconds", Double, nullable=False),
    Column("parameters", BigInteger, nullable=False),
    Column("predict_seconds", Double, nullable=False),
    Column("weights", Text),  # a stored file, until the search has succeeded
)
Index("ix_trials_rank", trials.c.search_id, trials.c.stage, trials.c.reward.desc(), trials.c.hash)

finalists = Table(
    "finalists",
    metadata,
    _search_key(),
    Column("rank", Integer, primary_key=True),
    Column("hash", Text, nullable=False),
    Column("hop_dims", JSON, nullable=False),
    Column("candidate", JSON, nullable=False),
    Column("parameters", BigInteger, nullable=False),
    Column("predict_seconds", Double, nullable=False),
    Column("seeds", Integer, nullable=False),
    Column("validation", Double, nullable=False),
    Column("validation_std", Double),
    Column("test", Double),
    Column("test_std", Double),
    Column("test_interval", JSON(none_as_null=True)),
)

# A row for each training process.
workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),  # of the host, or its container
    Column("holder", Text),  # the embedded coordinator that it serves, if any
    Column("started_at", Double, nullable=False),
    Column("last_heartbeat", Double, nullable=False),
    Column("lease_until", Double, nullable=False),
)
