"""`laddernas worker` with the training left out: a reward is made from the trial's seed."""

from laddernas.cli import main
from laddernas.training.records import Result
from laddernas.training.trainer import Trainer


def pretend(self, batch, *arguments, **options):
    return [Result(trial.seed / 2**63, seconds=1e-3, parameters=1000) for trial in batch.trials]


Trainer.train = pretend  # in the children too, which import this file again

if __name__ == "__main__":
    main()
