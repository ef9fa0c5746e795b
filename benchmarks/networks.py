"""An epoch of each deep network (forward, backward, Adam), beside the same one in stock PyG.

python -m benchmarks.networks [--graphs cora ...] [--networks ...] [--threads N]

Both sides get the same scaled features, sparse where they are a bag of words, and the same heap
settings. Each measurement has a process of its own. Memory is its peak above the loaded graph.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, degree, to_torch_csr_tensor, to_undirected

from benchmarks.common import graph_file, table
from benchmarks.peers import stock_networks
from laddernas.graphs.edges import facts
from laddernas.graphs.graph import TRAIN
from laddernas.graphs.load import load
from laddernas.models.candidate import Candidate
from laddernas.search.network_spaces import recipe
from laddernas.training.family import Task
from laddernas.training.inputs import Inputs
from laddernas.training.networks import Networks
from laddernas.training.threads import keep_freed_memory

NETWORKS = {  # what differs from the model's default recipe
    "ladder-gat": ("ladder-gat", {}),
    "gated-gcn": ("gated-gcn", {}),
    "stacked-mean": ("stacked-ladder", {"aggregator": "mean", "layers": 6}),
    "stacked-gcn": ("stacked-ladder", {"aggregator": "gcn", "layers": 6}),
}


def our_epochs(graph, x, candidate):
    networks = Networks(graph, x, "cpu")
    network, batches = networks._build(candidate, "cpu"), networks._batches(candidate, TRAIN)
    return networks._epochs(network, candidate, batches, 0, Task("accuracy"))


def pyg_data(graph, x, candidate):
    edge_index = to_undirected(torch.from_numpy(graph.relations[0].edge_index).long())
    counts = degree(edge_index[1], graph.nodes)
    size = counts.log1p()[:, None]
    data = Data(degree=(size - size.mean()) / size.std())
    if isinstance(x, np.ndarray):
        data.x = torch.from_numpy(x)
    else:
        parts = map(torch.from_numpy, (x.indptr.astype(int), x.indices.astype(int), x.data))
        data.x = torch.sparse_csr_tensor(*parts, x.shape)
    if candidate.model == "ladder-gat":
        data.looped = add_self_loops(edge_index, num_nodes=graph.nodes)[0]
    elif candidate.model == "gated-gcn":
        data.edge_index = edge_index
    elif candidate.aggregator == "gcn":
        data.adjacency = to_torch_csr_tensor(*gcn_norm(edge_index, None, graph.nodes), graph.nodes)
    else:
        data.adjacency = to_torch_csr_tensor(edge_index, 1 / counts[edge_index[0]], graph.nodes)
    return data


def pyg_epochs(graph, x, candidate):
    warnings.simplefilter("ignore")  # that sparse tensors are a beta feature
    data, rows = pyg_data(graph, x, candidate), torch.from_numpy(graph.rows(TRAIN))
    y = torch.from_numpy(graph.y)[rows]
    network = stock_networks.NETWORKS[candidate.model](candidate, x.shape[1], len(graph.classes))
    optimiser = torch.optim.Adam(
        network.parameters(), 0.01, weight_decay=candidate.weight_decay, fused=True
    )
    while True:
        optimiser.zero_grad()
        F.cross_entropy(network(data)[rows], y).backward()
        optimiser.step()
        yield


def measure(side, graph_name, network, seconds, threads):
    """The median epoch in seconds, and the peak in MB. On one thread, time is CPU time."""
    torch.set_num_threads(threads)
    keep_freed_memory()
    graph, _ = load(graph_file(graph_name))
    model, changes = NETWORKS[network]
    plain = {"label_hops": 0, "epochs": 100_000}
    candidate = Candidate(**recipe(model, facts(graph)) | changes | plain)
    x = Inputs(graph, "cpu").scaled("rows")
    before = psutil.Process().memory_info().rss
    clock, times = time.process_time if threads == 1 else time.perf_counter, []
    epochs = side(graph, x, candidate)
    next(epochs)
    while len(times) < 2 or sum(times) < seconds:
        started = clock()
        next(epochs)
        times.append(clock() - started)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return statistics.median(times), (peak - before) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["cora", "minesweeper", "tolokers"])
    parser.add_argument("--networks", nargs="+", default=list(NETWORKS), choices=NETWORKS)
    parser.add_argument("--seconds", type=float, default=0.5, help="Of epochs, for each figure.")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()

    def apart(*work):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            return process.submit(measure, *work, arguments.seconds, arguments.threads).result()

    def rows():
        for graph in arguments.graphs:
            for network in arguments.networks:
                ours, our_mb = apart(our_epochs, graph, network)
                theirs, their_mb = apart(pyg_epochs, graph, network)
                times = (f"{1e3 * ours:.1f}", f"{1e3 * theirs:.1f}", f"{theirs / ours:.1f}")
                yield graph, network, *times, f"{our_mb:.0f}", f"{their_mb:.0f}"

    table(["graph", "network", "ms", "PyG, ms", "times as fast", "MB", "PyG, MB"], rows())


if __name__ == "__main__":
    main()
