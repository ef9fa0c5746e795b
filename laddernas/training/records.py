"""What goes to a trainer and what comes back. Imports no torch, so the API can read them."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from laddernas.models.candidate import Candidate

MetricName = Literal["accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "average_precision"]
# Only "explore" trials count as a search's candidates. "conclude" trains nothing.
Stage = Literal["calibrate", "explore", "baseline", "finalist", "conclude"]


class Trial(BaseModel, frozen=True):
    candidate: Candidate
    seed: int  # below 2**63


class Batch(BaseModel, frozen=True):
    """Trials that a worker trains together.

    A "conclude" batch lists trials that were trained before, whose weights it needs: the
    finalists' in `trials`, and the baselines' in `baselines`.
    """

    stage: Stage
    trials: list[Trial]
    phase: str = ""  # of the search, as users see it
    baselines: list[Trial] = []
    deadline: float | None = None  # with a time budget: when to stop, on the search's clock
    allowance: float | None = None  # and how many seconds it may take at most, once begun
    required: bool = False  # the search has no use for an empty answer: train one, even if late
    bar: float | None = None  # "explore": a trial whose early score is under it stops there
    refit: bool = False  # "conclude": train the model again, with the validation labels too

    @property
    def keeps_weights(self) -> bool:
        return self.stage in ("baseline", "finalist")


@dataclass(frozen=True)
class Result:
    """A trial's outcome. With neither reward nor error, time ran out before it was trained."""

    reward: float | None = None  # finite
    error: str | None = None
    seconds: float = 0.0
    parameters: int = 0
    predict_seconds: float = 0.0
    weights: bytes | None = None  # where the batch keeps weights; the plan never reads them
    glimpse: float | None = None  # its validation score early in training, if it was looked at


class Score(BaseModel):
    """Means over seeds, their standard deviations, and the test score's 95% interval."""

    validation: float
    validation_std: float | None = None
    test: float | None = None  # None: the graph has no test nodes that define the metric
    test_std: float | None = None
    test_interval: tuple[float, float] | None = None
    seeds: int = 1


class Baseline(Score):
    cut_short: bool = False  # time ended its training, so it could do better


class FinalistScore(Score):
    hash: str


class HomophilyBin(BaseModel):
    """Accuracy on the test nodes whose share of same-class neighbours lies in a range."""

    low: float
    high: float
    nodes: int
    model: float | None
    baseline: float | None


class Confusion(BaseModel):
    """The model's test nodes. `cells` holds (true class, predicted class, nodes), where any."""

    classes: list[str]
    cells: list[tuple[int, int, int]]


class Summary(BaseModel):
    finalists: list[FinalistScore]  # rank 1 first
    model: Score
    members: int  # networks that the model averages
    refitted: bool = False  # they also learnt from validation labels, after `model.validation`
    baselines: dict[str, Baseline]
    accuracy_by_homophily: list[HomophilyBin]
    confusion: Confusion | None = None  # None: the graph has no test nodes
