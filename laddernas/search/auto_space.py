"""The default space: ladders on precomputed hops, and stacked ladders for where depth pays."""

from dataclasses import replace
from typing import Any

from laddernas.graphs.facts import Facts
from laddernas.models.candidate import Candidate
from laddernas.search.network_spaces import recipe
from laddernas.search.options import SearchOptions
from laddernas.search.space import Choice, Space
from laddernas.search.trimming import trimmed
from laddernas.training.costs import LOOSE_FIELDS, MOST_COMPONENTS, steps_per_epoch

Fields = dict[str, Any]

FEW_LABELS = 150  # training labels a class
MOST_CHANNELS = 6
DEPTHS = (1, 2, 3, 4, 6, 8, 10)
LINEAR, SHALLOW, MEDIUM, DEEP = (0, 1), (64, 1), (128, 2), (256, 3)  # heads: hidden, layers
LABELS_ALONE: Fields = {"label_hops": 4, "smoothing": 0.85, "own_dim": 0, "depth": 1, "hop 1": 4}
LABELS_ALONE |= {"head": LINEAR, "weight_decay": 2e-2, "learning_rate": 0.03, "degree": False}
# A stacked ladder's cost is about its nodes plus a 32nd of its edges, times its epochs. It joins a
# search whose time allows a few trials at this pace, a second on two cores.
STACKED_PACE = 1e6
EDGE_MESSAGES = 200_000  # up to this many edges, attention and gates are affordable


def has_few_labels(facts: Facts) -> bool:
    return facts.train < FEW_LABELS * facts.classes


