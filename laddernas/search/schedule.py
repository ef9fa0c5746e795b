"""How a time budget is shared among a search's stages. Times are on the search's own clock."""

from statistics import fmean

from laddernas.search.exploration import Leader
from laddernas.search.options import SearchOptions
from laddernas.training.costs import MOST_MEMBERS

# Shares of the budget.
CALIBRATED = 0.3  # calibration ends by then
BASELINES = 0.12  # the most that they may take
STORING = 0.03  # scoring the model and storing it
MOST_PREDICTING = 0.25
LEAST_RESERVE, MOST_RESERVE = 0.05, 0.4  # for training the finalists again
MOST_REFIT = 0.45  # of the time that exploring leaves
FEWEST_FINALISTS = 3  # that are tried, though the time may end before them
SLACK = 1.2  # on estimates of time
REFIT_COST = 1.5  # a refitted member, in trials: it has more rows
COSTLY_TRIAL = 0.25  # the most that one trial of a costly space may take


def share(options: SearchOptions, fraction: float) -> float | None:
    return options.time and fraction * options.time


def refits(options: SearchOptions) -> bool:
    """Only searches of the default space do; a named family keeps to its training labels."""
    free = options.space == "auto" and options.strategy != "formula" and not options.hop_dims
    return options.refit and free and options.model in (None, "ladder-mlp")


def exploring_ends(options: SearchOptions, leaders: list[Leader]) -> float | None:
    """Early enough to train the present leaders again, within limits."""
    if options.time is None:
        return None
    wanted = (
        SLACK
        * _trial_seconds(leaders)
        * (options.finalists * options.seeds + _refit_trials(options, leaders))
    )
    reserve = min(max(wanted / options.time if leaders else 1, LEAST_RESERVE), MOST_RESERVE)
    return _members_end(options.time, leaders) - reserve * options.time


def finalists_end(options: SearchOptions, leaders: list[Leader], elapsed: float) -> float | None:
    """Early enough to refit the model's members, within limits."""
    if options.time is None:
        return None
    left = max(_members_end(options.time, leaders) - elapsed, 0)
    refit = SLACK * _trial_seconds(leaders) * _refit_trials(options, leaders)
    return elapsed + left - min(refit, MOST_REFIT * left)


def members_end(options: SearchOptions, leaders: list[Leader]) -> float | None:
    """Early enough to predict on all nodes with one member, and to store the model."""
    return options.time and _members_end(options.time, leaders)


def affordable_finalists(options: SearchOptions, leaders: list[Leader], elapsed: float) -> int:
    """As many as there is time to train on two seeds. Further seeds follow as time allows."""
    end = finalists_end(options, leaders, elapsed)
    if end is None:
        return len(leaders)
    trials = (end - elapsed) / max(_trial_seconds(leaders), 1e-6)
    return max(int(trials / min(2, options.seeds)), FEWEST_FINALISTS)


def _members_end(budget: float, leaders: list[Leader]) -> float:
    predicting = leaders[0].predict_seconds if leaders else 0.0
    return budget * (1 - STORING) - min(predicting, MOST_PREDICTING * budget)


def _trial_seconds(leaders: list[Leader]) -> float:
    return fmean([leader.seconds for leader in leaders[:3]] or [0.0])


def _refit_trials(options: SearchOptions, leaders: list[Leader]) -> float:
    refitted = refits(options) and leaders and leaders[0].candidate.model == "ladder-mlp"
    return REFIT_COST * MOST_MEMBERS if refitted else 0.0
