"""How a time budget is shared among a search's stages. Times are on the search's own clock."""

from __future__ import annotations

from statistics import fmean

from laddernas.search.exploration import Leader
from laddernas.search.options import SearchOptions

# Shares of the budget.
CALIBRATED = 0.3  # calibration ends by then
REFITTED = 0.97  # the model's members are trained by then
BASELINES = 0.08
BUILDING = 0.05  # predicting on all nodes, and storing the model
LEAST_RESERVE, MOST_RESERVE = 0.04, 0.35  # for training the finalists again
REFIT_COST = 1.5  # a refitted member, in trials: it has more rows
MEMBERS = 10


def share(options: SearchOptions, fraction: float) -> float | None:
    return options.time and fraction * options.time


def refits(options: SearchOptions) -> bool:
    return options.refit and options.space == "auto" and not options.hop_dims


def exploring_ends(options: SearchOptions, leaders: list[Leader]) -> float | None:
    """Early enough to train the present leaders again, within limits."""
    if options.time is None:
        return None
    wanted = (
        1.2
        * _trial_seconds(leaders)
        * (options.finalists * options.seeds + _refit_trials(options, leaders))
    )
    reserve = min(max(wanted / options.time if leaders else 1, LEAST_RESERVE), MOST_RESERVE)
    return options.time * (1 - reserve - BASELINES - BUILDING)


def last_deadlines(
    options: SearchOptions, leaders: list[Leader], elapsed: float
) -> tuple[float | None, float | None]:
    """When the baselines end, and when the finalists do."""
    if options.time is None:
        return None, None
    left = max(options.time * (1 - BUILDING) - elapsed, 0)
    refit = min(1.2 * _trial_seconds(leaders) * _refit_trials(options, leaders), 0.4 * left)
    needed = _trial_seconds(leaders) * options.finalists * options.seeds + refit
    spare = max(min(BASELINES * options.time, left / 2), left - 2 * needed)
    return elapsed + spare, elapsed + left - refit


def affordable_finalists(
    options: SearchOptions, leaders: list[Leader], elapsed: float
) -> tuple[int, int]:
    """How many finalists, on how many seeds. Seeds give way first, down to two."""
    _, end = last_deadlines(options, leaders, elapsed)
    if end is None:
        return len(leaders), options.seeds
    trials = int((end - elapsed) / max(_trial_seconds(leaders), 1e-6))
    seeds = min(max(trials // len(leaders), 2), options.seeds)
    return min(max(trials // seeds, 1), len(leaders)), seeds


def _trial_seconds(leaders: list[Leader]) -> float:
    return fmean([leader.seconds for leader in leaders[:3]] or [0.0])


def _refit_trials(options: SearchOptions, leaders: list[Leader]) -> float:
    refitted = refits(options) and leaders and leaders[0].candidate.model == "ladder-mlp"
    return REFIT_COST * MEMBERS if refitted else 0.0
