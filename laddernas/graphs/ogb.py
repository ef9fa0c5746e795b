"""The raw folder of an OGB node-property data set. The pickles beside it are never opened."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from laddernas.errors import InputError
from laddernas.graphs import arrays
from laddernas.graphs.reading import Reading, refusing
from laddernas.graphs.unpacking import Unpacker

PARTS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def is_raw(folder: Path) -> bool:
    return all(_file(folder, name) for name in ("edge", "num-node-list"))


def read(raw: Path, unpacker: Unpacker, reading: Reading) -> arrays.Arrays:
    def numbers(folder: Path, name: str, kind: pa.DataType) -> np.ndarray | None:
        path = _file(folder, name)
        return None if path is None else _matrix(unpacker.file(path), kind)

    files = {
        "edge_index": ("edge", pa.int64()),
        "x": ("node-feat", pa.float32()),
        "y": ("node-label", pa.float64()),
        "edge_attr": ("edge-feat", pa.float32()),
        "sizes": ("num-node-list", pa.int64()),
    }
    found = {
        key: array for key, file in files.items() if (array := numbers(raw, *file)) is not None
    }
    sizes, rows = found.pop("sizes"), {len(found[key]) for key in ("x", "y") if key in found}
    if sizes.size > 1 or ("y" in found and found["y"].shape[1] > 1):
        raise InputError("This OGB folder is not one graph with one label for each node.")
    if rows != {nodes := sizes.item()}:
        raise InputError(f"node-feat and node-label must have a row for each of {nodes} nodes.")
    found["edge_index"] = found["edge_index"].T
    splits = sorted(path for path in raw.parent.glob("split/*") if _file(path, "train"))
    if splits and reading.like is None:
        arrays.check_stored(reading.options.split, len(splits))
        chosen = splits[reading.options.split]
        reading.split = f"OGB's split {chosen.name}"
        reading.options = reading.options.model_copy(update={"split": 0})
        for part, mask in PARTS.items():
            members = numbers(chosen, part, pa.int64())
            if members is not None:
                found[mask] = np.isin(np.arange(nodes), members)
                if found[mask].sum() != len(np.unique(members)):
                    raise InputError(f"split/{chosen.name}/{part} names nodes that do not exist.")
    return found


def _file(folder: Path, name: str) -> Path | None:
    return next(
        (p for p in (folder / f"{name}.csv.gz", folder / f"{name}.csv") if p.is_file()), None
    )


def _matrix(path: Path, kind: pa.DataType) -> np.ndarray:
    with refusing(f"{path.name} is not a table of numbers"):
        table = csv.read_csv(
            path,
            csv.ReadOptions(autogenerate_column_names=True),
            csv.ParseOptions(ignore_empty_lines=kind == pa.int64()),  # a blank label is a row
            csv.ConvertOptions(default_column_type=kind),
        )
        return np.stack([column.to_numpy() for column in table.columns], axis=1)
