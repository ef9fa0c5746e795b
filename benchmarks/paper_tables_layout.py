"""What stands in each table: the cell that we measure, and the paper's figure for it."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

from paper_tables_cells import SEEDS, Cell, Cost, Grid, Search

from laddernas.search.options import SearchOptions
from laddernas.search.paper_space import formula

CITATIONS = ("cora", "citeseer", "pubmed")
FEATURES = {"cora": 1433, "citeseer": 3703, "pubmed": 500}
META_PATHS = {"acm": ("PAP", "PSP", "PTP"), "imdb": ("MAM", "MDM", "MYM")}
SCALINGS = ["rows", "tfidf"]


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[Cell | None]  # None: not measured
    paper: tuple[float, ...] = ()


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[Row]


def searched(
    graph: str, strategy: str = "formula", searches: int = SEEDS, **options: Any
) -> Search:
    options = {"space": "paper", "strategy": strategy, "candidates": 3000} | options
    return Search(graph, SearchOptions(**options), searches)


def named(graph: str, hop_dims: list[int]) -> Search:
    return Search(graph, SearchOptions(space="paper", hop_dims=hop_dims, seeds=SEEDS), searches=1)


def baseline(graph: str, model: str) -> Grid:
    fields: dict[str, Any] = {"hop_dims": (64,), "learning_rate": 0.01, "dropout": 0.5}
    fields |= {"features": SCALINGS, "weight_decay": [5e-5, 5e-4, 3e-3], "epochs": 200}
    if model == "gat":
        fields |= {"heads": 8, "dropout": 0.6, "weight_decay": [5e-4, 3e-3], "epochs": 150}
    if model == "sgc":
        fields |= {"hop_dims": (1, 1), "learning_rate": 0.2, "dropout": 0.0, "epochs": 100}
        fields |= {"weight_decay": [5e-6, 5e-5, 5e-4, 3e-3]}
    if model == "mixhop":
        fields |= {"hop_dims": (32,)}
    if graph == "flickr" and model == "gat":
        fields |= {"features": "tfidf", "weight_decay": [5e-5, 5e-4], "heads": 4}
    return Grid.of(graph, model=model, **fields)


def ladder_gat(graph: str) -> Grid:
    shapes = [(3, 2, 0.25), (5, 2, 0.5), (8, 3, 0.5)]  # K, L, d
    fields: dict[str, Any] = {"features": SCALINGS, "weight_decay": [5e-4, 3e-3]}
    if graph == "flickr":
        shapes, fields = shapes[:2], {"features": "tfidf", "weight_decay": [5e-5, 5e-4]}
    return Grid.of(
        graph,
        model="ladder-gat",
        hop_dims=[tuple(formula(32, *shape)) for shape in shapes],
        learning_rate=0.01,
        dropout=0.6,
        epochs=150,
        **fields,
    )


def with_adam(graph: str, **fields: Any) -> Grid:
    """Equation 5 with the paper's best K and d, trained as the plain module."""
    usual = {"hop_dims": tuple(formula(FEATURES[graph], 5, 1, 0.0625)), "learning_rate": 0.01}
    usual |= {"weight_decay": [5e-4, 3e-3, 1e-2], "epochs": 60}
    return Grid.of(graph, model="ladder-gcn", **usual | fields)


def over_meta_paths(graph: str, model: str, relations: tuple[str, ...]) -> Cell | None:
    if model == "semantic-ladder":
        return searched(graph, "random", searches=1, model=model, fix={"relations": relations})
    fields: dict[str, Any] = {"heads": 4, "weight_decay": [5e-4, 3e-3], "epochs": 60}
    if "MYM" in relations and (model, len(relations)) != ("han", 3):
        fields["weight_decay"] = 1e-3
    if "PTP" in relations:
        if (model, len(relations)) != ("han", 3):
            return None
        fields = {"heads": 2, "weight_decay": 5e-4, "epochs": 40}
    fields |= {"hop_dims": (64,), "learning_rate": 0.01, "dropout": 0.5}
    return Grid.of(graph, model=model, relations=relations, **fields)


def on_pattern(**fields: Any) -> Grid:
    return Grid.of("pattern", "balanced_accuracy", learning_rate=0.005, epochs=4, **fields)


def citation_table(rows: dict[str, tuple[Any, tuple[float, ...]]]) -> Table:
    """Each row is a function from a graph's name to its cell, and the paper's figures."""
    return Table(
        [name.title() for name in CITATIONS],
        [Row(label, list(map(cell, CITATIONS)), paper) for label, (cell, paper) in rows.items()],
    )


