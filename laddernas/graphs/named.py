"""Data sets by name."""

import hashlib
import os
import shutil
import tempfile
import urllib.request
from pathlib import Path

import numpy as np

from laddernas.errors import InputError
from laddernas.graphs import arrays, ogb, pyg
from laddernas.graphs.reading import Reading, refusing
from laddernas.graphs.unpacking import Unpacker

PLANETOID = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}
PLANETOID_FILES = {f"ind.{name}.x": name for name in PLANETOID}
OGB = {"ogbn-arxiv": "arxiv", "ogbn-products": "products"}
OGB_URL = "https://snap.stanford.edu/ogb/data/nodeproppred"
NAMES = ("example", *PLANETOID, *OGB, "pattern", "pattern-generated")

# Planetoid's files are pickles, so only the published ones are ever opened.
PLANETOID_PARTS = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
PLANETOID_SHA256 = {  # of the parts' digests
    "cora": "0c183620d48cfe70c51c162cfa4d2d0288a5d6c0cdeac5b857fc92e212546749",
    "citeseer": "83ff60944e8dfba3343ea36b5e26e4c2ac3c9100ce059b3a61bbd6e20e63da91",
    "pubmed": "75ff3d5c07e011150e9fc6656849fe0d49c9bdc9e51d71fed3e047234d6f3bd8",
}


def read(name: str, downloads: Path | None, unpacker: Unpacker, reading: Reading) -> arrays.Arrays:
    if name == "example":
        reading.notes.append("This graph is synthetic: it was generated to try laddernas on.")
        return _example()
    root = downloads or Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "laddernas")
    if name in PLANETOID:
        folders = (root / PLANETOID[name] / "raw", root / "planetoid" / PLANETOID[name] / "raw")
        raw = next((f for f in folders if (f / f"ind.{name}.x").exists()), folders[0])
        _download_planetoid(name, raw)
        return planetoid(name, raw)
    if name in OGB:
        folder = root / name.replace("-", "_")  # where OGB's own loader keeps it
        if not ogb.is_raw(folder / "raw"):
            _download_ogb(OGB[name], folder)
        return ogb.read(folder / "raw", unpacker, reading)
    from laddernas.graphs import pattern

    if name == "pattern-generated":
        reading.notes.append("These graphs are synthetic: they follow PATTERN's recipe.")
        return arrays.to_arrays(pattern.generate())
    with refusing("PATTERN could not be downloaded"):
        return arrays.to_arrays(pattern.from_pyg(root))


def planetoid(name: str, raw: Path) -> arrays.Arrays:
    """Read with PyG, from a private copy that was checked, and write nothing beside the files."""
    from torch_geometric.io import read_planetoid_data

    with tempfile.TemporaryDirectory() as copy, refusing(f"The files of {name} cannot be read"):
        whole = hashlib.sha256()
        for part in PLANETOID_PARTS:
            with Path(shutil.copy(raw / f"ind.{name}.{part}", copy)).open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        if whole.hexdigest() != PLANETOID_SHA256[name]:
            raise InputError(
                f"The files ind.{name}.* are not the published ones. They are pickles, which can "
                "run code, so they are not opened. Delete them to download them again."
            )
        return pyg.arrays_of(read_planetoid_data(copy, name))


def _download_planetoid(name: str, raw: Path) -> None:
    from torch_geometric.datasets import Planetoid
    from torch_geometric.io import fs

    with refusing(f"{name} could not be downloaded (a folder that holds it will do instead)"):
        for file in (f"ind.{name}.{part}" for part in PLANETOID_PARTS):
            if not (raw / file).exists():
                raw.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=raw) as partial:
                    fs.cp(f"{Planetoid.url}/{file}", partial, log=False)
                    Path(partial, file).replace(raw / file)


def _download_ogb(name: str, folder: Path) -> None:
    with refusing(f"{folder.name} could not be downloaded (OGB's raw folder will do instead)"):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
            archive = Path(partial, f"{name}.zip")
            response = urllib.request.urlopen(f"{OGB_URL}/{archive.name}", timeout=60)
            with response, archive.open("wb") as file:
                shutil.copyfileobj(response, file)
            (Unpacker(Path(partial)).zip(archive) / name).replace(folder)


def _example(nodes: int = 1200, classes: int = 4, words: int = 200) -> arrays.Arrays:
    """Communities whose few words are a weak hint, so that neighbours are worth asking."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=nodes)
    own_word = np.arange(words) % classes == y[:, None]
    x = rng.random((nodes, words)) < np.where(own_word, 0.075, 0.035)
    chance = np.where(y[:, None] == y, 15 / nodes, 2 / nodes)
    edge_index = np.stack(np.nonzero(np.triu(rng.random((nodes, nodes)) < chance, 1)))
    part = np.digitize(np.arange(nodes), [nodes // 10, nodes // 2])
    masks = {name: part == number for number, name in arrays.MASKS.items()}
    return {"x": x, "y": y, "edge_index": edge_index, **masks}
