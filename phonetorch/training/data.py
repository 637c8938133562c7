"""DataModules whose batches are slices of tensors that already lie on the device.

Collating rows in a DataLoader would take longer than the steps themselves.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor

from phonetorch.models.fitting import Examples
from phonetorch.models.neural.network import Network
from phonetorch.training.context import reseed

# Frames change between a recording and its copy in stretches this long.
STRETCH_SECONDS = 4.0


class Batch(NamedTuple):
    """Vectors (segments, dims), `Frames` or a network's own `inputs`, and class numbers."""

    x: Any
    y: Tensor


@dataclass
class Loader:
    length: int
    batches: Callable[[], Iterator[Batch]]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Batch]:
        return self.batches()


class WholeSets(LightningDataModule):
    """Each set is one batch, in every process."""

    def __init__(self, examples: Examples) -> None:
        super().__init__()
        self.examples = examples

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        self.device = self.trainer.strategy.root_device
        x, y, validation = self.examples.x, self.examples.y, self.examples.validation
        self.examples = replace(
            self.examples,
            x=x.to(self.device),
            y=y.to(self.device),
            validation=validation
            and (validation[0].to(self.device), validation[1].to(self.device)),
            copies=[(copy.to(self.device), share) for copy, share in self.examples.copies],
        )

    def train_dataloader(self) -> Loader:
        return Loader(1, lambda: iter([Batch(self.examples.x, self.examples.y)]))

    def val_dataloader(self) -> Loader:
        batches = [Batch(*self.examples.validation)] if self.examples.validation else []
        return Loader(len(batches), lambda: iter(batches))

    def transfer_batch_to_device(self, batch: Batch, device: Any, dataloader_idx: int) -> Batch:
        return batch


class Minibatches(WholeSets):
    """Each epoch shuffles the training rows, and takes some of them from copies.

    Args:
        seeds: With the epoch's number, they decide all its random numbers, dropout's too. So a
            resumed fit is the same as an unbroken one.

    Attributes:
        whole_epochs: Whether Lightning gets one batch an epoch, and the module calls `epoch`.
    """

    def __init__(self, examples: Examples, network: Network, seeds: tuple[int, float]) -> None:
        super().__init__(examples)
        self.network, self.seeds, self.whole_epochs = network, seeds, False

    def setup(self, stage: str) -> None:
        super().setup(stage)
        self.network.prepare(self.examples.x, self.examples.y)

    def train_dataloader(self) -> Loader:
        if self.whole_epochs:
            return super().train_dataloader()
        return Loader(self.network.steps(len(self.examples.y)), self.epoch)

    def epoch(self) -> Iterator[Batch]:
        assert self.trainer is not None
        world, rank = self.trainer.world_size, self.trainer.global_rank
        x, y = self.examples.x, self.examples.y
        seed = hash((self.seeds[0], self.trainer.current_epoch, self.seeds[1]))
        reseed(seed, self.device)
        batches = self.network.shuffled(x).tensor_split(self.network.steps(len(y)))
        left = 1 - sum(share for _, share in self.examples.copies)
        for copy, share in self.examples.copies:
            left += share
            x = _mixture(x, copy, share / left)
        reseed(seed + 1 + rank, self.device)
        for rows in batches:
            if 1 < world <= len(rows):
                rows = rows.tensor_split(world)[rank]
            yield Batch(self.network.inputs(x, rows), y[rows])


def _mixture(x: Any, copy: Any, share: float) -> Any:
    """x, with a random share of its rows, or of its stretches of frames, taken from `copy`."""
    if isinstance(x, Tensor):
        return copy.where(torch.rand(len(x), 1, device=x.device) < share, x)
    length, frames = math.ceil(STRETCH_SECONDS * x.rate), len(x.values)
    chosen = torch.rand(frames // length + 2, 1, device=x.values.device) < share
    first = int(torch.randint(length, (), device="cpu"))
    chosen = chosen.repeat_interleave(length, 0)[first : first + frames]
    return x.with_values(copy.values.where(chosen, x.values))
