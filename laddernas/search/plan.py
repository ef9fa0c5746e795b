"""A search from start to end, as batches out and results in. It knows no database and no worker.

The stages are: calibrate, explore (with the baselines), finalists, conclude. With a budget in
candidates, nothing here reads the clock, so the same results always lead to the same batches.
"""

import hashlib
from collections.abc import Iterable
from typing import Literal

import safetensors.torch
import torch
from pydantic import BaseModel

from laddernas.graphs.facts import Facts
from laddernas.models.candidate import Candidate
from laddernas.search import schedule
from laddernas.search.exploration import Exploration, Findings
from laddernas.search.options import SearchOptions
from laddernas.search.spaces import baselines, spaces
from laddernas.training.records import Batch, Result, Trial

HOPELESS = 50  # candidates that may all fail before a search gives up
EXPLORING_SHARE = 0.95  # of the progress bar, with a budget in candidates


class State(BaseModel):
    stage: Literal["calibrate", "explore", "select", "finalists", "done"]
    findings: Findings
    in_flight: int = 0
    baselines_sent: bool = False
    queue: list[Batch] = []  # of the last stage, not yet suggested
    finalists: list[Trial] = []  # those that were trained
    baselines: list[Trial] = []
    stop_reason: str | None = None
    failure: str | None = None


