"""The LSTM controller (LadderGNN, section 3.3), which learns by policy gradient."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from laddernas.search.space import Picks
from laddernas.training.adam import Adam
from laddernas.training.threads import torch_threads

UNITS = 100
EMBEDDING = 32
ENTROPY = 0.01  # weight of the bonus for staying undecided


class Controller(nn.Module):
    """One LSTM layer. Each step reads the pick before it, and has an output layer of its own."""

    def __init__(self, sizes: Sequence[int], rate: float, seed: int) -> None:
        super().__init__()
        self.rate, self.widest = rate, max(sizes)
        self.embedding = nn.Parameter(torch.empty(len(sizes), self.widest, EMBEDDING))
        self.lstm = nn.LSTM(EMBEDDING, UNITS, device="meta").to_empty(device="cpu")
        self.heads = nn.Parameter(torch.empty(len(sizes), UNITS, self.widest))
        self.biases = nn.Parameter(torch.empty(len(sizes), 1, self.widest))
        self.absent = -1e9 * (torch.arange(self.widest) >= torch.tensor(sizes)[:, None, None])
        generator = torch.Generator().manual_seed(seed)
        for parameter in self.parameters():
            reach = 1.0 if parameter is self.embedding else 0.1
            nn.init.uniform_(parameter, -reach, reach, generator)
        self.optimiser = Adam(self.parameters())

    def forward(
        self, before: Tensor, start: int, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Picks (steps, batch) that precede steps `start` on -> those steps' log-probabilities."""
        steps = slice(start, start + len(before))
        rows = torch.arange(steps.start, steps.stop)[:, None]
        hidden, after = self.lstm(self.embedding[rows, before], state)
        logits = torch.baddbmm(self.biases[steps] + self.absent[steps], hidden, self.heads[steps])
        return logits.log_softmax(2), after

    @torch.no_grad()
    def sample(
        self, prefixes: np.ndarray, length: int, wander: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Continue prefixes (batch, given) to `length` picks, each uniform at odds `wander`."""
        count, given = prefixes.shape
        picks = torch.zeros(length + 1, count, dtype=torch.int64)
        picks[1 : given + 1] = torch.from_numpy(prefixes.T)
        with torch_threads(1):
            logs, state = self(picks[: given + 1], 0)
            for step in range(given, length):
                odds = (1 - wander) * logs[-1].exp() + wander * self.absent[step].softmax(1)
                noise = torch.from_numpy(rng.exponential(size=(count, self.widest)))
                picks[step + 1] = (odds / noise).argmax(1)
                if step + 1 < length:
                    logs, state = self(picks[step + 1 : step + 2], step + 1, state)
        return picks[1:].T.numpy()

    def update(self, picks: Sequence[Picks], rewards: Sequence[float], given: int = 0) -> None:
        """One step on standardised rewards. The first `given` picks were not its own."""
        chosen, reward = torch.tensor(picks).T, torch.tensor(rewards)
        advantage = (reward - reward.mean()) / (reward.std(correction=0) + 1e-6)
        with torch_threads(1):
            logs = self(torch.cat([torch.zeros_like(chosen[:1]), chosen[:-1]]), 0)[0][given:]
            likelihood = logs.gather(2, chosen[given:, :, None]).sum((0, 2))
            entropy = -(logs.exp() * logs).sum((0, 2))
            self.optimiser.step(-(advantage * likelihood + ENTROPY * entropy).mean(), self.rate)

    def tensors(self) -> list[Tensor]:
        """All that changes as it learns."""
        adam = self.optimiser
        return [t.detach() for t in (*adam.parameters, *adam.means, *adam.squares, adam.steps)]