def table_5(graph: str, papers: list[tuple[float, ...]]) -> Table:
    sets = [*combinations(META_PATHS[graph], 2), META_PATHS[graph]]
    models = {"GAT": "gat", "HAN": "han", "Semantic ladder, searched": "semantic-ladder"}
    rows = [
        Row(label, [over_meta_paths(graph, model, each) for each in sets], paper)
        for (label, model), paper in zip(models.items(), papers, strict=True)
    ]
    return Table([*(" & ".join(pair) for pair in sets[:3]), "All"], rows)


TABLE_6 = {
    2: (60.7, 67.6, 64.8, 63.0, 61.2, 58.9, 55.8, 50.2),
    0.5: (65.5, 71.5, 72.3, 72.8, 73.0, 73.1, 73.2, 73.7),
    0.25: (68.8, 72.9, 73.3, 73.9, 73.6, 73.5, 73.4, 73.0),
    0.125: (71.0, 73.5, 74.1, 74.0, 74.2, 74.3, 74.0, 72.8),
    0.0625: (69.3, 73.1, 73.6, 74.7, 74.3, 74.3, 73.8, 74.2),
    0.03125: (67.2, 71.4, 72.7, 73.0, 73.2, 73.8, 73.5, 73.3),
}
# Accuracy, thousands of parameters, ms an epoch, ms a prediction, MiB.
TABLE_3 = {
    "GCN": (baseline("citeseer", "gcn"), (70.3, 118.7, 5.9, 9.8, 723)),
    "GAT": (baseline("citeseer", "gat"), (71.2, 237.5, 525.0, 181.4, 10565)),
    "SGC": (baseline("citeseer", "sgc"), (71.9, 22.2, 1.2, 4.6, 753)),
    "MixHop": (baseline("citeseer", "mixhop"), (73.0, 177.9, 4.9, 10.5, 789)),
    "Ladder-GCN, batched": (
        named("citeseer", formula(FEATURES["citeseer"], 5, 1, 0.0625)),
        (74.7, 107.6, 2.0, 6.2, 779),
    ),
    "Ladder-GCN, plain module": (with_adam("citeseer"), (74.7, 107.6, 2.0, 6.2, 779)),
}

