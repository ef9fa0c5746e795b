"""Reading a search: its document, its top candidates and its trials."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping

import sqlalchemy as sa

from laddernas.documents import (
    ACTIVE,
    DatasetFacts,
    HopWidths,
    ModelScore,
    Ranked,
    Search,
    TrialPage,
    TrialRecord,
)
from laddernas.refusals import NotFoundError
from laddernas.store import waiting
from laddernas.store.searches import ELAPSED, one
from laddernas.store.store import Store
from laddernas.store.tables import datasets, finalists, searches, trials
from laddernas.training.records import Trial

_DOCUMENT = sa.select(searches, ELAPSED.label("elapsed"), datasets.c.name, datasets.c.report).join(
    datasets
)
_FINALISTS = (
    finalists.select()
    .where(finalists.c.search_id == sa.bindparam("search"))
    .order_by(finalists.c.rank)
)
_ORDER = (trials.c.reward.desc(), trials.c.hash)
# The candidates that follow the finalists, each with its place among them.
_OTHERS = (
    sa.select(
        *trials.c["hash", "hop_dims", "candidate", "parameters", "predict_seconds", "reward"],
        trials.c.seed,
        sa.func.row_number().over(order_by=_ORDER, rows=(None, 0)).label("place"),
    )
    .where(trials.c.search_id == sa.bindparam("search"))
    .where(trials.c.stage == "explore", trials.c.reward.is_not(None))
    .where(trials.c.hash.not_in(sa.bindparam("placed", expanding=True)))
    .order_by(*_ORDER)
    .subquery()
)
_MATCHES = (
    _OTHERS.select()
    .where(_OTHERS.c.parameters <= sa.bindparam("parameters"))
    .where(_OTHERS.c.predict_seconds <= sa.bindparam("predict_seconds"))
    .limit(sa.bindparam("k"))
)
# The widths of the other families are those of layers or relations.
_BY_HOP = ("ladder-gcn", "ladder-mlp", "ladder-gat", "stacked-ladder")
_NO_LIMITS: dict[str, float] = {"parameters": 2**63 - 1, "predict_seconds": math.inf}
Limits = Mapping[str, float | None]  # the most that a column may hold


def get(store: Store, search_id: str) -> Search:
    with store.read() as connection:
        return _document(connection, one(connection, _DOCUMENT, search_id))


def listing(store: Store) -> list[Search]:
    with store.read() as connection:
        rows = connection.execute(_DOCUMENT.order_by(searches.c.created_at.desc())).all()
        return [_document(connection, row) for row in rows]


def top(store: Store, search_id: str, k: int, limits: Limits | None = None) -> list[Ranked]:
    """The first k rows of the view `top_architectures` that keep the limits, from an index."""
    with store.read() as connection:
        one(connection, sa.select(searches.c.id), search_id)
        return _top(connection, search_id, k, limits)


def explored_at(store: Store, search_id: str, rank: int) -> Trial | None:
    """The trial that gave a candidate this rank. None: the rank is a finalist's."""
    with store.read() as connection:
        one(connection, sa.select(searches.c.id), search_id)
        placed = [row.hash for row in connection.execute(_FINALISTS, {"search": search_id})]
        if rank <= len(placed):
            return None
        query = _OTHERS.select().offset(rank - len(placed) - 1).limit(1)
        row = connection.execute(query, {"search": search_id, "placed": placed}).first()
    if row is None:
        raise NotFoundError(f"Search {search_id} has no candidate of rank {rank}.")
    return Trial(candidate=row.candidate, seed=row.seed)


def page(store: Store, search_id: str, offset: int, limit: int) -> TrialPage:
    query = trials.select().filter_by(search_id=search_id).order_by(trials.c.number)
    with store.read() as connection:
        total = one(connection, sa.select(searches.c.trials), search_id).trials
        end = min(offset + limit, total)
        rows = connection.execute(query.where(trials.c.number.between(offset, end - 1)))
        items = [TrialRecord(**row) for row in rows.mappings()]
    return TrialPage(total=total, items=items, next_offset=end if end < total else None)


def widths(store: Store, search_id: str, k: int) -> list[HopWidths]:
    by_hop: dict[int, list[int]] = defaultdict(list)
    for ranked in top(store, search_id, k):
        if ranked.candidate["model"] in _BY_HOP:
            for hop, width in enumerate([ranked.candidate.get("own_dim", 0), *ranked.hop_dims]):
                if width:
                    by_hop[hop].append(width)
    return [
        HopWidths(
            hop=hop,
            candidates=len(found),
            mean=statistics.fmean(found),
            median=statistics.median(found),
            counts=Counter(sorted(found)),
        )
        for hop, found in sorted(by_hop.items())
    ]


def _top(
    connection: sa.Connection, search_id: str, k: int, limits: Limits | None = None
) -> list[Ranked]:
    most = _NO_LIMITS | {name: n for name, n in (limits or {}).items() if n is not None}
    first = connection.execute(_FINALISTS, {"search": search_id}).mappings().all()
    kept = [row for row in first if all(row[column] <= most[column] for column in most)]
    ranked = [Ranked(finalist=True, **row) for row in kept[:k]]
    if len(ranked) < k:
        key = {"search": search_id, "placed": [row.hash for row in first], "k": k - len(ranked)}
        for row in connection.execute(_MATCHES, key | most).mappings():
            rank = len(first) + row.place
            ranked.append(Ranked(rank=rank, finalist=False, validation=row.reward, **row))
    return ranked


def _document(connection: sa.Connection, row: sa.Row) -> Search:
    progress, seconds_left, budget = row.progress, None, row.options["time"]
    if row.state in ACTIVE:
        if budget:
            progress = max(progress, min(row.elapsed / budget, 1))
        if progress > 0:
            seconds_left = row.elapsed * (1 - progress) / progress
    summary = row.summary or {}
    return Search(
        id=row.id,
        state=row.state,
        phase=row.phase,
        waiting=waiting.reason(connection, row),
        progress=progress,
        seconds=row.elapsed,
        seconds_left=seconds_left,
        candidates=row.candidates,
        failed_trials=row.failed_trials,
        mean_reward=row.reward_sum / row.candidates if row.candidates else None,
        metric=row.options["metric"],
        dataset=DatasetFacts(id=row.dataset_id, name=row.name, **row.report["facts"]),
        options=row.options,
        notes=row.notes,
        stop_reason=row.stop_reason or ("it was cancelled" if row.state == "cancelled" else None),
        failure=row.failure,
        best=next(iter(_top(connection, row.id, 1)), None),
        model=ModelScore(**summary, **summary["model"]) if summary else None,
        baselines=summary.get("baselines", {}),
        accuracy_by_homophily=summary.get("accuracy_by_homophily", []),
        confusion=summary.get("confusion"),
        created_at=row.created_at,
        ended_at=row.ended_at,
    )
