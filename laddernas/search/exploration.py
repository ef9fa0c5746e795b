"""The middle of a search: new candidates from the strategies, and the best of them so far."""

from typing import Any

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from laddernas.models.candidate import Candidate
from laddernas.search.options import SearchOptions
from laddernas.search.space import Picks, Space
from laddernas.search.strategies import Memory, strategy
from laddernas.training.records import Result

CHEAP_FIRST = 0.15  # share of the budget before a costly space gets its first trial
COSTLY_TRIAL = 20  # cheap trials that one is worth, where no clock may decide
PACEMAKERS = 6  # best trials, whose early scores set the bar
CLOSE = 0.1  # a costly space still shows promise with this share more errors, up to two points


class Leader(BaseModel):
    candidate: Candidate
    reward: float
    seconds: float
    predict_seconds: float


class Arm(BaseModel):
    """How one space has fared."""

    memory: Memory
    opened: int = 0  # how many of its known-good candidates have been suggested
    suggested: int = 0
    learnt: int = 0
    seconds: float = 0.0
    best: float = 0.0
    glimpses: list[tuple[float, float]] = []  # its best rewards, each with its early score

    @property
    def bar(self) -> float:
        """A trial stops early if it is then behind where each of the best was."""
        return min(g for _, g in self.glimpses) if len(self.glimpses) == PACEMAKERS else 0.0


class Findings(BaseModel):
    arms: list[Arm]
    calibrated: dict[str, Any] = {}
    # For each batch in flight: its arm, whether it is an opening one, and its trials' picks.
    in_flight: list[tuple[int, bool, list[Picks | None]]] = []
    leaders: list[Leader] = []
    error: str | None = None  # of the last trial that failed


