"""A worker's device, and the trainers that it keeps there. Each holds a data set's hop features."""

import gc

import torch

from laddernas.store import datasets, outages
from laddernas.store.store import Store
from laddernas.training.trainer import Trainer

KEPT = 3


def devices() -> list[str]:
    """Each visible GPU, else the CPU."""
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())] or ["cpu"]


class Trainers:
    def __init__(self, store: Store, device: str) -> None:
        self._store, self._device = store, device
        self.kept: dict[str, Trainer] = {}  # by data set, the least recently used first

    def __getitem__(self, dataset_id: str) -> Trainer:
        trainer = self.kept.pop(dataset_id, None)
        if trainer is None:
            if len(self.kept) == KEPT:
                del self.kept[next(iter(self.kept))]
                gc.collect()
            with outages.of_files():
                graph = datasets.graph(self._store, dataset_id, test_labels=False)
            trainer = Trainer(graph, self._device)
        self.kept[dataset_id] = trainer
        return trainer

    def describe_device(self) -> str:
        if self._device == "cpu":
            return "cpu"
        return f"{self._device} ({torch.cuda.get_device_name(self._device)})"

    def check_device(self) -> None:
        """Raises after the kind of CUDA error that spoils all further work in this process."""
        if self._device != "cpu":
            torch.cuda.synchronize(self._device)

    def release(self) -> None:
        """Give the memory back."""
        self.kept.clear()
        gc.collect()
        self.check_device()
        torch.cuda.empty_cache()
