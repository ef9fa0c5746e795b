"""Two uses of nodes without labels: smoothing predictions, and guessing targets to train on."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from laddernas.models.candidate import Candidate
from laddernas.training.costs import SMOOTHING_STEPS
from laddernas.training.rungs import Rungs

SHARPNESS = 8.0  # the power that a guess's probabilities are raised to
DOUBTFUL = 0.3  # share of the least sure guesses, which are left out


def smoothed(rungs: Rungs, candidates: Sequence[Candidate], probabilities: Tensor) -> Tensor:
    """Personalised PageRank of predictions (ladders, nodes, classes), with the known labels.

    A node whose label is known keeps its prediction: that label would come back to it.
    """
    known, adjacency = rungs.known, rungs.inputs.adjacency(candidates[0].relations)
    labels, out = F.one_hot(rungs.known_y, rungs.classes).float(), []
    for candidate, own in zip(candidates, probabilities, strict=True):
        smooth = start = own.index_copy(0, known, labels).contiguous()
        for _ in range(SMOOTHING_STEPS):
            smooth = (adjacency @ smooth).lerp_(start, 1 - candidate.smoothing)
        out.append(F.normalize(smooth, p=1).index_copy_(0, known, own[known]))
    return torch.stack(out)


def guesses(
    rungs: Rungs, candidates: Sequence[Candidate], nodes: Tensor, predicted: Tensor, prior: Tensor
) -> Tensor:
    """Targets from predictions for `nodes`: smoothed, sharpened, and drawn towards the prior."""
    if candidates[0].smoothing:
        spread = predicted.new_zeros(len(candidates), rungs.inputs.graph.nodes, rungs.classes)
        predicted = smoothed(rungs, candidates, spread.index_copy_(1, nodes, predicted))[:, nodes]
    out = []
    for candidate, guess in zip(candidates, predicted, strict=True):
        guess = (guess / guess.amax(1, keepdim=True).clamp(min=1e-30)).pow_(SHARPNESS)
        guess = F.normalize(guess, p=1)
        guess = F.normalize(guess * (prior / guess.mean(0).clamp(min=1e-9)).sqrt(), p=1)
        sure = guess.amax(1, keepdim=True)
        out.append(guess * (candidate.self_training * (sure >= sure.quantile(DOUBTFUL))))
    return torch.stack(out)