class Plan:
    """Call `learn` in the order of suggestion, and after each, `suggest` until it gives None."""

    def __init__(
        self,
        options: SearchOptions,
        facts: Facts,
        state: State | None = None,
        seen: Iterable[str] = (),
    ) -> None:
        self.options, self.facts = options, facts
        found = spaces(options, facts)
        self.exploration = Exploration(found, options, state.findings if state else None, set(seen))
        self.state = state or State(
            stage="calibrate" if found[0].calibration else "explore",
            findings=self.exploration.findings,
        )

    def save(self) -> bytes:
        text = torch.frombuffer(bytearray(self.state.model_dump_json(), "utf-8"), dtype=torch.uint8)
        return safetensors.torch.save(self.exploration.tensors() | {"state": text})

    @classmethod
    def load(cls, options: SearchOptions, facts: Facts, state: bytes, seen: Iterable[str]) -> Plan:
        """`seen`: the hashes of all candidates that were suggested for exploring."""
        saved = safetensors.torch.load(state)
        plan = cls(
            options, facts, State.model_validate_json(saved["state"].numpy().tobytes()), seen
        )
        for name, tensor in plan.exploration.tensors().items():
            tensor.copy_(saved[name])
        return plan

    @property
    def phase(self) -> str:
        names = {"calibrate": "calibrating", "explore": self.exploration.strategies[0].phase}
        return (names | {"done": "building the model"}).get(self.state.stage, "training finalists")

    @property
    def stop_reason(self) -> str | None:
        return self.state.stop_reason

    @property
    def failure(self) -> str | None:
        return self.state.failure

    def progress(self, elapsed: float) -> float:
        options, learnt = self.options, self.exploration.learnt
        shares = [elapsed / options.time if options.time else 0.0]
        if self.state.stop_reason and not options.time:
            shares.append(EXPLORING_SHARE)
        elif options.candidates:
            shares.append(EXPLORING_SHARE * learnt / options.candidates)
        return min(max(shares), 0.99)

    def suggest(self, elapsed: float) -> Batch | None:
        state, batch = self.state, None
        if state.stage == "calibrate" and not state.in_flight:
            trials = [self._trial(candidate) for candidate in self.exploration.calibration()]
            deadline = schedule.share(self.options, schedule.CALIBRATED)
            batch = Batch(stage="calibrate", trials=trials, deadline=deadline)
        if state.stage == "explore" and state.in_flight < self.options.in_flight:
            batch = self._explore(elapsed)
        if state.stage == "select" and not state.in_flight:
            self._select(elapsed)
        if state.stage == "finalists":
            batch = state.queue.pop(0) if state.queue else self._conclude()
        state.in_flight += batch is not None
        return batch and batch.model_copy(update={"phase": self.phase})

    def learn(self, batch: Batch, results: list[Result]) -> None:
        state = self.state
        state.in_flight -= 1
        if batch.stage == "calibrate":
            self.exploration.calibrate(results)
            state.stage = "explore"
        elif batch.stage == "explore":
            self.exploration.learn([trial.candidate for trial in batch.trials], results)
        else:
            trained = [
                t for t, r in zip(batch.trials, results, strict=True) if r.reward is not None
            ]
            (state.finalists if batch.stage == "finalist" else state.baselines).extend(trained)
            state.findings.error = next((r.error for r in results if r.error), state.findings.error)

    def abandon(self) -> None:
        """Forget the batches in flight."""
        self.state.in_flight, self.state.findings.in_flight = 0, []
        self.state.baselines_sent = bool(self.state.baselines)

    def finish(self, reason: str) -> None:
        """Stop exploring, and go on to the finalists."""
        self.state.stage, self.state.stop_reason = "select", reason

    def _trial(self, candidate: Candidate, repeat: int = 0) -> Trial:
        text = f"{self.options.seed} {candidate.hash} {repeat}".encode()
        seed = int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1
        return Trial(candidate=candidate, seed=seed)

    def _baselines(self, deadline: float | None) -> Batch | None:
        """Once, as soon as the search has a result of its own to put beside them."""
        state = self.state
        if state.baselines_sent or not state.findings.leaders:
            return None
        state.baselines_sent = True
        trials = [self._trial(candidate) for candidate in baselines(self.facts)]
        allowance = schedule.share(self.options, schedule.BASELINES)
        batch = Batch(
            stage="baseline", trials=trials, deadline=deadline, allowance=allowance, required=True
        )
        return batch if trials else None

    def _explore(self, elapsed: float) -> Batch | None:
        options, state, exploration = self.options, self.state, self.exploration
        findings, budget = state.findings, options.candidates or 2**62
        end = schedule.exploring_ends(options, findings.leaders)
        progress = max(exploration.suggested / budget, elapsed / end if end else 0)
        first = not exploration.suggested
        if batch := self._baselines(end):
            return batch
        if exploration.suggested == budget:
            self.finish(f"its {budget:,} candidates were trained")
        elif not findings.leaders and findings.error and exploration.learnt >= HOPELESS:
            self.finish("its candidates failed")
        elif progress >= 1 and not first:
            self.finish("its time was used")
        elif candidates := exploration.suggest(budget - exploration.suggested, progress):
            arm = findings.in_flight[-1][0]
            return Batch(
                stage="explore",
                trials=[self._trial(candidate) for candidate in candidates],
                deadline=end,
                allowance=schedule.share(options, schedule.COSTLY_TRIAL) if arm else None,
                bar=findings.arms[arm].bar,
                required=first,
            )
        elif not state.in_flight:
            self.finish(findings.arms[0].memory.stop_reason or "its space has no more candidates")
        return None

    def _select(self, elapsed: float) -> None:
        options, state, leaders = self.options, self.state, self.state.findings.leaders
        state.stage = "finalists"
        end = schedule.finalists_end(options, leaders, elapsed)
        chosen = leaders[: schedule.affordable_finalists(options, leaders, elapsed)]
        # Two seeds of every finalist come first. Seeds that stand together train together.
        rounds = range(1, min(options.seeds, 2) + 1), range(3, options.seeds + 1)
        trials = [
            self._trial(each.candidate, i) for seeds in rounds for each in chosen for i in seeds
        ]
        size = max(2 * options.finalists, self.exploration.spaces[0].batch)
        state.queue = [
            Batch(stage="finalist", trials=trials[i : i + size], deadline=end, required=i == 0)
            for i in range(0, len(trials), size)
        ]
        if batch := self._baselines(end):
            state.queue.insert(1, batch)

    def _conclude(self) -> Batch | None:
        state, options = self.state, self.options
        if state.in_flight:
            return None
        state.stage = "done"
        if not state.finalists:
            cause = state.findings.error or "The search was stopped before it had a reward."
            state.failure = f"No candidate could be trained. {cause}"
            return None
        return Batch(
            stage="conclude",
            trials=state.finalists,
            baselines=state.baselines,
            deadline=schedule.members_end(options, state.findings.leaders),
            refit=schedule.refits(options),
        )
