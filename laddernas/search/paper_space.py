"""The paper's spaces: a width for each hop or relation, searched freely or by equation 5."""

from dataclasses import replace
from itertools import islice, permutations, product
from typing import Any

from laddernas.graphs.facts import Facts
from laddernas.models.candidate import MAX_HOPS
from laddernas.search.options import SearchOptions
from laddernas.search.space import Choice, Space
from laddernas.training.costs import (
    FULL_BATCH_ROWS,
    STRUCTURAL_FEATURES,
    steps_per_epoch,
    table_columns,
    table_rows,
    tile_size,
)

RATIOS = (0.5, 0.25, 0.125, 0.0625, 0.03125)  # d
FULL_HOPS = (0, 1, 2, 3)  # L
MOST_ORDERS = 24
FEW_ROW_EPOCHS = 20
MANY_ROW_STEPS = 160
BATCH_FLOPS = 1e11  # a batch takes a fraction of a second on two cores
ADAM_RECIPE = {"learning_rate": 0.02, "epochs": 150}


def formula(features: int, hops: int, full_hops: int, ratio: float) -> list[int]:
    """Equation 5: hop k has d^max(k - L, 0) of the feature width, rounded down, at least 1."""
    return [max(1, int(ratio ** max(k - full_hops, 0) * features)) for k in range(1, hops + 1)]


def paper_space(options: SearchOptions, facts: Facts) -> Space:
    features = facts.features or STRUCTURAL_FEATURES
    widths = [1 << i for i in range(features.bit_length()) if 1 << i < features] + [features]
    semantic = options.model == "semantic-ladder"
    base: dict[str, Any] = {"model": options.model or "ladder-gcn"}
    names = [f"hop {hop}" for hop in range(1, options.hops + 1)]
    if semantic:
        names = base["relations"] = options.fix.get("relations") or _largest_relations(facts)
    # Outside the paper's own space, a node's own features always get a rung.
    own = [Choice("own_dim", widths)] if options.space == "auto" else []

    def searched(settings: dict[str, Any], dims: list[int]) -> dict[str, Any]:
        return base | settings | {"hop_dims": dims}

    def by_formula(settings: dict[str, Any], _: list[int]) -> dict[str, Any]:
        dims = formula(features, settings.get("K", len(names)), settings["L"], settings["d"])
        dims = [dims[place] for place in settings.get("order", range(len(dims)))]
        return base | {"hop_dims": dims, "own_dim": features if own else 0}

    if options.strategy != "formula":
        space = Space(own, [Choice(name, widths) for name in names], searched, not semantic)
    else:
        shape = Choice("K", range(min(2, options.hops), options.hops + 1))
        if semantic:  # relations that the user names stand in their order of importance
            count = 1 if "relations" in options.fix else MOST_ORDERS
            shape = Choice("order", list(islice(permutations(range(len(names))), count)))
        space = Space([shape, Choice("L", FULL_HOPS), Choice("d", RATIOS)], [], by_formula, False)

    if options.fix.get("optimiser") == "adam" or options.fix.get("combine") == "add":
        base |= ADAM_RECIPE | {"optimiser": "adam"}
        return replace(space, calibration=_grid(options, weight_decay=(5e-6, 5e-5, 5e-4, 5e-3)))
    few = facts.train <= FULL_BATCH_ROWS
    base["epochs"] = (
        FEW_ROW_EPOCHS if few else max(2, MANY_ROW_STEPS // steps_per_epoch(facts.train))
    )
    rank = min(table_columns(table_rows(facts), features), facts.train if few else features)
    flops = 4 * base["epochs"] * facts.train * len(names) * rank * facts.classes
    affordable = int(BATCH_FLOPS // flops)
    calibration = _grid(
        options,
        features=("rows", "tfidf") if few or affordable > 8 else ("rows",),
        learning_rate=(1.5, 4.0, 0.5),
        weight_decay=(1e-3, 4e-3, 1e-2, 3e-2, 1e-4) if few else (1e-4, 1e-3, 1e-2),
    )
    batch = min(
        512, max(2 * tile_size(facts.train, facts.classes), 1 << affordable.bit_length() >> 1)
    )
    return replace(space, batch=batch, calibration=calibration, probes=max(1, min(8, batch // 16)))


def _grid(options: SearchOptions, **axes: tuple[Any, ...]) -> list[dict[str, Any]]:
    free = {name: values for name, values in axes.items() if name not in options.fix}
    return [dict(zip(free, point, strict=True)) for point in product(*free.values()) if point]


def _largest_relations(facts: Facts) -> list[str]:
    largest = sorted(facts.relations, key=lambda relation: -relation.edges)[:MAX_HOPS]
    return [relation.name for relation in facts.relations if relation in largest]
