"""A space: categorical choices, and the candidate that each sequence of picks stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from laddernas.models.candidate import Candidate

Picks = tuple[int, ...]  # an index into each setting's values, then into the first rungs'


@dataclass(frozen=True)
class Choice:
    name: str
    values: Sequence[Any]


@dataclass(frozen=True)
class Space:
    """`settings` are picked first, then `rungs`, nearest first.

    `build` gets the settings by name and the rungs' values, and returns the candidate's fields.
    Where `grows` is set, a candidate may stop after any rung, as progressive search needs.
    """

    settings: Sequence[Choice]
    rungs: Sequence[Choice]
    build: Callable[[dict[str, Any], list[Any]], dict[str, Any]]
    grows: bool = True
    first: Sequence[Candidate] = ()  # known to be good, so trained before any other
    batch: int = 1  # trials that a worker should get together
    starts: Sequence[Picks] = ()  # like `first`, but evolution can breed from them
    # Settings to choose among before the search, each tried on this many random candidates.
    calibration: Sequence[dict[str, Any]] = ()
    probes: int = 1
    # Settings in which candidates may differ and still train together, at a lower price.
    loose: Sequence[str] = ()

    @property
    def choices(self) -> list[Choice]:
        return [*self.settings, *self.rungs]

    def fields(self, picks: Picks) -> dict[str, Any]:
        values = [choice.values[pick] for choice, pick in zip(self.choices, picks, strict=False)]
        named = {choice.name: value for choice, value in zip(self.settings, values, strict=False)}
        return self.build(named, values[len(self.settings) :])

    def nearest(self, values: dict[str, Any]) -> Picks:
        """The picks of these values by name. A choice without one takes its nearest or first."""

        def pick(choice: Choice) -> int:
            wanted = values.get(choice.name, choice.values[0])
            if isinstance(wanted, int | float):
                return min(range(len(choice.values)), key=lambda i: abs(choice.values[i] - wanted))
            return choice.values.index(wanted) if wanted in choice.values else 0

        return tuple(map(pick, self.choices))
