"""A search's options: the same names in the CLI, the API and Python. Imports no torch."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from laddernas.errors import InputError
from laddernas.graphs.facts import Facts
from laddernas.models.candidate import MAX_HOPS, ModelName, Width
from laddernas.training.records import MetricName


class SearchOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    space: Literal["auto", "paper"] = Field("auto", description="The space to search.")
    strategy: Literal["progressive", "reinforce", "formula", "random", "evolution"] | None = Field(
        None, description="Default: progressive in the paper's space, else evolution."
    )
    model: ModelName | None = Field(None, description="Search this family of models alone.")
    candidates: int | None = Field(None, ge=1, le=10_000_000, description="Budget in candidates.")
    time: float | None = Field(None, gt=0, le=30 * 86_400, description="Budget in seconds.")
    metric: MetricName | None = Field(None, description="The reward. Default: suits the labels.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seed of the whole search.")
    hops: int = Field(10, ge=1, le=MAX_HOPS, description="The furthest hop.")
    finalists: int = Field(10, ge=1, le=100, description="Best candidates to train again.")
    seeds: int = Field(5, ge=1, le=100, description="Fresh seeds for each finalist.")
    refit: bool = Field(True, description="Auto space: the model also learns validation labels.")
    hop_dims: list[Width] | None = Field(
        None, min_length=1, max_length=MAX_HOPS, description="Train these widths; search nothing."
    )
    fix: dict[str, Any] = Field(
        {}, description="Candidate fields to hold fixed, such as epochs or weight_decay."
    )
    in_flight: int = Field(
        3, ge=1, le=256, description="Batches at work at once: above the workers."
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
    """Fill in the strategy, metric and budget, with a note for each choice made for the user.

    Raises `InputError` for options that this graph cannot serve.
    """
    from laddernas.search.spaces import check

    if not facts.train or not facts.validation:
        raise InputError("A search needs labelled nodes for both training and validation.")
    chosen: dict[str, Any] = {}
    notes = []
    if options.strategy is None:
        chosen["strategy"] = "progressive" if options.space == "paper" else "evolution"
    if options.metric is None:
        chosen["metric"], reason = _suitable_metric(facts)
        notes.append(f"The metric is {chosen['metric']}, since {reason}.")
    if options.candidates is None and options.time is None and options.hop_dims is None:
        chosen["time"] = 60.0 * min(30, 1 + (facts.nodes + facts.edges // 20) // 50_000)
        notes.append(
            f"No budget was given, so the search takes up to {chosen['time']:.0f} seconds."
        )
    options = options.model_copy(update=chosen)
    if options.metric in ("roc_auc", "average_precision") and facts.validation_classes < 2:
        raise InputError(
            f"{options.metric} needs two classes among the validation labels, and they hold one. "
            "Label more nodes, or choose accuracy."
        )
    check(options, facts)
    return options, notes


def _suitable_metric(facts: Facts) -> tuple[MetricName, str]:
    labels = sum(facts.class_counts)
    if facts.validation_classes < 2:
        return "accuracy", "the validation labels hold only one class, so the scores say little"
    if facts.graphs > 1:
        return "balanced_accuracy", "the data set holds many graphs"
    if facts.classes == 2 and min(facts.class_counts) < 0.05 * labels:
        return "average_precision", "one of the two classes is rare"
    if facts.classes == 2:
        return "roc_auc", "there are two classes"
    if max(facts.class_counts) > 0.75 * labels:
        return "macro_f1", "one class has most of the labels"
    return "accuracy", "no class has most of the labels"
