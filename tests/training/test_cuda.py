import pytest
import torch

from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.training.trainer import Trainer
from tests.graphs_for_tests import communities

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("space", ["paper", "auto"])
@pytest.mark.parametrize("train", [0.1, 0.6])
def test_cuda_gives_the_rewards_of_the_cpu(space, train):
    graph = communities(nodes=2400, features=300, sparse=True, train=train)
    options = SearchOptions(space=space, strategy="random", candidates=8, finalists=2, seeds=1)
    cpu, cuda = (run(graph, options, Trainer(graph, device)) for device in ("cpu", "cuda"))
    means = [sum(r.reward for r in each.explored.values()) / 8 for each in (cpu, cuda)]
    assert means[1] == pytest.approx(means[0], abs=0.02)
    assert cuda.conclusion.summary.model.test == pytest.approx(
        cpu.conclusion.summary.model.test, abs=0.03
    )
