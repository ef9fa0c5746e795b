"""Data sets, searches, their work and their ranking."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TOP_ARCHITECTURES = """
CREATE VIEW top_architectures AS
SELECT search_id, rank, hop_dims, validation, test, validation_std, test_std, seeds, parameters,
       predict_seconds, hash, candidate
FROM finalists
UNION ALL
SELECT t.search_id,
       coalesce(f.finalists, 0)
           + row_number() OVER (PARTITION BY t.search_id ORDER BY t.reward DESC, t.hash),
       t.hop_dims, t.reward, NULL, NULL, NULL, 1, t.parameters, t.predict_seconds, t.hash,
       t.candidate
FROM trials t
LEFT JOIN (SELECT search_id, count(*) AS finalists FROM finalists GROUP BY search_id) f
       ON f.search_id = t.search_id
WHERE t.stage = 'explore' AND t.reward IS NOT NULL
  AND NOT EXISTS (SELECT 1 FROM finalists WHERE search_id = t.search_id AND hash = t.hash)
"""


def _required(**types: type[sa.types.TypeEngine]) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: type[sa.types.TypeEngine]) -> list[sa.Column]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def _create_for_search(name: str, *columns: sa.Column) -> None:
    parent = sa.ForeignKey("searches.id", ondelete="CASCADE")
    op.create_table(name, sa.Column("search_id", sa.Text, parent, primary_key=True), *columns)


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(name=sa.Text, folder=sa.Text, report=sa.JSON, created_at=sa.Double),
    )
    op.create_table(
        "searches",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id"), nullable=False),
        *_required(state=sa.Text, options=sa.JSON, notes=sa.JSON, created_at=sa.Double),
        *_optional(ended_at=sa.Double, holder=sa.Text, running_since=sa.Double),
        *_required(embedded=sa.Boolean, epoch=sa.Integer, lease_until=sa.Double),
        *_required(seconds=sa.Double, turn_at=sa.Double, finish_requested=sa.Boolean),
        *_required(progress=sa.Double, batches=sa.BigInteger, trials=sa.BigInteger),
        *_required(failed_trials=sa.BigInteger, candidates=sa.BigInteger, reward_sum=sa.Double),
        *_optional(phase=sa.Text, stop_reason=sa.Text, failure=sa.Text),
        *_required(retries=sa.BigInteger),
        *_optional(summary=sa.JSON, folder=sa.Text, outage=sa.Text),
        sa.Column("idempotency_key", sa.Text, unique=True),
    )
    op.create_index("ix_searches_state", "searches", ["state"])
    _create_for_search("plans", *_required(state=sa.LargeBinary))
    _create_for_search(
        "batches",
        sa.Column("number", sa.BigInteger, primary_key=True),
        *_required(state=sa.Text, attempt=sa.Integer, failures=sa.Integer, due_at=sa.Double),
        *_optional(worker=sa.Text, error=sa.Text, outage=sa.Text, results=sa.Text),
        *_required(spec=sa.Text),
    )
    _create_for_search(
        "trials",
        sa.Column("number", sa.BigInteger, primary_key=True),
        *_required(stage=sa.Text, phase=sa.Text, elapsed=sa.Double),
        *_required(hash=sa.Text, seed=sa.BigInteger),
        *_required(hop_dims=sa.JSON, candidate=sa.JSON),
        *_optional(reward=sa.Double, error=sa.Text, weights=sa.Text),
        *_required(seconds=sa.Double, parameters=sa.BigInteger, predict_seconds=sa.Double),
    )
    op.create_index(
        "ix_trials_rank", "trials", ["search_id", "stage", sa.text("reward DESC"), "hash"]
    )
    _create_for_search(
        "finalists",
        sa.Column("rank", sa.Integer, primary_key=True),
        *_required(hash=sa.Text, hop_dims=sa.JSON, candidate=sa.JSON, parameters=sa.BigInteger),
        *_required(predict_seconds=sa.Double, seeds=sa.Integer, validation=sa.Double),
        *_optional(validation_std=sa.Double, test=sa.Double, test_std=sa.Double),
        *_optional(test_interval=sa.JSON),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text, primary_key=True),
        *_required(host=sa.Text, device=sa.Text, started_at=sa.Double, last_heartbeat=sa.Double),
        *_required(memory_bytes=sa.BigInteger, lease_until=sa.Double),
        *_optional(holder=sa.Text),
    )
    op.execute(TOP_ARCHITECTURES)
    if op.get_bind().dialect.name == "postgresql":
        # A controller's weights do not compress, and trying costs more than writing them.
        op.execute("ALTER TABLE plans ALTER COLUMN state SET STORAGE EXTERNAL")
