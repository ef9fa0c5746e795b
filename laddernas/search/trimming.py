"""Cuts a ladder-mlp down until a search's time can afford it."""

from laddernas.graphs.facts import Facts
from laddernas.models.candidate import Candidate
from laddernas.training.costs import steps_per_epoch
from laddernas.training.estimates import Sizes

TRIAL_SHARE = 0.25  # of the time: the most that one trial may be expected to take
LEAST_STEPS = 120
WORTHWHILE = 0.9  # a cut must leave less than this share of the cost


def trimmed(candidate: Candidate, facts: Facts, seconds: float) -> Candidate:
    """Each time, the cut that saves most."""
    sizes = Sizes.guess(facts)

    def cost(each: Candidate) -> float:
        return sizes.trial_seconds(each, facts.train)

    while (now := cost(candidate)) > TRIAL_SHARE * seconds:
        cheapest = min(_cuts(candidate, steps_per_epoch(facts.train)), key=cost)
        if cost(cheapest) > WORTHWHILE * now:
            break
        candidate = cheapest
    return candidate


def _cuts(c: Candidate, parts: int) -> list[Candidate]:
    def halved(size: int, least: int) -> int:
        return min(size, max(least, size // 2))

    narrower = {name: halved(getattr(c, name), 32) for name in ("own_dim", "hidden", "components")}
    cuts: list[dict] = [
        {"label_hops": halved(c.label_hops, 1)},
        {"hop_dims": c.hop_dims[: halved(len(c.hop_dims), 2)]},
        {"channels": c.channels[: len(c.channels) // 2]},
        {"smoothing": 0.0},
        {"self_training": 0.0},
        {"epochs": halved(c.epochs, -(-LEAST_STEPS // parts))},
        narrower | {"hop_dims": [halved(width, 32) for width in c.hop_dims]},
    ]
    return [c.changed(**cut) for cut in cuts]
