"""`laddernas worker`, whose training process is killed by one candidate, as if out of memory."""

import os
import signal
import sys

from laddernas.cli import main
from laddernas.training.trainer import Trainer

train = Trainer.train


def train_or_die(self, batch, *arguments, **options):
    if any(trial.candidate.hash == os.environ["DEADLY_HASH"] for trial in batch.trials):
        os.kill(os.getpid(), signal.SIGKILL)
    return train(self, batch, *arguments, **options)


Trainer.train = train_or_die  # in the children too, which import this file again

if __name__ == "__main__":
    os.environ["DEADLY_HASH"] = sys.argv.pop()
    main()
