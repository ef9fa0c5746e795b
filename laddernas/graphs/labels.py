"""The last step of every reader: settle the split, and only then the classes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from laddernas.errors import InputError
from laddernas.graphs import drawing, limits
from laddernas.graphs.graph import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION, Graph, Relation
from laddernas.graphs.reading import Reading, plain
from laddernas.graphs.report import listed

PART_NAMES = {TRAIN: "training", VALIDATION: "validation", TEST: "test"}


def settled(draft: Graph, reading: Reading) -> Graph:
    """Finish a draft, whose `classes` name all labels and whose `split` is what the user gave."""
    if reading.like is not None:
        return _like(draft, reading.like, reading)
    if not (draft.y != UNLABELLED).any():
        raise InputError("No node has a label, so there is nothing to learn from.")
    split = _split(draft, reading)
    y = np.where(split == UNUSED, UNLABELLED, draft.y)
    reading.count(int((y != draft.y).sum()), "Labels outside the split, which are not used")
    known = y[(split == TRAIN) | (split == VALIDATION)]
    classes = tuple(sorted((draft.classes[code] for code in np.unique(known)), key=_natural))
    if len(classes) < 2:
        raise InputError(
            f"The training and validation labels are all {classes[0]!r}: two classes are needed."
        )
    limits.check(len(classes), limits.CLASSES, "classes (is this the right label?)")
    limits.check(len(classes) * draft.nodes, limits.PREDICTIONS, "nodes times classes")
    y = _recoded(y, draft.classes, classes, unknown=len(classes))
    counts = np.bincount(y[(split == TRAIN) | (split == VALIDATION)])
    lone = [name for name, count in zip(classes, counts, strict=True) if count == 1]
    if lone:
        reading.notes.append(f"Classes with a single label to learn from: {listed(lone)}.")
    reading.warn_if_alike(classes, "classes")
    positive = _positive(classes, counts, reading.options.positive)
    schema = draft.schema | {
        "features": draft.x.shape[1],
        "classes": list(classes),
        "positive": positive,
        "relations": [_described(relation) for relation in draft.relations],
    }
    return replace(draft, y=y, split=split, classes=classes, positive=positive, schema=schema)


def _split(draft: Graph, reading: Reading) -> np.ndarray:
    """The given split, with any part that it lacks drawn."""
    labelled = draft.y != UNLABELLED
    unlabelled = ~labelled & (draft.split != UNUSED)
    split = np.where(labelled, draft.split, UNUSED).astype(np.int8)
    if draft.period is None:
        reading.count(
            int(unlabelled.sum()), "Nodes of the split that have no label, and are only predicted"
        )
    missing = [part for part in PART_NAMES if not (split == part).any()]
    if missing and draft.period is None:
        rows, parts = np.flatnonzero(labelled & (split == UNUSED)), missing
        if TRAIN not in missing and len(rows) < labelled.sum() / 10:
            rows, parts = np.flatnonzero(split == TRAIN), [TRAIN, *missing]
        seed = reading.options.split_seed
        split[rows] = drawing.draw(draft, rows, parts, seed)
        how = f"drawn by {'graph' if drawing.by_graph(draft, rows) else 'class'} with seed {seed}"
        drawn = " and ".join(PART_NAMES[part] for part in missing)
        reading.split = how if len(missing) == 3 else f"{reading.split}; {drawn} {how}"
    for part, name in PART_NAMES.items():
        if not (split == part).any():
            raise InputError(
                f"No label is left for {name} ({reading.split}). There are {labelled.sum():,} "
                f"labels of {len(np.unique(draft.y[labelled])):,} classes, and training, "
                "validation and test each need some: three of a class at least. "
                "Is this the right label?"
            )
    return split


def _natural(name: str) -> tuple[int, float, str]:
    """Numbers in their order, then words."""
    return (0, float(name), name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else (1, 0, name)


def _recoded(y: np.ndarray, old: tuple[str, ...], new: tuple[str, ...], unknown: int) -> np.ndarray:
    place = {name: code for code, name in enumerate(new)}
    return np.array([*(place.get(name, unknown) for name in old), UNLABELLED], np.int64)[y]


def _positive(classes: tuple[str, ...], counts: np.ndarray, named: str | None) -> int | None:
    if named is None:
        return int(counts[1] <= counts[0]) if len(classes) == 2 else None
    matches = [name for name in classes if name.casefold() == named.casefold()]
    if len(classes) != 2 or not matches:
        raise InputError(
            f"--positive {named} must name one of two classes. These are: {listed(list(classes))}."
        )
    return classes.index(named if named in classes else matches[0])


def _described(relation: Relation) -> dict[str, Any]:
    return {
        "name": relation.name,
        "directed": relation.directed,
        "meta_path": relation.things is not None,
        "features": 0 if relation.features is None else relation.features.shape[1],
    }


def _like(draft: Graph, like: dict[str, Any], reading: Reading) -> Graph:
    """The trained graph's classes and relations. Every known label is there to be used."""
    if draft.x.shape[1] != like["features"]:
        raise InputError(
            f"This graph has {draft.x.shape[1]:,} features, and the model was trained on "
            f"{like['features']:,}."
        )
    classes = tuple(like["classes"])
    spelt = {plain(name): name for name in classes}  # a spreadsheet saves True as TRUE
    given = tuple(
        name if name in classes else spelt.get(plain(name), name) for name in draft.classes
    )
    y = _recoded(draft.y, given, classes, unknown=UNLABELLED)
    unknown = int(((y == UNLABELLED) & (draft.y != UNLABELLED)).sum())
    reading.count(unknown, "Labels left out, as the model does not know their class")
    reading.split = "every known label"
    return replace(
        draft,
        y=y,
        split=np.where(y == UNLABELLED, UNUSED, TRAIN).astype(np.int8),
        classes=classes,
        positive=like["positive"],
        relations=_relations_like(draft.relations, like["relations"]),
        schema=like,
    )


def _relations_like(
    relations: tuple[Relation, ...], trained: list[dict[str, Any]]
) -> tuple[Relation, ...]:
    given, names = {r.name: r for r in relations}, [wanted["name"] for wanted in trained]
    if set(given) != set(names):
        raise InputError(
            f"The model was trained on the relations {listed(names)}, and this graph has "
            f"{listed(list(given))}. Give each as --edges NAME=FILE."
        )
    for wanted in trained:
        if (found := _described(given[wanted["name"]]))["features"] != wanted["features"]:
            raise InputError(
                f"The edges of {wanted['name']} have {found['features']} features, and the model "
                f"was trained on {wanted['features']}."
            )
    return tuple(given[name] for name in names)
