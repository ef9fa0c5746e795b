"""What the service answers: the same records in Python, over REST and from `--json`."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from laddernas.graphs.facts import Facts
from laddernas.graphs.report import Report
from laddernas.models.candidate import MAX_HOPS
from laddernas.refusals import checked
from laddernas.search.options import SearchOptions
from laddernas.training.records import Baseline, Confusion, HomophilyBin, MetricName, Score, Stage

State = Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]
Action = Literal["pause", "resume", "cancel", "finish"]
ACTIVE = ("queued", "running")

Count = Annotated[int, Field(ge=1, le=10_000_000)]
Offset = Annotated[int, Field(ge=0, lt=2**62)]
PageSize = Annotated[int, Field(ge=1, le=10_000)]
Hops = Annotated[int, Field(ge=1, le=MAX_HOPS)]
Parameters = Annotated[int, Field(ge=0, lt=2**62)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Query(BaseModel):
    """Holds the client's arguments to the bounds that the API has."""

    k: Count = 1
    rank: Count | None = None
    offset: Offset = 0
    limit: PageSize = 1
    hops: Hops = 1
    max_parameters: Parameters | None = None
    max_predict_seconds: Seconds | None = None

    @classmethod
    def of(cls, **arguments: float | None) -> Query:
        return checked(cls, arguments)


class DatasetFacts(Facts):
    id: str
    name: str


class Dataset(DatasetFacts):
    created_at: datetime
    report: Report


class Ranked(Score):
    """A candidate's place. Only a finalist has a test score, and means over several seeds."""

    rank: int
    finalist: bool
    hop_dims: list[int]
    parameters: int
    predict_seconds: float = Field(description="Estimated time to predict on the whole graph.")
    hash: str
    candidate: dict[str, Any]


class ModelScore(Score):
    members: int = Field(description="Networks that the model averages.")
    refitted: bool = Field(description="Whether it was trained on the validation labels too.")


class Search(BaseModel):
    id: str
    state: State
    phase: str | None
    waiting: str | None = Field(description="Why an active search is not moving, if it is not.")
    progress: float
    seconds: float = Field(description="Time at work: not queued or paused.")
    seconds_left: float | None
    candidates: int = Field(description="Distinct candidates that were trained.")
    failed_trials: int
    mean_reward: float | None
    metric: MetricName
    dataset: DatasetFacts
    options: SearchOptions
    notes: list[str] = Field(description="Choices that were made for the user.")
    stop_reason: str | None
    failure: str | None
    best: Ranked | None
    model: ModelScore | None = Field(description="What `predict` and `export` give.")
    baselines: dict[str, Baseline]
    accuracy_by_homophily: list[HomophilyBin]
    confusion: Confusion | None
    created_at: datetime
    ended_at: datetime | None

    @property
    def active(self) -> bool:
        return self.state in ACTIVE


class TrialRecord(BaseModel):
    number: int
    stage: Stage
    phase: str
    elapsed: float = Field(description="The search's time at work when the trial was recorded.")
    hash: str
    seed: int
    hop_dims: list[int]
    candidate: dict[str, Any]
    reward: float | None
    error: str | None
    seconds: float
    parameters: int
    predict_seconds: float


class TrialPage(BaseModel):
    total: int
    items: list[TrialRecord]
    next_offset: int | None


class HopWidths(BaseModel):
    """The widths that the best candidates give to one hop."""

    hop: int = Field(description="Hop 0 is the node itself.")
    candidates: int = Field(description="Those that use this hop.")
    mean: float
    median: float
    counts: dict[int, int] = Field(description="Candidates of each width.")


class Worker(BaseModel):
    """A training process."""

    name: str
    host: str
    device: str
    memory_bytes: int
    alive: bool = Field(description="Whether it was heard of within a lease.")
    search_id: str | None = Field(description="The search that it works on.")
    started_at: datetime
    last_heartbeat: datetime
