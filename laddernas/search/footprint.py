"""The memory that a search needs, estimated before it starts. Imports no torch."""

from laddernas.errors import InputError
from laddernas.graphs.facts import Facts
from laddernas.models.candidate import Candidate
from laddernas.search.options import SearchOptions
from laddernas.search.spaces import spaces
from laddernas.training.costs import MOST_COMPONENTS, table_columns, table_rows
from laddernas.training.network_sizes import training_floats

PROCESS_BYTES = 500_000_000  # Python and torch
EDGE_BYTES = 48  # the edge list, and an adjacency matrix while it is built
PREDICTION_BYTES = 24  # for a node and a class: members' sums, and the table of probabilities


def check_fits(options: SearchOptions, facts: Facts, memory_bytes: float) -> None:
    if (needed := search_bytes(options, facts)) > memory_bytes:
        raise InputError(
            f"This search needs about {needed / 1e9:,.1f} GB of memory, and the largest worker has "
            f"{memory_bytes / 1e9:,.1f} GB. The formula strategy with few hops needs the least."
        )


def search_bytes(options: SearchOptions, facts: Facts) -> int:
    """For the graph and the first candidate. A later one that does not fit fails alone."""
    space = spaces(options, facts)[0]
    usual = space.fields(space.starts[0] if space.starts else space.nearest({}))
    c = Candidate(**(space.first[0].spec() if space.first else usual) | options.fix)
    # Wider features are mostly sparse, and a meta-path is kept as its few links.
    columns = min(facts.features, MOST_COMPONENTS)
    edges = sum(relation.edges for relation in facts.relations if not relation.meta_path)
    graph = facts.nodes * (8 * columns + PREDICTION_BYTES * facts.classes) + EDGE_BYTES * edges
    if c.model == "ladder-mlp":
        floats = facts.nodes * (columns * len(c.rung_dims) // 2 + c.label_hops * facts.classes)
    elif c.optimiser == "momentum":
        rows, rungs = (
            table_rows(facts),
            1 + max(len(c.hop_dims), options.hops * (not options.hop_dims)),
        )
        floats = 2 * rows * rungs * table_columns(rows, facts.features)
    else:
        per_node, per_message = training_floats(c, facts.classes)
        floats = (per_node * facts.nodes + per_message * 2 * facts.edges) // facts.graphs
    return PROCESS_BYTES + graph + 4 * floats
