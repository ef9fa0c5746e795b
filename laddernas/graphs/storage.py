"""A graph as a folder of plain, memory-mappable files, with the test labels kept apart."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from laddernas.errors import InputError
from laddernas.graphs.graph import TEST, Graph, Matrix, Relation

FORMAT = 1
NODE_ARRAYS = ("y", "split", "period", "graph_id")
EDGE_ARRAYS = ("edge_index", "weight", "features", "period")
CSR_ARRAYS = ("data", "indices", "indptr")


def write(graph: Graph, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    public = graph.without_test_labels()
    arrays = {name: getattr(public, name) for name in NODE_ARRAYS}
    arrays["test_labels"] = graph.y[graph.rows(TEST)]
    if isinstance(graph.x, np.ndarray):
        arrays["x"] = graph.x
    else:
        arrays |= {f"x_{name}": getattr(graph.x, name) for name in CSR_ARRAYS}
    for number, relation in enumerate(graph.relations):
        arrays |= {f"relation{number}_{name}": getattr(relation, name) for name in EDGE_ARRAYS}
    for name, array in arrays.items():
        if array is not None:
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
    ids = pa.table({"id": graph.ids})
    with pa.ipc.new_file(str(folder / "ids.arrow"), ids.schema) as writer:
        writer.write_table(ids)
    header = {
        "format": FORMAT,
        "features": graph.x.shape[1],
        "classes": graph.classes,
        "positive": graph.positive,
        "relations": [
            {"name": r.name, "directed": r.directed, "things": r.things} for r in graph.relations
        ],
        "schema": graph.schema,
    }
    (folder / "graph.json").write_text(json.dumps(header), encoding="utf-8")


def read(folder: Path, test_labels: bool) -> Graph:
    header = json.loads((folder / "graph.json").read_bytes())
    if header["format"] != FORMAT:
        raise InputError(f"This data set has format {header['format']}: upgrade laddernas.")

    def array(name: str) -> Any:
        path = folder / f"{name}.npy"
        # Copy-on-write: torch wants writable arrays, and the files must never change.
        return np.asarray(np.load(path, mmap_mode="c")) if path.exists() else None

    nodes = {name: array(name) for name in NODE_ARRAYS}
    if test_labels:
        nodes["y"][nodes["split"] == TEST] = np.load(folder / "test_labels.npy")
    x: Matrix | None = array("x")
    if x is None:
        parts = tuple(array(f"x_{name}") for name in CSR_ARRAYS)
        x = sp.csr_array(parts, shape=(len(nodes["y"]), header["features"]))
    relations = tuple(
        Relation(**fields, **{name: array(f"relation{number}_{name}") for name in EDGE_ARRAYS})
        for number, fields in enumerate(header["relations"])
    )
    ids = pa.ipc.open_file(pa.memory_map(str(folder / "ids.arrow"))).read_all()["id"]
    return Graph(
        x=x,
        relations=relations,
        classes=tuple(header["classes"]),
        ids=ids.combine_chunks(),
        positive=header["positive"],
        schema=header["schema"],
        **nodes,
    )


def digest(folder: Path) -> str:
    """A hash of everything stored, test labels included."""
    whole = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            whole.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