def ladder_mlp_space(options: SearchOptions, facts: Facts) -> Space:
    few, wide = has_few_labels(facts), facts.features > MOST_COMPONENTS
    parts = steps_per_epoch(facts.train)
    lengths = [(2, 120), (4, 300), (8, 700)] + [(16, 1600)] * (_seconds(options) > 60)
    epochs = {max(least, steps // parts) for least, steps in lengths}
    relations, channels = _relation_sets(facts), _channel_sets(facts)
    settings: dict[str, list[Any]] = {
        "features": ["tfidf", "rows"] if facts.features >= 32 else ["rows"],
        "components": [32, 64, 128, 256] if wide else [128],
        "own_components": [True, False] if wide else [False],
        "own_dim": [0, 8, 32, 64, 128, 256],
        "relations": relations,
        "channels": channels,
        "unit_rows": [False, True],
        "degree": [False, True] if facts.features else [False],
        "label_hops": [0, 1, 2, 4],
        "head": [LINEAR, SHALLOW, MEDIUM] + [DEEP] * (not few),
        "dropout": [0.0, 0.2, 0.5, 0.7],
        "input_dropout": [0.0, 0.2, 0.5],
        "weight_decay": [3e-4, 1e-3, 3e-3, 1e-2, 2e-2] if few else [1e-6, 1e-5, 1e-4, 1e-3, 4e-3],
        "learning_rate": [0.01, 0.03] if few else [0.003, 0.01, 0.02],
        "epochs": [80] if few and parts == 1 else sorted(epochs),
        "self_training": [0.0, 0.5, 1.5, 3.0] if few else [0.0],
        "smoothing": [0.0, 0.3, 0.6, 0.85],
    }
    if options.strategy != "progressive":
        settings["depth"] = [depth for depth in DEPTHS if depth < options.hops] + [options.hops]
    rungs = [Choice(f"hop {k}", [32, 4, 16, 64, 128]) for k in range(1, options.hops + 1)]

    def build(picked: Fields, widths: list[int]) -> Fields:
        fields = {name: value for name, value in picked.items() if name not in ("depth", "head")}
        fields["hidden"], fields["layers"] = picked["head"]
        fields["own_components"] &= picked["own_dim"] > 0
        fields["dropout"] *= picked["head"] != LINEAR
        fields["label_hops"] *= not options.fix.get("last_hop")
        hop_dims = widths[: picked.get("depth")]
        fields |= {"model": "ladder-mlp", "optimiser": "adam", "hop_dims": hop_dims}
        if options.time is None:
            return fields
        return trimmed(Candidate(**fields), facts, options.time).model_dump()

    space = Space([Choice(*item) for item in settings.items()], rungs, build, batch=4)
    if parts == 1:  # reading the rows is then much of a step, and twins share it
        space = replace(space, batch=8, loose=LOOSE_FIELDS)
    usual = {"components": 128, "learning_rate": 0.01, "channels": channels[-1]}
    starts = _few_label_starts(relations[:2][-1]) if few else _many_label_starts()
    if not wide:  # a few columns rarely separate the classes by a plane
        usual |= {"head": MEDIUM, "degree": True}
        starts = [start | {"weight_decay": 1e-3 if few else 1e-5} for start in starts[:2]] + starts
        starts[0] |= {"head": MEDIUM, "self_training": 0, "smoothing": 0, "degree": True}
    if few:  # with features that say nothing, no other start comes near label propagation
        starts.insert(len(starts) if wide else 1, LABELS_ALONE)
    return replace(space, starts=[space.nearest(usual | start) for start in starts])


def _few_label_starts(sparser: tuple[str, ...]) -> list[Fields]:
    """One each for: like neighbours, near or far; telling features; unlike neighbours; no shape."""
    usual: Fields = {"own_dim": 32, "depth": 4, "dropout": 0.2, "input_dropout": 0.2}
    usual |= {"weight_decay": 1e-2, "self_training": 1.5, "smoothing": 0.6, "relations": sparser}
    own = {"own_dim": 256, "depth": 1, "smoothing": 0.0, "unit_rows": True, "components": 64}
    return [
        usual | start
        for start in (
            {},
            own | {"weight_decay": 3e-3, "learning_rate": 0.03},
            {"features": "rows", "depth": 8, "own_dim": 64, "channels": ()},
            {"head": SHALLOW, "depth": 2, "label_hops": 2, "degree": True, "self_training": 0.0}
            | {"smoothing": 0.0, "own_components": False, "dropout": 0.5},
            {"own_dim": 0, "depth": 3, "components": 256, "self_training": 0.0, "smoothing": 0.85},
            own | {"own_dim": 128, "depth": 2, "components": 32, "head": SHALLOW},
        )
    ]


def _many_label_starts() -> list[Fields]:
    usual = {"own_dim": 128, "depth": 2, "hop 1": 64, "hop 2": 64, "head": MEDIUM, "dropout": 0.2}
    usual |= {"weight_decay": 1e-4, "label_hops": 2, "degree": True, "own_components": False}
    alone = {"own_dim": 256, "depth": 1, "hop 1": 4, "label_hops": 0, "head": SHALLOW}
    return [
        usual | start
        for start in (
            {},
            alone | {"weight_decay": 4e-3, "dropout": 0.5, "features": "rows"},
            {"depth": 4, "own_components": True, "unit_rows": True}
            | {"dropout": 0.5, "input_dropout": 0.2, "label_hops": 4},
            {"head": SHALLOW, "weight_decay": 1e-3, "smoothing": 0.3, "dropout": 0.5},
        )
    ]


def stacked_space(options: SearchOptions, facts: Facts) -> Space | None:
    """None where stacked ladders cannot pay: they need edges, many labels and time."""
    base = recipe("stacked-ladder", facts)
    epochs = base["epochs"]
    seconds = epochs * (facts.nodes + facts.edges / 32) / STACKED_PACE
    if not facts.edges or has_few_labels(facts) or 6 * seconds > _seconds(options):
        return None
    small = facts.edges <= EDGE_MESSAGES
    settings = [
        Choice("aggregator", ["mean", "gcn"] + ["gat", "gated"] * small),
        Choice("layers", [2, 4, 6, 8, 12, 16]),
        Choice("own_dim", [8, 16, 32]),
        Choice("epochs", [epochs, 2 * epochs]),
        Choice("dropout", [0.0, 0.1, 0.3]),
        Choice("learning_rate", [base["learning_rate"] * factor for factor in (1.5, 0.5)]),
        Choice("label_hops", [base.get("label_hops", 0), 0]),
    ]

    def build(picked: Fields, widths: list[int]) -> Fields:
        return base | picked | {"hop_dims": widths}

    space = Space(settings, [Choice("hop 1", [8, 16, 32])], build, grows=False, batch=2)
    starts: list[Fields] = [
        {"layers": 8},
        {"layers": 12, "epochs": 2 * epochs},
        {"layers": 4, "own_dim": 32, "hop 1": 32, "dropout": 0.3},
    ]
    if facts.classes > 4:  # they need width before depth
        starts.insert(0, starts.pop())
    return replace(space, starts=[space.nearest(start) for start in starts])


def _seconds(options: SearchOptions) -> float:
    """A budget in candidates counts as ample."""
    return options.time or 600


def _relation_sets(facts: Facts) -> list[tuple[str, ...]]:
    """All relations; then all but the densest, which often say least; then without the next."""
    names = [r.name for r in sorted(facts.relations, key=lambda r: r.edges)]
    return [(), *(tuple(names[:-cut]) for cut in (1, 2) if cut < len(names))]


def _channel_sets(facts: Facts) -> list[tuple[tuple[str, str], ...]]:
    """None, or the largest relations, each in each of its directions."""
    channels = [
        (relation.name, direction)
        for relation in sorted(facts.relations, key=lambda r: -r.edges)
        for direction in (
            ("in", "out") if relation.directed and not relation.meta_path else ("both",)
        )
    ]
    return [(), tuple(channels[:MOST_CHANNELS])] if len(channels) > 1 else [()]
