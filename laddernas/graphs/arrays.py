"""A graph from named arrays, under PyG's names: an .npz file, a `Data`, or OGB's files."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.lib import format as npy

from laddernas.errors import InputError
from laddernas.graphs import edges, labels, limits, merging
from laddernas.graphs.graph import (
    TEST,
    TRAIN,
    UNLABELLED,
    UNUSED,
    VALIDATION,
    Graph,
    Matrix,
    Relation,
)
from laddernas.graphs.reading import Reading, refusing
from laddernas.graphs.report import listed
from laddernas.graphs.unpacking import unpacked_size

Arrays = Mapping[str, np.ndarray]
MASKS = {TRAIN: "train_mask", VALIDATION: "val_mask", TEST: "test_mask"}
CSR = ("x_data", "x_indices", "x_indptr", "x_shape")
PLAIN = "edges"  # the name of a relation that was given none


def read_npz(path: Path) -> dict[str, np.ndarray]:
    with refusing(f"{path.name} is not a readable .npz file"), zipfile.ZipFile(path) as archive:
        limits.check_unpacked(path.name, path.stat().st_size, unpacked_size(archive, path.name))
        return {
            member.filename.removesuffix(".npy"): _read_npy(archive, member)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }


def _read_npy(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """NumPy believes the shape in an array's header, so that is checked first."""
    with archive.open(member) as file:
        first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise ValueError(f"{member.filename} holds Python objects, which are never unpickled.")
        if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
            raise ValueError(f"{member.filename} claims the shape {shape}, but holds less.")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def from_arrays(arrays: Arrays, reading: Reading) -> Graph:
    if reading.like is not None and reading.like.get("encoders"):
        raise InputError(
            "This model was trained on a node table, so it needs one with its columns."
        )
    if "y" not in arrays and reading.like is None:
        raise InputError(f"There is no array y of labels. The arrays: {listed(list(arrays))}.")
    x = _features(arrays)
    nodes = _nodes(arrays, x)
    x, schema = _filled(np.zeros((nodes, 0), np.float32) if x is None else x, reading)
    y, classes = _labels(arrays, nodes)
    graph_id = None
    if "graph_id" in arrays:
        graph_id = np.unique(_integers(arrays, "graph_id", (nodes,)), return_inverse=True)[1]
    relations = _relations(arrays, nodes, reading)
    check_graphs(relations, graph_id)
    split = _split(arrays, nodes, reading) if reading.like is None else np.zeros(nodes, np.int8)
    ids = pa.array(np.arange(nodes)).cast(pa.string())
    draft = Graph(x, y, split, relations, classes, ids, graph_id=graph_id, schema=schema)
    return labels.settled(draft, reading)


def to_arrays(graph: Graph) -> dict[str, np.ndarray]:
    """With meta-paths built, and undirected edges listed both ways."""
    arrays = {"y": graph.y, "class_names": np.array(graph.classes)}
    arrays["x"] = graph.x if isinstance(graph.x, np.ndarray) else graph.x.toarray()
    arrays |= {name: graph.split == part for part, name in MASKS.items()}
    if graph.graph_id is not None:
        arrays["graph_id"] = graph.graph_id
    for relation in graph.relations:
        suffix = f"_{relation.name}" if len(graph.relations) > 1 else ""
        ends, weight = edges.pairs(relation, graph.nodes)
        ways = [ends] if relation.directed else [ends, ends[::-1]]
        arrays[f"edge_index{suffix}"] = np.concatenate(ways, axis=1, dtype=np.int64)
        features = relation.features if relation.things is None else None
        for name, values in (("edge_weight", weight), ("edge_attr", features)):
            if values is not None:
                arrays[name + suffix] = np.concatenate([values] * len(ways))
    return arrays


def check_graphs(relations: tuple[Relation, ...], graph_id: np.ndarray | None) -> None:
    for relation in relations:
        if graph_id is not None and relation.things is None:
            source, target = relation.edge_index
            if across := int((graph_id[source] != graph_id[target]).sum()):
                raise InputError(
                    f"{across:,} edges of {relation.name} join nodes with different graph ids. "
                    "A graph id is for data sets of separate graphs."
                )


def _numbers(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    array = arrays[name]
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {array.dtype}.")
    if array.ndim == 2 and len(shape) == 1 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 1 and len(shape) == 2 and len(array) == shape[0]:
        array = array[:, None]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if not fits:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} has the shape {array.shape}, and should have ({wanted}).")
    return array


