"""Fills paper_tables_page.md with the measured cells."""

import platform
from collections.abc import Callable, Iterable
from pathlib import Path
from string import Template

import torch
from paper_tables_cells import PATTERN_GRAPHS, Cell, Cost, Measured
from paper_tables_layout import TABLES, Table

Lookup = Callable[[Cell], Measured]
COSTS = ("parameters", "epoch", "prediction", "memory")  # Table 3's columns after the accuracy
# A name, then a table, row and columns.
HEADLINES = [
    ("Ladder-GCN, searched", "table_1", 2, (0, 1, 2)),
    ("Ladder-GCN, equation 5", "table_1", 3, (0, 1, 2)),
    ("Ladder-GCN, equation 5", "table_11", 6, (0,)),
    ("Ladder-GAT", "table_2", 5, (0, 1, 2)),
    ("Semantic ladder, all meta-paths", "semantic_readings", 0, (0, 1)),
    ("GatedGCN, with the degree", "pattern", 0, (0,)),
]


def page(lookup: Lookup, results: list[Measured]) -> str:
    fields = {name: _table(table, lookup, "readings" in name) for name, table in TABLES.items()}
    return Template(Path(__file__).with_suffix(".md").read_text()).substitute(
        fields,
        headlines=_headlines(lookup),
        chosen=_chosen(lookup),
        minutes=round(sum(result["seconds"] for result in results) / 60),
        machine=f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        torch=torch.__version__,
        pattern_training=f"{PATTERN_GRAPHS * 5 // 7:,}",
        pattern_held_out=PATTERN_GRAPHS // 7,
    )


def _table(table: Table, lookup: Lookup, with_validation: bool) -> str:
    def text(cell: Cell | None, column: int, paper: tuple[float, ...]) -> str:
        if cell is None:
            ours = "not measured"
        elif isinstance(cell, Cost):
            value = lookup(cell)[COSTS[column - 1]]
            ours = f"{value:,.{2 if value < 1 else 1 if value < 200 else 0}f}"
        else:
            ours = _score(lookup(cell))
            if with_validation:
                ours = f"{100 * lookup(cell)['validation']:.1f} / {ours}"
        return f"{ours} ({paper[column]:,})" if paper else ours

    rows = (
        [row.label, *(text(cell, column, row.paper) for column, cell in enumerate(row.cells))]
        for row in table.rows
    )
    return _markdown(["", *table.columns], rows)


def _headlines(lookup: Lookup) -> str:
    rows = []
    for model, name, index, columns in HEADLINES:
        table, row = TABLES[name], TABLES[name].rows[index]
        for column in columns:
            measured, paper = lookup(row.cells[column]), row.paper[column]
            gap = f"{round(100 * measured['test'], 1) - paper:+.1f}"
            rows.append([model, table.columns[column], _score(measured), str(paper), gap])
    return _markdown(["Model", "Graph", "Ours", "Paper", "Difference"], rows)


def _chosen(lookup: Lookup) -> str:
    names = ("hop_dims", "features", "learning_rate", "weight_decay")
    defaults = {"features": "rows", "learning_rate": 1.0}
    rows = []
    for model, name, index, columns in HEADLINES:
        for column in columns:
            spec = defaults | lookup(TABLES[name].rows[index].cells[column])["chosen"]
            rows.append(
                [model, TABLES[name].columns[column], *(str(spec.get(n, 0)) for n in names)]
            )
    return _markdown(["Model", "Graph", *(f"`{name}`" for name in names)], rows)


def _score(measured: Measured) -> str:
    return f"{100 * measured['test']:.1f} ± {100 * measured['test_std']:.1f}"


def _markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
