"""The default space: ladders on precomputed hops, and stacked ladders for where depth pays."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from laddernas.graphs.facts import Facts
from laddernas.search.network_spaces import network_space
from laddernas.search.options import SearchOptions
from laddernas.search.space import Choice, Space
from laddernas.training.costs import MOST_COMPONENTS, steps_per_epoch

FEW_LABELS = 150  # training labels a class
MOST_CHANNELS = 6
DEPTHS = (1, 2, 3, 4, 6, 8, 10)


def ladder_mlp_space(options: SearchOptions, facts: Facts) -> Space:
    few = facts.train < FEW_LABELS * facts.classes
    wide = facts.features > MOST_COMPONENTS
    parts = steps_per_epoch(facts.train)
    settings = {
        "features": ["tfidf", "rows"],
        "components": [32, 64, 128, 256] if wide else [128],
        "own_components": [True, False] if wide else [False],
        "own_dim": [0, 16, 64, 128, 256],
        "aggregator": ["gcn", "mean"],
        "relations": _relation_sets(facts),
        "channels": _channel_sets(facts),
        "unit_rows": [False, True],
        "degree": [False, True] if facts.features else [False],
        "label_hops": [0, 1, 2, 3],
        "head": [(0, 1), (64, 1), (128, 2), (256, 3)],
        "dropout": [0.0, 0.2, 0.5, 0.7],
        "input_dropout": [0.0, 0.2, 0.5],
        "weight_decay": [1e-5, 1e-4, 5e-4, 2e-3, 1e-2],
        "learning_rate": [0.003, 0.01, 0.02],
        "epochs": [60, 120]
        if parts == 1
        else sorted({max(e, n // parts) for e, n in ((1, 100), (3, 250), (8, 600))}),
        "self_training": [0.0, 0.5, 1.0, 2.0] if few else [0.0],
        "smoothing": [0.0, 0.3, 0.6, 0.8, 0.9],
    }
    if options.strategy != "progressive":
        settings["depth"] = [depth for depth in DEPTHS if depth < options.hops] + [options.hops]
    rungs = [Choice(f"hop {k}", [32, 4, 16, 64, 128]) for k in range(1, options.hops + 1)]

    def build(picked: dict[str, Any], widths: list[int]) -> dict[str, Any]:
        fields = {name: value for name, value in picked.items() if name not in ("depth", "head")}
        fields["hidden"], fields["layers"] = picked["head"]
        fields["own_components"] &= picked["own_dim"] > 0
        return fields | {
            "model": "ladder-mlp",
            "optimiser": "adam",
            "hop_dims": widths[: picked.get("depth")],
        }

    space = Space([Choice(*item) for item in settings.items()], rungs, build, batch=4)
    return replace(
        space,
        starts=[
            space.nearest(
                {
                    "own_dim": 64,
                    "depth": 2,
                    "weight_decay": 5e-4,
                    "learning_rate": 0.01,
                    "dropout": 0.5,
                }
            )
        ],
    )


def deep_space(options: SearchOptions, facts: Facts) -> Space:
    return network_space("stacked-ladder", options, facts)


def _relation_sets(facts: Facts) -> list[tuple[str, ...]]:
    """All relations; then all but the densest, which often say least; and so on."""
    names = [r.name for r in sorted(facts.relations, key=lambda r: r.edges)]
    return [(), *(tuple(names[:-cut]) for cut in (1, 2) if cut < len(names))]


def _channel_sets(facts: Facts) -> list[tuple[tuple[str, str], ...]]:
    channels = [
        (relation.name, direction)
        for relation in sorted(facts.relations, key=lambda r: -r.edges)
        for direction in (
            ("in", "out") if relation.directed and not relation.meta_path else ("both",)
        )
    ]
    return [(), tuple(channels[:MOST_CHANNELS])] if len(channels) > 1 else [()]
