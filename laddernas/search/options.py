"""A search's options: the same names in the CLI, the API and Python. Imports no torch."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from laddernas.graphs.facts import Facts
from laddernas.models.candidate import MAX_HOPS, ModelName, Width
from laddernas.training.records import MetricName


class SearchOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    space: Literal["auto", "paper"] = Field("auto", description="The space to search.")
    strategy: Literal["progressive", "reinforce", "formula", "random"] = Field(
        "progressive", description="How candidates are chosen."
    )
    model: ModelName | None = Field(None, description="Search this family of models alone.")
    candidates: int | None = Field(None, ge=1, le=10_000_000, description="Budget in candidates.")
    time: float | None = Field(None, gt=0, le=30 * 86_400, description="Budget in seconds.")
    metric: MetricName | None = Field(None, description="The reward. Default: suits the labels.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seed of the whole search.")
    hops: int = Field(10, ge=1, le=MAX_HOPS, description="The furthest hop.")
    finalists: int = Field(10, ge=1, le=100, description="Best candidates to train again.")
    seeds: int = Field(5, ge=1, le=100, description="Fresh seeds for each finalist.")
    hop_dims: list[Width] | None = Field(
        None, min_length=1, max_length=MAX_HOPS, description="Train these widths; search nothing."
    )
    fix: dict[str, Any] = Field(
        {}, description="Candidate fields to hold fixed, such as epochs or weight_decay."
    )
    controller_rate: float = Field(5e-3, gt=0, le=1, description="The controller's learning rate.")
    controller_batch: int = Field(128, ge=2, le=4096, description="Rewards in a controller update.")
    start_hops: int = Field(3, ge=1, le=MAX_HOPS, description="Progressive: first phase's hops.")
    phase_updates: int | None = Field(
        None, ge=1, le=100_000, description="Progressive: controller updates in a phase."
    )
    keep_fraction: float = Field(0.1, gt=0, le=1, description="Progressive: share to keep.")
    keep_above: float | None = Field(
        None, ge=0, le=1, description="Progressive: keep rewards from here up instead."
    )


def settle(options: SearchOptions, facts: Facts) -> tuple[SearchOptions, list[str]]:
    """Fill in the metric and the budget, with a note for each choice made for the user.

    Raises `InputError` for options that this graph cannot serve.
    """
    raise NotImplementedError
