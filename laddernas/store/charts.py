"""A search's trials, reduced to what a chart can show. No test score is read here."""

from __future__ import annotations

import math
from itertools import groupby

import sqlalchemy as sa
from pydantic import BaseModel, Field

from laddernas.store.searches import one
from laddernas.store.store import Store
from laddernas.store.tables import searches, trials

MOMENTS = 200  # spans of time in a history
SAMPLE = 500  # candidates drawn behind a Pareto front

_SCORED = (trials.c.stage == "explore") & trials.c.reward.is_not(None)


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
    mine, reward = trials.c.search_id == search_id, sa.case((_SCORED, trials.c.reward))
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
                sa.func.count(reward).label("candidates"),
                sa.func.max(reward).label("best"),
                sa.func.avg(reward).label("mean"),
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
    costs, reward = trials.c["parameters", "predict_seconds"], trials.c.reward
    mine = (trials.c.search_id == search_id) & _SCORED
    points = sa.select(*costs, reward.label("validation")).where(mine)
    with store.read() as connection:
        total = _total(connection, search_id)
        spaced = range(0, total, total // SAMPLE + 1)
        sample = connection.execute(points.where(trials.c.number.in_(spaced))).mappings().all()
        cheapest = connection.execute(
            sa.select(reward, *map(sa.func.min, costs))
            .where(mine)
            .group_by(reward)
            .order_by(reward.desc())
        ).all()
        whole = points.add_columns(*trials.c["hash", "hop_dims", "candidate"])
        fronts = {}
        for at, cost in enumerate(costs, start=1):
            front, least = [], math.inf
            for row in cheapest:
                if row[at] < least:
                    least = row[at]
                    first = whole.where(reward == row[0], cost == least).order_by(trials.c.hash)
                    front.append(FrontPoint(**connection.execute(first.limit(1)).mappings().one()))
            fronts[cost.name] = front[::-1]
    return Tradeoffs(sample=[Point(**row) for row in sample], fronts=fronts)


def _total(connection: sa.Connection, search_id: str) -> int:
    return one(connection, sa.select(searches.c.trials), search_id).trials
