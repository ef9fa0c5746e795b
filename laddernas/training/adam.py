"""Adam on torch's fused kernel. `torch.optim` imports the compiler, which takes a second."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Adam:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        self.parameters, self.weight_decay = list(parameters), weight_decay
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.steps = torch.zeros((), device=self.parameters[0].device)

    def step(self, loss: Tensor, rate: float) -> None:
        self.follow(torch.autograd.grad(loss, self.parameters, materialize_grads=True), rate)

    @torch.no_grad()
    def follow(self, gradients: Iterable[Tensor], rate: float) -> None:
        self.steps += 1
        torch._fused_adam_(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],
            self.means,
            self.squares,
            [],
            [self.steps] * len(self.parameters),
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
