"""Two shortcuts that training on a CPU needs."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def fast_dtype(device: torch.device | str) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively, four times as fast; else float32."""
    if torch.device(device).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def dropout_mask(
    rng: np.random.Generator,
    shape: Sequence[int],
    p: float,
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Factors that drop an entry with probability p, rounded to 256ths, and keep the mean.

    On a CPU, one random byte an entry is many times as fast as torch's dropout.
    """
    size, cut = math.prod(shape), min(round(256 * p), 255)
    if torch.device(device).type == "cpu":
        noise = rng.bit_generator.random_raw(-(-size // 8)).view(np.uint8)[:size]
        keep = torch.from_numpy((noise >= cut).view(np.uint8))
    else:
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        keep = torch.randint(256, (size,), generator=generator, device=device) >= cut
    return keep.view(*shape).to(dtype).mul_(256 / (256 - cut))


class Masks:
    """Dropout masks for many small steps: stretches of one long mask, which is drawn once."""

    SHIFTS = 1 << 16

    def __init__(self, device: torch.device | str, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self._long: dict[tuple[int, float, bool], Tensor] = {}

    def factors(self, rng: np.random.Generator, shape: Sequence[int], p: float) -> Tensor:
        return self._stretch(rng, shape, p, additive=False)

    def terms(self, rng: np.random.Generator, shape: Sequence[int], p: float) -> Tensor:
        """0 or minus infinity. Added before a ReLU, they drop entries and need no gradient."""
        return self._stretch(rng, shape, p, additive=True)

    def _stretch(
        self, rng: np.random.Generator, shape: Sequence[int], p: float, additive: bool
    ) -> Tensor:
        size = math.prod(shape)
        key = (1 << size.bit_length(), p, additive)
        if key not in self._long:
            drawn = dropout_mask(np.random.default_rng(0), [key[0] + self.SHIFTS], p)
            self._long[key] = (drawn.sign().log() if additive else drawn).to(
                self.device, self.dtype
            )
        start = int(rng.integers(self.SHIFTS))
        return self._long[key][start : start + size].view(*shape)
