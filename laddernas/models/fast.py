"""Two shortcuts that training on a CPU needs."""

from __future__ import annotations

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
