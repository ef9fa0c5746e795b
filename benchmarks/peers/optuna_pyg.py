"""What a practitioner would use instead: Optuna (TPE, median pruning) over PyG's classic GNNs.

usage: optuna_pyg.py GRAPH.npz SECONDS [SEED]

Prints one JSON line. The score is ROC-AUC for two classes and accuracy otherwise. The test score
is that of the trial and epoch with the best validation score. The first split is used, and edge
types are merged. The space holds what the literature finds to matter for classic GNNs: depth,
width, dropout, normalisation and residual connections. The first five trials are known to do well.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import optuna
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.nn import APPNP, GATConv, GCNConv, SAGEConv
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

warnings.filterwarnings("ignore")
path, budget = Path(sys.argv[1]), float(sys.argv[2])
seed = int(sys.argv[3]) if len(sys.argv) > 3 else 0

z = np.load(path)
dense = "x" in z
features = (
    z["x"] if dense else sp.csr_matrix((z["x_data"], z["x_indices"], z["x_indptr"]), z["x_shape"])
)
nodes, width = features.shape
y = torch.from_numpy(z["y"])
classes = int(y.max()) + 1
train, val, test = (
    torch.from_numpy(z[f"{k}_mask"].reshape(nodes, -1)[:, 0]) for k in ("train", "val", "test")
)
edges = np.hstack([z[k] for k in z if k.startswith("edge_index")])
edge_index = to_undirected(torch.from_numpy(edges).long(), num_nodes=nodes)
adjacency = to_torch_csr_tensor(edge_index, size=(nodes, nodes))
if not dense and features.nnz > 0.05 * nodes * width:
    dense, features = True, features.toarray()


def as_tensor(matrix):
    return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape)


x, x_t = (
    (torch.from_numpy(features), None)
    if dense
    else (as_tensor(features), as_tensor(features.T.tocsr()))
)


class SparseInput(torch.autograd.Function):
    """x @ weight for sparse features, with the transpose built once."""

    @staticmethod
    def forward(ctx, weight):
        return x @ weight

    @staticmethod
    def backward(ctx, grad):
        return x_t @ grad


class Net(nn.Module):
    def __init__(self, kind, layers, hidden, dropout, norm, residual):
        super().__init__()
        conv = {
            "gcn": lambda: GCNConv(hidden, hidden, cached=True),
            "sage": lambda: SAGEConv(hidden, hidden),
            "gat": lambda: GATConv(hidden, hidden // 4, heads=4),
        }.get(kind)
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, hidden)))
        self.convs = nn.ModuleList(conv() for _ in range(layers if conv else 0))
        self.norms = nn.ModuleList(
            nn.LayerNorm(hidden) if norm else nn.Identity() for _ in self.convs
        )
        self.head = nn.Linear(hidden, classes)
        self.smooth = APPNP(10, 0.1, cached=True) if kind == "appnp" else None
        self.graph = edge_index if kind == "gat" else adjacency
        self.dropout, self.residual = nn.Dropout(dropout), residual

    def forward(self):
        h = self.dropout((x @ self.weight if dense else SparseInput.apply(self.weight)).relu())
        for conv, norm in zip(self.convs, self.norms, strict=False):
            out = self.dropout(norm(conv(h, self.graph)).relu())
            h = h + out if self.residual else out
        return self.smooth(self.head(h), adjacency) if self.smooth else self.head(h)


def score(logits, mask):
    if classes == 2:
        return float(roc_auc_score(y[mask], logits[mask].softmax(1)[:, 1]))
    return (logits[mask].argmax(1) == y[mask]).float().mean().item()


best = {"validation": 0.0}


def objective(trial):
    torch.manual_seed(1000 * seed + trial.number)
    net = Net(
        trial.suggest_categorical("kind", ["gcn", "sage", "gat", "appnp", "mlp"]),
        trial.suggest_int("layers", 1, 8, log=True),
        trial.suggest_categorical("hidden", [32, 64, 128, 256]),
        trial.suggest_float("dropout", 0.1, 0.8),
        trial.suggest_categorical("norm", [False, True]),
        trial.suggest_categorical("residual", [False, True]),
    )
    optimiser = torch.optim.Adam(
        net.parameters(),
        lr=trial.suggest_float("lr", 2e-3, 3e-2, log=True),
        weight_decay=trial.suggest_float("decay", 1e-6, 3e-2, log=True),
        fused=True,
    )
    top, top_epoch = 0.0, 0
    for epoch in range(1, 301):
        net.train()
        optimiser.zero_grad()
        F.cross_entropy(net()[train], y[train]).backward()
        optimiser.step()
        late = time.monotonic() > deadline
        if epoch % 5 and not late:
            continue
        with torch.no_grad():
            logits = net.eval()().nan_to_num()
        if (now := score(logits, val)) > top:
            top, top_epoch = now, epoch
        if now > best["validation"]:
            best.update(validation=now, test=score(logits, test), params=trial.params)
        trial.report(top, epoch)
        if late or epoch - top_epoch >= 50:
            break
        if trial.should_prune():
            raise optuna.TrialPruned
    return top


optuna.logging.set_verbosity(optuna.logging.ERROR)
study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.TPESampler(seed=seed),
    pruner=optuna.pruners.MedianPruner(n_warmup_steps=30),
)
for kind, layers, deep in [
    ("gcn", 2, False),
    ("sage", 4, True),
    ("appnp", 1, False),
    ("mlp", 1, False),
    ("gat", 2, True),
]:
    study.enqueue_trial(
        {
            "kind": kind,
            "layers": layers,
            "hidden": 64,
            "dropout": 0.2 if deep else 0.5,
            "norm": deep,
            "residual": deep,
            "lr": 0.01,
            "decay": 1e-5 if deep else 5e-4,
        }
    )
deadline = time.monotonic() + budget
study.optimize(objective, timeout=budget)
print(
    json.dumps(
        {
            "graph": path.stem,
            "seconds": budget,
            "threads": torch.get_num_threads(),
            "trials": len(study.trials),
            **best,
        }
    )
)
