"""The speed baseline: Ladder-GCN candidates trained one by one, as a careful engineer would.

usage: one_at_a_time.py GRAPH.npz [CANDIDATES]

Hops are propagated once, only the labelled rows are multiplied, a full-width hop has no matrix,
and Adam is fused. Candidates are uniform draws from the paper's ten-hop space, each trained for
150 epochs and validated every tenth. Prints one JSON line.
"""

import json
import random
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import nn

HOPS, EPOCHS = 10, 150
WEIGHT_DECAY = {"cora": 5e-5, "citeseer": 2e-3, "pubmed": 2e-4}


def load(path):
    """Return, for train and validation: the rows of every hop's features, and their labels."""
    z = np.load(path)
    x = (
        z["x"]
        if "x" in z
        else sp.csr_matrix((z["x_data"], z["x_indices"], z["x_indptr"]), z["x_shape"]).toarray()
    )
    n = len(x)
    a = sp.coo_matrix((np.ones(z["edge_index"].shape[1]), tuple(z["edge_index"])), shape=(n, n))
    a = a + a.T + sp.identity(n)
    scale = sp.diags(np.asarray(a.sum(1)).ravel() ** -0.5)
    a = (scale @ a @ scale).astype("float32")
    x = x / np.maximum(np.abs(x).sum(1, keepdims=True), 1e-9)
    masks = [z[f"{k}_mask"].reshape(n, -1)[:, 0] for k in ("train", "val")]
    rows = [[], []]
    for _ in range(HOPS):
        x = a @ x
        for part, mask in zip(rows, masks, strict=False):
            part.append(torch.from_numpy(x[mask]))
    return [(part, torch.from_numpy(z["y"][mask])) for part, mask in zip(rows, masks, strict=False)]


def draw(width, count):
    choices = [2**i for i in range(width.bit_length()) if 2**i < width] + [width]
    rng = random.Random(0)
    return [[rng.choice(choices) for _ in range(HOPS)] for _ in range(count)]


def reward(dims, train, val, weight_decay):
    width, classes = train[0][0].shape[1], int(train[1].max()) + 1
    rungs = nn.ModuleList(
        nn.Identity() if d == width else nn.Linear(width, d, bias=False) for d in dims
    )
    head = nn.Linear(sum(dims), classes)
    optimiser = torch.optim.Adam(
        [*rungs.parameters(), *head.parameters()], 0.02, weight_decay=weight_decay, fused=True
    )

    def logits(hops):
        return head(torch.cat([rung(h) for rung, h in zip(rungs, hops, strict=False)], 1))

    best = 0.0
    for epoch in range(1, EPOCHS + 1):
        optimiser.zero_grad()
        F.cross_entropy(logits(train[0]), train[1]).backward()
        optimiser.step()
        if epoch % 10 == 0:
            with torch.no_grad():
                best = max(best, (logits(val[0]).argmax(1) == val[1]).float().mean().item())
    return best


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    path, count = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 10
    train, val = load(path)
    decay = WEIGHT_DECAY.get(path.stem, 5e-5)
    reward([1] * HOPS, train, val, decay)  # warm-up
    start = time.perf_counter()
    rewards = [reward(dims, train, val, decay) for dims in draw(train[0][0].shape[1], count)]
    rate = count / (time.perf_counter() - start)
    print(
        json.dumps(
            {
                "graph": path.stem,
                "candidates_per_second": rate,
                "mean_validation": sum(rewards) / count,
            }
        )
    )
