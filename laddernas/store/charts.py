"""A search's trials, reduced to what a chart can show. No test score is read here."""

import math
from collections.abc import Sequence
from itertools import groupby

import sqlalchemy as sa
from pydantic import BaseModel, Field

from laddernas.store.searches import one
from laddernas.store.store import Store
from laddernas.store.tables import searches, trials

MOMENTS = 200  # spans of time in a history
SAMPLE = 500  # candidates drawn behind a Pareto front

# Null but for a candidate. A WHERE would use the ranking's index, and read the table out of order.
_REWARD = sa.case((trials.c.stage == "explore", trials.c.reward))
_VALIDATION = _REWARD.label("validation")


class Moment(BaseModel):
    seconds: float = Field(description="On the search's clock.")
    candidates: int = Field(description="Candidates so far.")
    best: float = Field(description="The best reward so far.")
    mean: float = Field(description="The mean reward since the moment before.")


class Phase(BaseModel):
    name: str
    start: float
    end: float
    trials: int
    best: float | None = Field(description="The best reward of its candidates, if it explored.")


class History(BaseModel):
    moments: list[Moment]
    phases: list[Phase]


class Point(BaseModel):
    parameters: int
    predict_seconds: float
    validation: float


class FrontPoint(Point):
    hash: str
    hop_dims: list[int]
    candidate: dict[str, object]


class Tradeoffs(BaseModel):
    """A front holds the candidates that no other equals or beats in both reward and cost."""

    sample: list[Point] = Field(description="Candidates from evenly spaced trials.")
    fronts: dict[str, list[FrontPoint]] = Field(description="By cost, with the cheapest first.")


def history(store: Store, search_id: str) -> History:
    mine = trials.c.search_id == search_id
    with store.read() as connection:
        total = _total(connection, search_id)
        last = connection.scalar(
            sa.select(trials.c.elapsed).where(mine, trials.c.number == total - 1)
        )
        span = sa.cast(trials.c.elapsed * (MOMENTS / (last or 1)), sa.Integer).label("span")
        rows = connection.execute(
            sa.select(
                span,
                trials.c.phase,
                sa.func.max(trials.c.elapsed).label("seconds"),
                sa.func.count().label("trials"),
                sa.func.count(_REWARD).label("candidates"),
                sa.func.max(_REWARD).label("best"),
                sa.func.avg(_REWARD).label("mean"),
            )
            .where(mine, trials.c.number < total)
            .group_by("span", trials.c.phase)
            .order_by(sa.func.min(trials.c.number))
        ).all()
    moments, candidates, best = [], 0, -math.inf
    for row in rows:
        if row.candidates:
            candidates, best = candidates + row.candidates, max(best, row.best)
            moments.append(
                Moment(seconds=row.seconds, candidates=candidates, best=best, mean=row.mean)
            )
    phases: list[Phase] = []
    for name, group in groupby(rows, lambda row: row.phase):
        spans = list(group)
        phases.append(
            Phase(
                name=name,
                start=phases[-1].end if phases else 0,
                end=spans[-1].seconds,
                trials=sum(row.trials for row in spans),
                best=max((row.best for row in spans if row.candidates), default=None),
            )
        )
    return History(moments=moments, phases=phases)


def tradeoffs(store: Store, search_id: str) -> Tradeoffs:
    mine, costs = trials.c.search_id == search_id, trials.c["parameters", "predict_seconds"]
    with store.read() as connection:
        total = _total(connection, search_id)
        spaced = trials.c.number.in_(range(0, total, total // SAMPLE + 1))
        rows = connection.execute(sa.select(*costs, _VALIDATION).where(mine, spaced)).mappings()
        sample = [Point(**row) for row in rows if row.validation is not None]
        cheapest = connection.execute(
            sa.select(_VALIDATION, *(sa.func.min(cost).label(cost.name) for cost in costs))
            .where(mine)
            .group_by("validation")
            .order_by(sa.desc("validation"))
        ).all()
        fronts = {cost.name: _front(connection, search_id, cost, cheapest) for cost in costs}
    return Tradeoffs(sample=sample, fronts=fronts)


def _front(
    connection: sa.Connection, search_id: str, cost: sa.ColumnElement, cheapest: Sequence[sa.Row]
) -> list[FrontPoint]:
    """`cheapest` has the least cost of each reward, from the best reward down."""
    first = (
        sa.select(trials, _VALIDATION)
        .filter_by(search_id=search_id, stage="explore", reward=sa.bindparam("score"))
        .where(cost == sa.bindparam("least"))
        .order_by(trials.c.hash)
        .limit(1)
    )
    front, least = [], math.inf
    for row in cheapest:
        if row.validation is not None and getattr(row, cost.name) < least:
            least = getattr(row, cost.name)
            found = connection.execute(first, {"score": row.validation, "least": least})
            front.append(FrontPoint(**found.mappings().one()))
    return front[::-1]


def _total(connection: sa.Connection, search_id: str) -> int:
    return one(connection, sa.select(searches.c.trials), search_id).trials
