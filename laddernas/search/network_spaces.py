"""The spaces of the networks that train one at a time, with Adam. Imports no torch."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

from laddernas.graphs.facts import Facts
from laddernas.models.candidate import Candidate, ModelName
from laddernas.search.options import SearchOptions
from laddernas.search.space import Choice, Space
from laddernas.training.network_sizes import GRAPH_BATCH

Fields = dict[str, Any]
FEW_LABELS = 100  # training labels a class, below which a network needs strong regularisation
LEAST_EPOCHS = 8
ATTENTION_HOPS, STACKED_HOPS = 6, 3


def recipe(model: ModelName, facts: Facts) -> Fields:
    """The fields of a candidate that is known to do well, and is cheap."""
    few = facts.train < FEW_LABELS * facts.classes
    fields: Fields = {
        "model": model,
        "optimiser": "adam",
        "hop_dims": (64,),
        "learning_rate": 0.01 if few else 0.02,
        "weight_decay": 5e-4 if few else 2e-5,
        "dropout": 0.5 if few else 0.3,
        "epochs": 100 if few else 150,
    }
    deep: Fields = {"learning_rate": 0.02, "degree": True}
    if not few:
        deep |= {"dropout": 0.1, "epochs": 120, "label_hops": int(facts.graphs == 1)}
    match model:
        case "gat" | "han":
            fields |= {"heads": 8 if few else 4}
        case "sgc":
            fields |= {"hop_dims": (facts.classes,) * 2, "learning_rate": 0.2, "dropout": 0.0}
            fields["weight_decay"] /= 10
        case "mixhop":
            fields |= {"hop_dims": (32,)}
        case "ladder-gcn":
            fields |= {"hop_dims": (64, 64, 16, 4)}
        case "semantic-ladder":
            fields |= {"hop_dims": (64,) * len(facts.relations)}
        case "ladder-gat":
            fields |= {"hop_dims": (32, 32, 16, 8), "heads": 2}
        case "stacked-ladder":
            fields |= deep | {"hop_dims": (16,), "own_dim": 16, "aggregator": "mean"}
            fields |= {"layers": 2 if few else 6}
        case "gated-gcn":
            fields |= deep | {"hop_dims": (16,) * (2 if few else 4)}
    steps = min(facts.graphs, (facts.nodes + facts.edges) // GRAPH_BATCH)  # in an epoch, roughly
    if steps > 1:
        fields["epochs"] = max(LEAST_EPOCHS, fields["epochs"] // steps)
        fields["dropout"] /= 2
        fields["learning_rate"] /= 2
    return fields


def network_space(model: ModelName, options: SearchOptions, facts: Facts) -> Space:
    """The model's architectures, each with a choice of learning rate and regularisation."""
    base = recipe(model, facts)
    rate, decay = base["learning_rate"], base["weight_decay"]
    training = [
        Choice("learning_rate", [rate / 2, rate, rate * 2]),
        Choice("weight_decay", [decay / 10, decay, decay * 3, decay * 10]),
        Choice("dropout", [0.0, 0.2, 0.5, 0.7]),
        Choice("features", ["rows", "tfidf"]),
    ]

    if model in ("stacked-ladder", "gated-gcn"):
        training += [Choice("label_hops", [0, 1]), Choice("degree", [False, True])]

    def space(
        settings: list[Choice],
        rungs: list[Choice],
        shape: Callable[[Fields, list[int]], Fields],
        others: list[Fields],
        grows: bool = False,
    ) -> Space:
        def build(picked: Fields, widths: list[int]) -> Fields:
            fields = base | picked | shape(picked, widths)
            return {name: value for name, value in fields.items() if name != "depth"}

        first = [Candidate(**(base | other)) for other in [{}, *others]]
        return Space([*settings, *training], rungs, build, grows, first)

    regularised = [{"weight_decay": decay * 10}, {"weight_decay": decay / 10}]
    if model == "ladder-gat":
        base["hop_dims"] = base["hop_dims"][: options.hops]
        return space(
            [Choice("heads", [1, 2, 4, 8]), Choice("own_dim", [0, 16, 64])],
            _rungs([1, 2, 4, 8, 16, 32, 64, 128], min(options.hops, ATTENTION_HOPS)),
            lambda _, widths: {"hop_dims": widths},
            [*regularised, {"own_dim": 64}],
            grows=True,
        )
    if model == "stacked-ladder":
        return space(
            [
                Choice("aggregator", ["mean", "gcn", "gat", "gated"]),
                Choice("layers", [1, 2, 3, 4, 6, 8, 12, 16]),
                Choice("own_dim", [8, 16, 32, 64]),
                Choice("epochs", [base["epochs"], 3 * base["epochs"]]),
            ],
            [
                Choice("hop 1", [8, 16, 32, 64]),
                *_rungs([0, 4, 8, 16], min(options.hops, STACKED_HOPS))[1:],
            ],
            lambda picked, widths: {
                "hop_dims": list(takewhile(bool, widths)),  # a width of 0 ends the ladder
                "heads": 2 if picked["aggregator"] == "gat" else 1,
            },
            [
                {"layers": 2, "hop_dims": (32,), "own_dim": 32, "dropout": 0.5},
                {
                    "layers": 12,
                    "hop_dims": (8,),
                    "own_dim": 8,
                    "dropout": 0.0,
                    "epochs": 2 * base["epochs"],
                },
                {"layers": 3, "aggregator": "gat", "heads": 2},
            ],
        )

    depths, widths = {
        "gated-gcn": ([2, 3, 4, 6, 8], [8, 16, 32, 64]),
        "sgc": (range(1, options.hops + 1), [facts.classes]),
        "han": ([1, 2], [16, 32, 64, 128]),
    }.get(model, ([1, 2, 3], [16, 32, 64, 128, 256]))
    heads = [Choice("heads", [1, 2, 4, 8])] if model in ("gat", "han") else []
    if model == "sgc":
        base["hop_dims"] = base["hop_dims"][: options.hops]
    return space(
        [Choice("depth", depths), *heads],
        [Choice("width", widths)],
        lambda picked, width: {"hop_dims": width * picked["depth"]},
        regularised,
    )


def _rungs(widths: list[int], hops: int) -> list[Choice]:
    return [Choice(f"hop {hop}", widths) for hop in range(1, hops + 1)]
