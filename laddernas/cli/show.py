"""A search as people read it: its progress, its top candidates and its ending."""

from __future__ import annotations

from typing import TYPE_CHECKING

from laddernas.cli.terminal import out, out_table

if TYPE_CHECKING:
    from laddernas.documents import Ranked, Search
    from laddernas.training.records import Score


def percent(score: float | None, spread: float | None = None) -> str:
    if score is None:
        return "-"
    return f"{100 * score:.1f}" + (f" ± {100 * spread:.1f}" if spread is not None else "")


def widths(hop_dims: list[int]) -> str:
    return ",".join(map(str, hop_dims)) or "-"


def top(ranked: list[Ranked]) -> None:
    out_table(
        ("rank", "model", "hop 0", "hop widths", "parameters", "predict, ms", *_SCORE_HEADER),
        (
            (
                r.rank,
                r.candidate["model"],
                r.candidate.get("own_dim", "-"),
                widths(r.hop_dims),
                f"{r.parameters:,}",
                f"{1000 * r.predict_seconds:,.2f}",
                *_scores(r),
            )
            for r in ranked
        ),
    )


def ending(search: Search, ranked: list[Ranked]) -> None:
    rate = f" ({search.candidates / search.seconds:,.0f} a second)" if search.seconds else ""
    out(f"Search {search.id} on {search.dataset.name}: {search.state}")
    out(f"{search.candidates:,} candidates in {search.seconds:,.1f} s{rate}")
    if search.stop_reason:
        out(f"It stopped because {search.stop_reason}.")
    if search.failure:
        out(f"Why it failed: {search.failure}")
    if search.failed_trials:
        out(f"{search.failed_trials:,} trials failed; `laddernas trials {search.id}` says why.")
    if ranked:
        out(f"\nScores are {search.metric} in percent: mean ± standard deviation over seeds.")
        top(ranked)
    if search.model:
        members = search.model.members
        model = f"the model ({members} network{'s' * (members > 1)})"
        scores = {model: search.model} | {
            f"baseline: {name}{' (cut short by time)' * score.cut_short}": score
            for name, score in search.baselines.items()
        }
        out()
        out_table(("", *_SCORE_HEADER), ((name, *_scores(s)) for name, s in scores.items()))
        if search.model.test is None:
            out(f"There is no test score: the test labels leave {search.metric} undefined.")
        elif search.model.refitted:
            out("The model was then trained on the validation labels too, before it was tested.")
    if steps := next_steps(search):
        out("\n" + steps)


def next_steps(search: Search) -> str:
    return _NEXT.get(search.state, "").format(id=search.id)


_SCORE_HEADER = ("validation", "test", "95% interval")
_FINISH = "Get finalists and a model from what it found:  laddernas finish {id}"
_NEXT = {
    "succeeded": "Predictions:  laddernas predict {id} -o predictions.csv\n"
    "The model:    laddernas export {id} -o model.zip",
    "paused": _FINISH + "\nOr go on searching:                            laddernas resume {id}",
    "cancelled": _FINISH,
}


def _scores(score: Score) -> tuple[str, str, str]:
    return (
        percent(score.validation, score.validation_std),
        percent(score.test, score.test_std),
        " to ".join(map(percent, score.test_interval or ())) or "-",
    )
