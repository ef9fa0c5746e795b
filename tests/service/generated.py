"""Made-up trials, for what needs more of them than a test has time to train."""

import random

import sqlalchemy as sa

from laddernas.store.tables import searches, trials


def add_trials(store, search_id, count, seed=0, levels=500):
    """Append trials in phases of growing depth, with `levels` possible rewards. Returns them."""
    draw = random.Random(seed)
    with store.write() as connection:
        search = connection.execute(sa.select(searches).filter_by(id=search_id)).one()
        rows, elapsed = [], search.seconds
        for at in range(count):
            hops, failed = 3 + 8 * at // count, draw.random() < 0.02
            widths = [2 ** draw.randrange(10) for _ in range(hops)]
            elapsed += draw.random() * (at % 32 == 0)
            reward = round(levels * draw.betavariate(40, 12) * min(1, sum(widths) / 200)) / levels
            rows.append(
                {
                    "search_id": search_id,
                    "number": search.trials + at,
                    "stage": "explore" if draw.random() < 0.98 else "baseline",
                    "phase": f"exploring {hops} hops",
                    "elapsed": elapsed,
                    "hash": draw.randbytes(8).hex(),
                    "seed": at,
                    "hop_dims": widths,
                    "candidate": {"version": 1, "model": "ladder-gcn", "hop_dims": widths},
                    "reward": None if failed else reward,
                    "error": "It diverged." if failed else None,
                    "seconds": 0.001,
                    "parameters": 204 * sum(widths),
                    "predict_seconds": 1e-5 * sum(widths) + 1e-4 * draw.randrange(hops),
                }
            )
        connection.execute(trials.insert(), rows)
        totals = {"trials": search.trials + count, "seconds": elapsed}
        totals["candidates"] = search.candidates + len(candidates_among(rows))
        connection.execute(searches.update().filter_by(id=search_id).values(totals))
    return rows


def candidates_among(rows):
    return [row for row in rows if row["stage"] == "explore" and row["reward"] is not None]
