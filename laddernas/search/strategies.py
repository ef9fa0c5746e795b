"""Strategies. Each suggests picks, learns their rewards, and keeps a state that can be saved."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product
from statistics import fmean

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from laddernas.search.controller import Controller
from laddernas.search.options import SearchOptions
from laddernas.search.space import Picks, Space

# Takes picks, and tells whether their candidate was new. From then on it is not.
Claim = Callable[[Picks], bool]

WANDERING = (0.0, 0.1, 0.3, 0.6, 1.0)  # ever more chance in the draws, while they repeat themselves
LISTED_AT_MOST = 500_000


class Memory(BaseModel):
    """What strategies remember, beside a controller's weights."""

    draws: int = 0
    unlearnt: list[tuple[Picks, float]] = []  # rewards waiting for a controller update
    ranked: list[tuple[Picks, float]] = []  # the population, or the phase's results
    depth: int = 0
    kept: list[Picks] = [()]  # the prefixes that the phase continues
    suggested: int = 0  # in this phase
    pending: int = 0
    phase_over: bool = False
    best_level: float = -1.0
    failed_phases: int = 0
    stop_reason: str | None = None


class RandomSearch:
    """Uniform draws without repeats. The other strategies change how it draws and learns."""

    def __init__(self, space: Space, options: SearchOptions, seed: int) -> None:
        self.space, self.options, self.seed = space, options, seed
        self.sizes = [len(choice.values) for choice in space.choices]
        self.memory = Memory(depth=len(space.rungs))

    @property
    def length(self) -> int:
        return len(self.space.settings) + self.memory.depth

    @property
    def phase(self) -> str:
        return "exploring"

    def suggest(self, count: int, claim: Claim, progress: float) -> list[Picks]:
        """Up to `count` new picks. None while it waits for rewards, or when it has no more."""
        self.memory.draws += 1
        rng = np.random.default_rng([self.seed, self.memory.draws])
        found: list[Picks] = []

        def take(offered: Iterable[Picks]) -> None:
            found.extend(islice(filter(claim, offered), count - len(found)))

        for wander in WANDERING:
            if len(found) < count:
                take(self.draw(count - len(found) + 8, wander, rng))
        if len(found) < count:  # nearly all has been tried, so list the rest
            rest = list(map(range, self.sizes[len(self.memory.kept[0]) : self.length]))
            every = (start + end for start in self.memory.kept for end in product(*rest))
            take(islice(every, LISTED_AT_MOST))
        return found

    def draw(self, count: int, wander: float, rng: np.random.Generator) -> list[Picks]:
        return list(map(tuple, rng.integers(self.sizes, size=(count, len(self.sizes))).tolist()))

    def learn(self, picks: Sequence[Picks], rewards: Sequence[float | None]) -> None:
        """Rewards for what it suggested, in order; None where a trial gave none."""

    def adopt(self, picks: Sequence[Picks], rewards: Sequence[float | None]) -> None:
        """Rewards for picks that were not its own."""

    def tensors(self) -> list[Tensor]:
        return []


class Reinforce(RandomSearch):
    """The LSTM controller over all choices at once."""

    def __init__(self, space: Space, options: SearchOptions, seed: int) -> None:
        super().__init__(space, options, seed)
        self.controller = Controller(self.sizes, options.controller_rate, seed)

    def draw(self, count: int, wander: float, rng: np.random.Generator) -> list[Picks]:
        kept = self.memory.kept
        prefixes = np.array([kept[i] for i in rng.integers(len(kept), size=count)], np.int64)
        return list(map(tuple, self.controller.sample(prefixes, self.length, wander, rng).tolist()))

    def learn(self, picks: Sequence[Picks], rewards: Sequence[float | None]) -> None:
        waiting = self.memory.unlearnt + _rewarded(picks, rewards)
        # Where candidates are costly, a search would end before it had a full update's worth.
        size = min(self.options.controller_batch, max(8, 2 * self.space.batch))
        while len(waiting) >= size:
            chosen, earned = zip(*waiting[:size], strict=True)
            self.controller.update(chosen, earned, len(self.memory.kept[0]))
            waiting = waiting[size:]
        self.memory.unlearnt = waiting

    def tensors(self) -> list[Tensor]:
        return self.controller.tensors()