class Exploration:
    def __init__(
        self,
        spaces: list[Space],
        options: SearchOptions,
        findings: Findings | None = None,
        seen: set[str] | None = None,
    ) -> None:
        self.spaces, self.options, self.seen = spaces, options, seen or set()
        self.strategies = [strategy(s, options, options.seed + i) for i, s in enumerate(spaces)]
        self.findings = findings or Findings(arms=[Arm(memory=s.memory) for s in self.strategies])
        for each, arm in zip(self.strategies, self.findings.arms, strict=True):
            each.memory = arm.memory
        self._offered: list[set[Picks]] = [set() for _ in spaces]  # spares building repeats

    @property
    def suggested(self) -> int:
        return sum(arm.suggested for arm in self.findings.arms)

    @property
    def learnt(self) -> int:
        return sum(arm.learnt for arm in self.findings.arms)

    def tensors(self) -> dict[str, Tensor]:
        every = (tensor for each in self.strategies for tensor in each.tensors())
        return {str(i): tensor for i, tensor in enumerate(every)}

    def candidate(self, fields: dict[str, Any]) -> Candidate:
        return Candidate(**fields | self.findings.calibrated | self.options.fix)

    def calibration(self) -> list[Candidate]:
        """Each setting on the same few random architectures, of the full depth."""
        space, rng = self.spaces[0], np.random.default_rng(self.options.seed)
        sizes = [len(choice.values) for choice in space.choices]
        drawn = [space.fields(tuple(map(rng.integers, sizes))) for _ in range(16 * space.probes)]
        deepest = sorted(drawn, key=lambda fields: -len(fields["hop_dims"]))[: space.probes]
        probes = dict.fromkeys(map(self.candidate, deepest))
        return [probe.changed(**setting) for setting in space.calibration for probe in probes]

    def calibrate(self, results: list[Result]) -> None:
        """Keep the setting with the best mean reward. A trial that failed counts as zero."""
        settings = self.spaces[0].calibration
        rewards = np.reshape([result.reward or 0.0 for result in results], (len(settings), -1))
        self.findings.calibrated = settings[rewards.mean(1).argmax()]

    def suggest(self, most: int, progress: float) -> list[Candidate]:
        """New candidates of one space, from the first that has any."""
        for index in self._turn(progress):
            space, arm = self.spaces[index], self.findings.arms[index]
            # A small budget still leaves room for learning between batches.
            size = min(
                most, space.batch, max(128, (self.options.candidates or 10**9) // 3072 * 128)
            )
            found = self._opening(index, size)
            opening = bool(found)
            found = found or self._searched(index, size, progress)
            if found:
                arm.suggested += len(found)
                self.findings.in_flight.append((index, opening, list(found.values())))
                return list(found)
        return []

    def learn(self, candidates: list[Candidate], results: list[Result]) -> None:
        findings = self.findings
        index, opening, picks = findings.in_flight.pop(0)
        arm, learner = findings.arms[index], self.strategies[index]
        known = [(p, r.reward) for p, r in zip(picks, results, strict=True) if p is not None]
        (learner.adopt if opening else learner.learn)([p for p, _ in known], [r for _, r in known])
        arm.learnt += len(results)
        arm.seconds += sum(result.seconds for result in results)
        arm.best = max(arm.best, *(result.reward or 0.0 for result in results))
        arm.glimpses += [(r.reward, r.glimpse) for r in results if r.reward and r.glimpse]
        arm.glimpses = sorted(arm.glimpses, reverse=True)[:PACEMAKERS]
        findings.error = next((r.error for r in results if r.error), findings.error)
        full = len(findings.leaders) == self.options.finalists
        entry = findings.leaders[-1].reward if full else 0.0
        findings.leaders += [
            Leader(
                candidate=candidate,
                reward=result.reward,
                seconds=result.seconds,
                predict_seconds=result.predict_seconds,
            )
            for candidate, result in zip(candidates, results, strict=True)
            if result.reward is not None and result.reward >= entry
        ]
        findings.leaders.sort(key=lambda leader: (-leader.reward, leader.candidate.hash))
        del findings.leaders[self.options.finalists :]

    def _claim(self, candidate: Candidate) -> bool:
        new = candidate.hash not in self.seen
        self.seen.add(candidate.hash)
        return new

    def _opening(self, index: int, size: int) -> dict[Candidate, Picks | None]:
        space, arm = self.spaces[index], self.findings.arms[index]
        found: dict[Candidate, Picks | None] = {}
        items: list[Candidate | Picks] = [*space.first, *space.starts]
        for item in items[arm.opened :]:
            if len(found) == size:
                break
            arm.opened += 1
            picks = None if isinstance(item, Candidate) else item
            candidate = self.candidate(
                item.spec() if isinstance(item, Candidate) else space.fields(item)
            )
            if self._claim(candidate):
                found[candidate] = picks
        return found

    def _searched(self, index: int, size: int, progress: float) -> dict[Candidate, Picks | None]:
        found: dict[Candidate, Picks | None] = {}

        def claim(picks: Picks) -> bool:
            if picks in self._offered[index]:
                return False
            self._offered[index].add(picks)
            candidate = self.candidate(self.spaces[index].fields(picks))
            if new := self._claim(candidate):
                found[candidate] = picks
            return new

        self.strategies[index].suggest(size, claim, progress)
        return found

    def _turn(self, progress: float) -> list[int]:
        """The spaces to ask, in order. A costly one is tried once, then must earn its time."""
        if len(self.spaces) == 1:
            return [0]
        cheap, costly = self.findings.arms
        if not costly.learnt:
            first = not costly.suggested and progress > CHEAP_FIRST and cheap.learnt
            return [1, 0] if first else [0]
        behind = cheap.best - costly.best
        share = 0.85 if behind < 0 else 0.3 if behind < min(CLOSE * (1 - cheap.best), 0.02) else 0
        spent = [
            arm.suggested * (arm.seconds / arm.learnt if self.options.time else worth)
            for arm, worth in ((cheap, 1), (costly, COSTLY_TRIAL))
        ]
        return [1, 0] if spent[1] < share * sum(spent) else [0]