def _integers(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    array = _numbers(arrays, name, shape)
    if array.dtype.kind == "f" and not ((np.abs(array) < 2.0**63) & (array == array.round())).all():
        raise InputError(f"{name} must hold whole numbers.")
    return array.astype(np.int64, copy=False)


def _floats(array: np.ndarray, name: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(array, np.float32)
    if np.isinf(array).any():
        raise InputError(f"{name} holds values that are infinite, or too large for 32-bit floats.")
    return array


def _features(arrays: Arrays) -> Matrix | None:
    sparse = [name for name in CSR if name in arrays]
    if sparse and ("x" in arrays or len(sparse) < len(CSR)):
        raise InputError(f"Features are either x alone, or all of {', '.join(CSR)}.")
    if "x" in arrays:
        rows = len(arrays["x"]) if arrays["x"].ndim else None
        return _floats(_numbers(arrays, "x", (rows, None)), "x")
    if not sparse:
        return None
    data = _floats(_numbers(arrays, "x_data", (None,)), "x_data")
    indices, indptr = (_integers(arrays, name, (None,)) for name in CSR[1:3])
    shape = tuple(_integers(arrays, "x_shape", (2,)).tolist())
    with refusing(f"{', '.join(CSR)} are not a CSR matrix"):
        x = sp.csr_array((data, indices, indptr), shape=shape)
        x.check_format(full_check=True)
        if (np.diff(x.indptr) < 0).any():
            raise ValueError("x_indptr must not decrease")
    x.sum_duplicates()
    return x


def _nodes(arrays: Arrays, x: Matrix | None) -> int:
    if "y" not in arrays and (x is None or not x.shape[1]):
        raise InputError("Without x, give y with -1 for each unlabelled node, to count the nodes.")
    if x is None:
        nodes = len(np.atleast_1d(arrays["y"]))
    else:
        nodes = x.shape[0]
        limits.check(x.shape[1], limits.FEATURES, "features")
    if not nodes:
        raise InputError("The graph has no nodes.")
    limits.check(nodes, limits.NODES, "nodes")
    return nodes


def _filled(x: Matrix, reading: Reading) -> tuple[Matrix, dict[str, Any]]:
    """A NaN becomes its column's mean, or zero in a sparse matrix."""
    gaps = np.isnan(x if isinstance(x, np.ndarray) else x.data)
    reading.count(int(gaps.sum()), "Feature values that were NaN, and were filled in")
    if not gaps.any():
        return x, {}
    if not isinstance(x, np.ndarray):
        x.data = np.where(gaps, np.float32(0), x.data)
        return x, {}
    fill = (reading.like or {}).get("fill", [])
    if len(fill) != x.shape[1]:
        fill = (np.nansum(x, 0, np.float64) / np.maximum((~gaps).sum(0), 1)).tolist()
    return np.where(gaps, np.array(fill, np.float32), x), {"fill": fill}


def _labels(arrays: Arrays, nodes: int) -> tuple[np.ndarray, tuple[str, ...]]:
    if "y" not in arrays:
        return np.full(nodes, UNLABELLED), ()
    y = _numbers(arrays, "y", (nodes,))
    y = _integers(
        {"y": np.where(np.isnan(y), UNLABELLED, y) if y.dtype.kind == "f" else y}, "y", (nodes,)
    )
    if y.min() < UNLABELLED:
        raise InputError(f"y holds {y.min()}. Classes count from 0, and -1 means no label.")
    values, codes = np.unique(np.append(y, UNLABELLED), return_inverse=True)
    names = dict(enumerate(np.ravel(arrays.get("class_names", [])).tolist()))
    return codes[:-1] - 1, tuple(str(names.get(value, value)) for value in values[1:].tolist())


def _split(arrays: Arrays, nodes: int, reading: Reading) -> np.ndarray:
    split, chosen, stored = np.full(nodes, UNUSED, np.int8), reading.options.split, 1
    for part, name in MASKS.items():
        if name not in arrays:
            continue
        masks = _numbers(arrays, name, (nodes, None))
        if not masks.size or not np.isin(masks, (0, 1)).all():
            raise InputError(f"{name} must hold true or false for each node.")
        if masks.shape[1] > 1:
            stored = masks.shape[1]
            check_stored(chosen, stored)
        mask = masks[:, chosen if masks.shape[1] > 1 else 0].astype(bool)
        if (shared := mask & (split != UNUSED)).any():
            raise InputError(
                f"{name} and {MASKS[split[shared][0]]} overlap, first at node {shared.argmax()}. "
                "A node may be in one part of the split only."
            )
        split[mask] = part
    check_stored(chosen, stored)
    if stored > 1:
        reading.split = f"number {chosen} of {stored} stored splits"
    return split


def check_stored(chosen: int, stored: int) -> None:
    if chosen >= stored:
        raise InputError(f"There is no split {chosen}: --split may be from 0 to {stored - 1}.")


def _relations(arrays: Arrays, nodes: int, reading: Reading) -> tuple[Relation, ...]:
    keys = sorted(key for key in arrays if key == "edge_index" or key.startswith("edge_index_"))
    if not keys:
        raise InputError(f"There is no array edge_index. The arrays: {listed(list(arrays))}.")
    limits.check(len(keys), limits.RELATIONS, "relations")
    relations = []
    for key in keys:
        suffix = key.removeprefix("edge_index")
        ends = _integers(arrays, key, (2, None))
        if ends.size and not 0 <= ends.min() <= ends.max() < nodes:
            outside = ends.min() if ends.min() < 0 else ends.max()
            raise InputError(f"{key} names node {outside}, but nodes go from 0 to {nodes - 1}.")
        weight = features = None
        if (name := f"edge_weight{suffix}") in arrays:
            weight = _floats(_numbers(arrays, name, (ends.shape[1],)), name)
        if (name := f"edge_attr{suffix}") in arrays:
            features = np.nan_to_num(_floats(_numbers(arrays, name, (ends.shape[1], None)), name))
            limits.check(features.shape[1], limits.FEATURES, f"features in {name}")
        name = suffix[1:] or PLAIN
        if reading.like is not None and len(keys) == len(reading.like["relations"]) == 1:
            name = reading.like["relations"][0]["name"]
        rows = merging.usable(merging.EdgeRows(ends[0], ends[1], weight, features), name, reading)
        relations.append(merging.relation(name, rows, reading.options.directed, reading))
    return tuple(relations)
