"""A trained model with all it needs to predict, and its file: a zip of JSON and safetensors."""

import hashlib
import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from os import PathLike
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy
import safetensors.torch
import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from torch import Tensor

from laddernas.errors import InputError
from laddernas.graphs.graph import TRAIN, UNLABELLED, UNUSED, Graph
from laddernas.models.candidate import Candidate
from laddernas.training.decision import Decision
from laddernas.training.families import Families
from laddernas.training.family import Weights
from laddernas.training.inputs import Inputs, Transforms
from laddernas.training.threads import spread, torch_threads
from laddernas.training.trainer import pack

FORMAT = 1
TABLE_ROWS = 8192  # calibrated at a time


@dataclass(frozen=True)
class Member:
    candidate: Candidate
    weights: Weights

    def probabilities(self, families: Families) -> Tensor:
        """(nodes, classes) on the CPU, each node seen in its own period."""
        logits = families[self.candidate].logits(self.candidate, self.weights, families.inputs.rows)
        return logits.float().softmax(1).cpu()


@dataclass(frozen=True)
class Model:
    """The calibrated mean of its members' probabilities."""

    members: Sequence[Member]
    decision: Decision
    transforms: Transforms
    classes: tuple[str, ...]
    schema: dict[str, Any]  # how the graph's files were read
    fingerprint: str  # of the graph that was searched
    held_out: np.ndarray  # its nodes whose labels the model must not read: bits, in order of id

    def predict_graph(self, graph: Graph, device: str = "cpu") -> pa.Table:
        """Members that read labels get all known ones, but none that this very graph held out."""
        known = (graph.y != UNLABELLED) & (graph.y < len(self.classes))
        if fingerprint(graph) == self.fingerprint:
            known[by_id(graph)] &= ~np.unpackbits(self.held_out, count=graph.nodes).view(bool)
        graph = replace(
            graph,
            y=np.where(known, graph.y, UNLABELLED),
            split=np.where(known, TRAIN, UNUSED).astype(np.int8),
        )
        families = Families(Inputs(graph, device, self.transforms))
        return self.table(graph, raw_probabilities(self.members, families))[0]

    @torch_threads(1)
    def table(self, graph: Graph, raw: Tensor) -> tuple[pa.Table, np.ndarray]:
        """The predictions, and each node's class."""
        by_class = torch.empty(raw.shape[::-1], dtype=torch.float64)
        for rows, out in zip(raw.split(TABLE_ROWS), by_class.T.split(TABLE_ROWS), strict=True):
            out.copy_(self.decision.probabilities(rows))
        predicted = self.decision.classes(by_class.T).numpy()
        columns = [graph.ids, pa.array(self.classes).take(predicted), *by_class.numpy()]
        names = ["id", "prediction", *(f"p_{name}" for name in self.classes)]
        return pa.table(columns, names), predicted

    def to_bytes(self) -> bytes:
        description = {
            "format": FORMAT,
            "classes": self.classes,
            "members": [member.candidate.spec() for member in self.members],
            "decision": self.decision.model_dump(),
            "schema": self.schema,
            "fingerprint": self.fingerprint,
        }
        arrays = {
            f"{name}/{key}": array
            for name, state in self.transforms.items()
            for key, array in state.items()
        }
        files = {
            "model.json": json.dumps(description, indent=1).encode(),
            "inputs.safetensors": safetensors.numpy.save(arrays | {"held_out": self.held_out}),
        } | {f"member-{i}.safetensors": pack(m.weights) for i, m in enumerate(self.members)}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        return buffer.getvalue()

    @classmethod
    def load(cls, file: str | PathLike[str] | IO[bytes]) -> Self:
        try:
            with zipfile.ZipFile(file) as archive:
                return cls._read(archive)
        except (
            OSError,
            KeyError,
            TypeError,
            zipfile.BadZipFile,
            json.JSONDecodeError,
            SafetensorError,
            ValidationError,
        ) as error:
            raise InputError(f"Cannot read this as an exported model: {error}") from error

    @classmethod
    def _read(cls, archive: zipfile.ZipFile) -> Self:
        description = json.loads(archive.read("model.json"))
        if description["format"] != FORMAT:
            raise InputError(f"This model has format {description['format']}: upgrade laddernas.")
        arrays = safetensors.numpy.load(archive.read("inputs.safetensors"))
        held_out = arrays.pop("held_out")
        transforms: Transforms = {}
        for path, array in arrays.items():
            name, key = path.split("/")
            transforms.setdefault(name, {})[key] = array
        members = [
            Member(
                Candidate(**spec), safetensors.torch.load(archive.read(f"member-{i}.safetensors"))
            )
            for i, spec in enumerate(description["members"])
        ]
        return cls(
            members,
            Decision(**description["decision"]),
            transforms,
            tuple(description["classes"]),
            description["schema"],
            description["fingerprint"],
            held_out,
        )


def raw_probabilities(members: Sequence[Member], families: Families) -> Tensor:
    """(nodes, classes) on the CPU: the members' mean."""
    each = spread(lambda m: m.probabilities(families), members, run_apart(members, families))
    return reduce(torch.Tensor.add_, each) / len(members)


def run_apart(members: Sequence[Member], families: Families) -> bool:
    """Whether each member should get a core of its own. Large sparse products share out well."""
    return families.inputs.is_small or all(m.candidate.model == "ladder-mlp" for m in members)


def by_id(graph: Graph) -> np.ndarray:
    """The rows in an order that does not depend on the file's."""
    return pc.sort_indices(graph.ids).to_numpy().astype(np.int64)


def fingerprint(graph: Graph) -> str:
    """Tells the searched graph from a new or grown one, by its ids and its number of edges."""
    ids = graph.ids.take(by_id(graph)).to_pylist()
    digest = hashlib.blake2b(json.dumps(ids).encode(), digest_size=16)
    digest.update(str(sum(relation.edge_index.shape[1] for relation in graph.relations)).encode())
    return digest.hexdigest()