class Progressive(Reinforce):
    """Conditionally progressive search: a phase for each depth, on the last one's best prefixes."""

    PATIENCE = 2  # phases in a row that do not help
    LEVEL_OF = 10  # a phase's level is the mean of this many best rewards
    MOST_KEPT = 1000

    def __init__(self, space: Space, options: SearchOptions, seed: int) -> None:
        super().__init__(space, options, seed)
        self.first_depth = (
            min(options.start_hops, len(space.rungs)) if space.grows else len(space.rungs)
        )
        self.memory.depth = self.first_depth

    @property
    def phase(self) -> str:
        return f"exploring {self.memory.depth} hops" if self.space.grows else "exploring"

    def suggest(self, count: int, claim: Claim, progress: float) -> list[Picks]:
        memory = self.memory
        while not memory.stop_reason:
            room = self._room(count, progress)
            if room and not memory.phase_over and (found := super().suggest(room, claim, progress)):
                memory.suggested += len(found)
                memory.pending += len(found)
                return found
            memory.phase_over = True
            if memory.pending:
                break
            self._next_phase()
        return []

    def learn(self, picks: Sequence[Picks], rewards: Sequence[float | None]) -> None:
        super().learn(picks, rewards)
        self.memory.pending -= len(picks)
        ranked = self.memory.ranked + _rewarded(picks, rewards)
        self.memory.ranked = _best(ranked, self.MOST_KEPT)

    def _room(self, count: int, progress: float) -> int:
        """How many of `count` the phase may still suggest. Phases share the budget equally."""
        options, memory, last = self.options, self.memory, len(self.space.rungs)
        phases = last - self.first_depth + 1
        if options.phase_updates:
            quota = options.phase_updates * options.controller_batch
        elif memory.depth == last:
            return count
        elif (
            memory.suggested
            and options.time
            and progress * phases > memory.depth - self.first_depth + 1
        ):
            return 0
        elif options.candidates:
            quota = max(options.candidates // phases, 2 * self.LEVEL_OF)
        else:
            return count
        return min(count, quota - memory.suggested)

    def _next_phase(self) -> None:
        memory, options = self.memory, self.options
        level = fmean([reward for _, reward in memory.ranked[: self.LEVEL_OF]] or [-1.0])
        memory.failed_phases = 0 if level > memory.best_level else memory.failed_phases + 1
        memory.best_level = max(level, memory.best_level)
        if options.keep_above is None:
            kept = memory.ranked[: max(2, round(options.keep_fraction * memory.suggested))]
        else:
            kept = [pair for pair in memory.ranked if pair[1] >= options.keep_above]
        if memory.failed_phases == self.PATIENCE:
            memory.stop_reason = f"more than {memory.depth - self.PATIENCE} hops did not help"
        elif memory.depth == len(self.space.rungs):
            memory.stop_reason = f"its last phase, at {memory.depth} hops, was complete"
        elif not kept:
            memory.stop_reason = f"no candidate of {memory.depth} hops was good enough to keep"
        else:
            memory.kept, memory.depth = [picks for picks, _ in kept], memory.depth + 1
            memory.ranked, memory.unlearnt, memory.suggested, memory.phase_over = [], [], 0, False


class Evolution(RandomSearch):
    """Crosses and mutates the best so far. It learns from far fewer rewards than a controller."""

    POPULATION = 12
    FEWEST_PARENTS = (
        6  # until it has so many rewards, it breeds from the starts, or draws at random
    )

    def draw(self, count: int, wander: float, rng: np.random.Generator) -> list[Picks]:
        fresh = np.array(super().draw(count, wander, rng))
        parents = [picks for picks, _ in self.memory.ranked]
        if len(parents) < self.FEWEST_PARENTS:
            parents += self.space.starts
            if not self.space.starts:
                return list(map(tuple, fresh.tolist()))
        mothers, fathers = np.array(parents)[rng.integers(len(parents), size=(2, 2, count)).min(0)]
        children = np.where(rng.random(fresh.shape) < 0.7, mothers, fathers)
        mutated = rng.random(fresh.shape) < max(wander, min(0.5, 3 / fresh.shape[1]))
        children = np.where(mutated, fresh, children)
        if self.space.loose:  # every second child is a cheap twin of the one before
            loose = np.isin([choice.name for choice in self.space.choices], self.space.loose)
            redrawn = loose & (rng.random(fresh.shape) < 0.5)
            children[1::2] = np.where(redrawn, fresh, np.roll(children, 1, 0))[1::2]
        return list(map(tuple, children.tolist()))

    def learn(self, picks: Sequence[Picks], rewards: Sequence[float | None]) -> None:
        self.memory.ranked = _best(self.memory.ranked + _rewarded(picks, rewards), self.POPULATION)

    adopt = learn


def strategy(space: Space, options: SearchOptions, seed: int) -> RandomSearch:
    """`formula` is a small space of its own, which random search goes through."""
    kinds = {"reinforce": Reinforce, "progressive": Progressive, "evolution": Evolution}
    searchable = any(len(choice.values) > 1 for choice in space.choices)
    return (kinds.get(options.strategy or "", RandomSearch) if searchable else RandomSearch)(
        space, options, seed
    )


def _rewarded(picks: Sequence[Picks], rewards: Sequence[float | None]) -> list[tuple[Picks, float]]:
    return [(p, reward) for p, reward in zip(picks, rewards, strict=True) if reward is not None]


def _best(ranked: list[tuple[Picks, float]], count: int) -> list[tuple[Picks, float]]:
    """Of equal rewards, the earlier stays ahead."""
    return sorted(ranked, key=lambda pair: -pair[1])[:count]