TABLES = {
    "table_1": citation_table(
        {
            "`random`": (lambda g: searched(g, "random"), ()),
            "`reinforce` (w/o cond.)": (lambda g: searched(g, "reinforce"), (82.0, 72.9, 79.6)),
            "`progressive` (w/ cond.)": (lambda g: searched(g, "progressive"), (83.5, 74.8, 80.9)),
            "`formula` (Approx.)": (searched, (83.3, 74.7, 80.0)),
        }
    ),
    "table_2": citation_table(
        {
            "GCN": (lambda g: baseline(g, "gcn"), (81.5, 70.3, 79.0)),
            "GraphSAGE": (lambda g: baseline(g, "graphsage"), (81.3, 70.6, 75.2)),
            "GAT": (lambda g: baseline(g, "gat"), (78.9, 71.2, 79.0)),
            "SGC": (lambda g: baseline(g, "sgc"), (81.0, 71.9, 78.9)),
            "Ladder-GCN": (searched, (83.3, 74.7, 80.0)),
            "Ladder-GAT": (ladder_gat, (82.6, 73.8, 80.6)),
        }
    ),
    "pattern": Table(
        ["Generated PATTERN"],
        [
            Row(label, [on_pattern(**fields)], paper)
            for label, fields, paper in [
                (
                    "GatedGCN, with the degree",
                    {"model": "gated-gcn", "hop_dims": (16,) * 4, "degree": True},
                    (84.5,),
                ),
                ("GatedGCN, features alone", {"model": "gated-gcn", "hop_dims": (16,) * 4}, ()),
                (
                    "Stacked ladder over a mean, with the degree",
                    {"model": "stacked-ladder", "hop_dims": (16,), "own_dim": 16, "layers": 4}
                    | {"aggregator": "mean", "degree": True},
                    (),
                ),
            ]
        ],
    ),
    "table_3": Table(
        ["Accuracy", "Parameters (K)", "Epoch (ms)", "Prediction (ms)", "Peak memory (MiB)"],
        [Row(label, [cell, *[Cost(cell)] * 4], paper) for label, (cell, paper) in TABLE_3.items()],
    ),
    "table_5_acm": table_5(
        "acm", [(83.5, 79.7, 79.7, 79.7), (87.9, 84.9, 82.1, 88.7), (89.2, 86.2, 84.7, 89.6)]
    ),
    "table_5_imdb": table_5(
        "imdb", [(53.0, 40.9, 48.9, 48.2), (52.4, 48.6, 51.8, 53.4), (58.4, 50.4, 53.1, 55.9)]
    ),
    "semantic_readings": Table(
        ["ACM", "IMDB"],
        [
            Row(
                "Semantic ladder, equation 5",
                [searched(graph, model="semantic-ladder") for graph in META_PATHS],
                (89.6, 55.9),
            ),
            Row(
                "with a rung for hop 0",
                [
                    searched(g, searches=1, model="semantic-ladder", space="auto")
                    for g in META_PATHS
                ],
            ),
            Row(
                "widths 64, 64, 4, Adam, dropout 0.5",
                [
                    None,
                    Grid.of(
                        "imdb",
                        model="semantic-ladder",
                        hop_dims=(64, 64, 4),
                        learning_rate=0.01,
                        dropout=0.5,
                        weight_decay=[5e-4, 3e-3, 1e-2],
                        epochs=100,
                    ),
                ],
            ),
            Row("HAN", [over_meta_paths(g, "han", paths) for g, paths in META_PATHS.items()]),
        ],
    ),
    "table_6": Table(
        [f"K = {hops}" for hops in range(2, 10)],
        [
            Row(
                f"d = {ratio}",
                [
                    named("citeseer", formula(FEATURES["citeseer"], k, 1, ratio))
                    for k in range(2, 10)
                ],
                paper,
            )
            for ratio, paper in TABLE_6.items()
        ],
    ),
    "table_7": citation_table(
        {
            "Concatenation": (with_adam, (83.3, 74.7, 80.1)),
            "Addition": (lambda g: with_adam(g, combine="add"), (80.1, 73.2, 76.2)),
        }
    ),
    "table_11": Table(
        ["Flickr"],
        [
            Row("GCN", [baseline("flickr", "gcn")], (41.1,)),
            Row("GraphSAGE", [baseline("flickr", "graphsage")], (57.4,)),
            Row("GAT", [baseline("flickr", "gat")], (46.9,)),
            Row("SGC", [baseline("flickr", "sgc")], (67.3,)),
            Row("MixHop", [baseline("flickr", "mixhop")], (39.6,)),
            Row("MLP", [baseline("flickr", "mlp")]),
            Row("Ladder-GCN", [searched("flickr", hops=5)], (73.4,)),
            Row("Ladder-GAT", [ladder_gat("flickr")], (71.4,)),
        ],
    ),
    "readings": citation_table(
        {
            "Equation 5, as in Table 1": (searched, ()),
            "with 100 steps for 20": (lambda g: searched(g, searches=1, fix={"epochs": 100}), ()),
            "with a rung for hop 0": (lambda g: searched(g, searches=1, space="auto"), ()),
            "without TF-IDF to choose": (
                lambda g: searched(g, searches=1, fix={"features": "rows"}),
                (),
            ),
            "K = 5, L = 1, d = 1/16, Adam at 0.01": (with_adam, ()),
            "the same, Adam at 0.2 for 200 epochs (the paper's recipe)": (
                lambda g: with_adam(g, learning_rate=0.2, epochs=200, weight_decay=[5e-5, 5e-4]),
                (),
            ),
            "Equation 5 from a width of 64, Adam, dropout 0.5": (
                lambda g: with_adam(
                    g,
                    hop_dims=[tuple(formula(64, k, 3, 0.5)) for k in (4, 8)],
                    features=SCALINGS,
                    dropout=0.5,
                    weight_decay=[5e-4, 3e-3],
                ),
                (),
            ),
            "Ladder-GAT, as in Table 2": (ladder_gat, ()),
            "with widths 32, 32, 8, weight decay 0.01, dropout 0.2": (
                lambda g: Grid.of(
                    g,
                    model="ladder-gat",
                    hop_dims=(32, 32, 8),
                    learning_rate=0.01,
                    weight_decay=0.01,
                    dropout=0.2,
                    epochs=100,
                ),
                (),
            ),
        }
    ),
    "flickr_readings": Table(
        ["180 training labels", "540 training labels"],
        [
            Row(
                label,
                [searched(g, searches=1, hops=5, **options) for g in ("flickr", "flickr-540")],
            )
            for label, options in {
                "Equation 5": {},
                "with a rung for hop 0": {"space": "auto"},
            }.items()
        ],
    ),
}
