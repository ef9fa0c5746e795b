"""The spaces that a search's options ask for. Imports no torch."""

from dataclasses import replace

from laddernas.errors import InputError
from laddernas.graphs.facts import Facts
from laddernas.models.candidate import Candidate
from laddernas.refusals import checked
from laddernas.search.auto_space import has_few_labels, ladder_mlp_space, stacked_space
from laddernas.search.network_spaces import network_space
from laddernas.search.options import SearchOptions
from laddernas.search.paper_space import paper_space
from laddernas.search.space import Space
from laddernas.training.costs import MOST_COMPONENTS

LINEAR = ("ladder-gcn", "semantic-ladder")
MLP_FIELDS = {"components", "own_components", "channels", "unit_rows", "hidden"}
MLP_FIELDS |= {"input_dropout", "self_training", "smoothing", "last_hop"}


def spaces(options: SearchOptions, facts: Facts) -> list[Space]:
    """One space, or a cheap and a costly one that share the budget."""
    model = options.model
    if options.hop_dims:
        return [_named(options, facts)]
    if model in LINEAR or (
        not model and (options.space == "paper" or options.strategy == "formula")
    ):
        return [paper_space(options, facts)]
    if model and model != "ladder-mlp":
        return [network_space(model, options, facts)]
    cheap = ladder_mlp_space(options, facts)
    costly = None if model else stacked_space(options, facts)
    return [cheap, costly] if costly else [cheap]


def baselines(facts: Facts) -> list[Candidate]:
    """What the winner stands beside: a network without the graph, and a two-layer GCN."""
    space = ladder_mlp_space(SearchOptions(), facts)
    usual = space.fields(space.starts[0])
    plain = {name: usual[name] for name in ("model", "optimiser", "features", "epochs")}
    plain |= {"hidden": 64, "dropout": 0.3, "learning_rate": 0.02, "components": MOST_COMPONENTS}
    plain["weight_decay"] = 2e-3 if has_few_labels(facts) else 1e-4
    no_graph = [Candidate(**plain, hop_dims=(), own_dim=64)] if facts.features else []
    return [*no_graph, Candidate(**plain, hop_dims=(64,), last_hop=True)]


def _named(options: SearchOptions, facts: Facts) -> Space:
    """The one architecture that the user named, with the usual recipe of its model."""
    assert options.hop_dims
    wanted = {"hop_dims": None, "strategy": "random", "time": None, "hops": len(options.hop_dims)}
    wanted |= {"space": "paper", "model": options.model or "ladder-gcn"}
    (space,) = spaces(options.model_copy(update=wanted), facts)
    usual = space.fields(space.starts[0] if space.starts else space.nearest({}))
    fields = (space.first[0].spec() if space.first else usual) | {"hop_dims": options.hop_dims}
    return replace(space, settings=[], rungs=[], build=lambda *_: fields, first=(), starts=())


def check(options: SearchOptions, facts: Facts) -> None:
    """Refuse options that no candidate could follow."""
    if options.strategy == "formula" and options.model not in (None, *LINEAR):
        raise InputError(
            f"The formula strategy serves {' and '.join(LINEAR)}, not {options.model}."
        )
    if unknown := [name for name in options.fix if name not in Candidate.model_fields]:
        raise InputError(
            f"fix: {unknown[0]!a} is no field. The fields are: {', '.join(Candidate.model_fields)}."
        )
    if named := {"model", "hop_dims"} & set(options.fix):
        raise InputError(f"fix: {min(named)} is an option of its own; give it as that.")
    checked(Candidate, {"hop_dims": (1,)} | options.fix, lambda name: f"fix: {name}")
    known = [relation.name for relation in facts.relations]
    found = [Candidate(**s.fields(s.nearest({})) | options.fix) for s in spaces(options, facts)]
    unread = MLP_FIELDS | ({"label_hops", "degree"} if found[0].model in LINEAR else set())
    if found[0].model != "ladder-mlp" and (idle := unread & set(options.fix)):
        raise InputError(f"fix: a {found[0].model} has no {min(idle)}; a ladder-mlp does.")
    for candidate in found:
        for name in (*candidate.relations, *(name for name, _ in candidate.channels)):
            if name not in known:
                raise InputError(f"The graph has no relation {name!r}. It has: {', '.join(known)}.")
        rungs, relations = len(candidate.hop_dims), len(candidate.relations)
        if candidate.model == "semantic-ladder" and (rungs != relations or not rungs):
            raise InputError(
                f"A semantic ladder needs a width for each of its {relations} relations."
            )
        if candidate.optimiser == "momentum" and (
            candidate.model not in LINEAR or candidate.dropout or candidate.combine == "add"
        ):
            raise InputError(
                "The momentum optimiser trains only linear ladders that concatenate and have no"
                " dropout. Fix optimiser=adam for any other."
            )
