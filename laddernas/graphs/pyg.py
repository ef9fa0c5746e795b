"""To and from PyG's `Data`. Importing this module does not import torch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from laddernas.errors import InputError
from laddernas.graphs import arrays
from laddernas.graphs.graph import Graph

if TYPE_CHECKING:
    from torch_geometric.data import Data


def is_data(source: object) -> bool:
    return any(kind.__module__.startswith("torch_geometric") for kind in type(source).__mro__)


def arrays_of(data: Data) -> dict[str, np.ndarray]:
    import torch

    if not hasattr(data, "to_heterogeneous"):
        raise InputError(f"Give a PyG Data with one type of node, not a {type(data).__name__}.")
    found = {}
    for name, value in data.to_dict().items():
        if name == "class_names":
            found[name] = np.array(value)
        elif isinstance(value, torch.Tensor):
            tensor = value.detach().cpu()
            tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
            if name == "x" and tensor.layout != torch.strided:
                coo = tensor.to_sparse_coo().coalesce()
                csr = sp.csr_array((coo.values().numpy(), coo.indices().numpy()), tuple(coo.shape))
                parts = (csr.data, csr.indices, csr.indptr, np.array(csr.shape))
                found |= dict(zip(arrays.CSR, parts, strict=True))
            else:
                found["graph_id" if name == "batch" else name] = tensor.to_dense().numpy()
    return found


def to_data(graph: Graph) -> Data:
    """Undirected edges are listed both ways. Several relations are each `edge_index_NAME`."""
    import torch
    from torch_geometric.data import Data

    named = arrays.to_arrays(graph)
    class_names = named.pop("class_names").tolist()
    tensors = {name: torch.tensor(array) for name, array in named.items()}
    return Data(**tensors, class_names=class_names, num_nodes=graph.nodes)
