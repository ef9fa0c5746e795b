"""A candidate: one architecture with its training recipe, as versioned JSON with a hash."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

ModelName = Literal[
    "ladder-gcn",
    "ladder-mlp",
    "ladder-gat",
    "semantic-ladder",
    "stacked-ladder",
    "gated-gcn",
    "mlp",
    "gcn",
    "graphsage",
    "gat",
    "sgc",
    "mixhop",
    "han",
]
MAX_HOPS = 32
MAX_WIDTH = 1 << 20
Width = Annotated[int, Field(ge=1, le=MAX_WIDTH)]


class Candidate(BaseModel):
    """The stored form leaves out what equals a default, so defaults never change in a version."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    model: ModelName = "ladder-gcn"
    # A width for each rung: hop 1, 2, ... or each of `relations`; for each layer of other models.
    hop_dims: tuple[Width, ...] = Field(max_length=MAX_HOPS)
    own_dim: int = Field(0, ge=0, le=MAX_WIDTH)  # the width of hop 0; 0 leaves it out
    relations: tuple[str, ...] = ()  # none: all of them
    features: Literal["rows", "tfidf"] = "rows"  # see training/features.py
    aggregator: Literal["gcn", "mean", "gat", "gated"] = "gcn"  # within a hop of a stacked ladder
    combine: Literal["concat", "add"] = "concat"
    layers: int = Field(1, ge=1, le=64)  # ladder layers of a stacked ladder
    heads: int = Field(1, ge=1, le=64)
    degree: bool = False  # it also reads each node's degree; a ladder-mlp, more of its structure
    dropout: float = Field(0.0, ge=0, lt=1)
    # A ladder-mlp's own choices; see training/rungs.py and training/nonlinear.py.
    components: int = Field(128, ge=1, le=256)  # main components of the features that propagate
    own_components: bool = False  # hop 0 reads those too, and not all the features
    # Relations, each with a direction, that get rungs of their own for the first two hops.
    channels: tuple[tuple[str, Literal["both", "in", "out"]], ...] = Field((), max_length=8)
    unit_rows: bool = False  # each hop's rows are scaled to unit length
    label_hops: int = Field(0, ge=0, le=4)  # hops over which known labels are inputs
    hidden: int = Field(0, ge=0, le=4096)  # width of the head's layers; 0: a linear head
    last_hop: bool = False  # the head's outputs propagate once more, as in a GCN's last layer
    input_dropout: float = Field(0.0, ge=0, lt=1)
    self_training: float = Field(0.0, ge=0)  # weight of the loss on unlabelled nodes
    smoothing: float = Field(0.0, ge=0, lt=1)  # share of a prediction that neighbours give
    optimiser: Literal["momentum", "adam"] = "momentum"  # momentum: the batched trainer
    learning_rate: float = Field(1.0, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    epochs: int = Field(150, ge=1, le=100_000)  # at most: the best on validation is kept

    @model_validator(mode="after")
    def _hides_own_labels(self) -> Candidate:
        if self.last_hop and self.label_hops:
            raise ValueError("last_hop would bring a node its own label: fix label_hops=0 too")
        return self

    @property
    def rung_dims(self) -> tuple[int, ...]:
        """Every rung's width, hop 0 first if it has one."""
        return (self.own_dim, *self.hop_dims) if self.own_dim else self.hop_dims

    def spec(self) -> dict[str, Any]:
        """The stored form, which `Candidate(**spec)` reads."""
        always = {"version": self.version, "model": self.model}
        return always | self.model_dump(mode="json", exclude_defaults=True)

    @cached_property
    def hash(self) -> str:
        text = f"{self.version}{self.model_dump_json(exclude_defaults=True)}"
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

    def changed(self, **fields: Any) -> Candidate:
        return Candidate(**(self.model_dump() | fields))
