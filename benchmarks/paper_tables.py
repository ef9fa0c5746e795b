"""Measure our version of the papers' tables, and write docs/paper.md from the results.

usage: LADDERNAS_TEST_DATA=FOLDER python benchmarks/paper_tables.py

Each cell is stored as soon as it is measured, so a run that was stopped goes on where it was.
"""

import argparse
import hashlib
import json
import os
import sys
import time
from pathlib import Path

from paper_tables_cells import Cell, Cost, Measured, Search
from paper_tables_layout import TABLES
from paper_tables_page import page

ROOT = Path(__file__).resolve().parent.parent


def key(cell: Cell) -> str:
    """A cell whose definition changes is measured again."""
    return hashlib.blake2b(cell.describe().encode(), digest_size=8).hexdigest()


def measure(file: Path) -> dict[str, Measured]:
    results = json.loads(file.read_text()) if file.exists() else {}
    cells = {
        key(cell): (cell, f"{name}, {row.label}, {column}")
        for name, table in TABLES.items()
        for row in table.rows
        for column, cell in zip(table.columns, row.cells, strict=True)
        if cell
    }

    def turn(name: str) -> tuple[bool, bool, str]:
        """Costs follow the cells that they are about, and a graph's cells stay together."""
        cell = cells[name][0]
        return isinstance(cell, Cost), isinstance(cell, Search), cell.graph

    missing = sorted((name for name in cells if name not in results), key=turn)
    for done, name in enumerate(missing, start=1):
        (cell, place), started = cells[name], time.process_time()
        if isinstance(cell, Cost):
            results[name] = cell.measure(results[key(cell.cell)]["chosen"])
        else:
            results[name] = cell.measure() | {"seconds": time.process_time() - started}
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(results, indent=1))
        partial.replace(file)
        print(f"{done}/{len(missing)} {place}: {results[name]['seconds']:.0f} s", file=sys.stderr)
    return {name: results[name] for name in cells}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--results", type=Path, default=ROOT / "build" / "paper_tables.json")
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "paper.md")
    arguments = parser.parse_args()
    if not Path(os.environ.get("LADDERNAS_TEST_DATA", ""), "graphs").is_dir():
        parser.error("set LADDERNAS_TEST_DATA to the folder that holds graphs/cora.npz and others")
    results = measure(arguments.results)
    arguments.page.write_text(page(lambda cell: results[key(cell)], list(results.values())))


if __name__ == "__main__":
    main()
