"""What a fit needs to know besides its data."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import torch

from phonetorch.core.settings import Whole, between, check_fields


@dataclass(frozen=True)
class Job:
    """A fit's seed, processes and folders.

    Attributes:
        devices: How many processes train a network or a likelihood model together.
        logs: The folder for TensorBoard's events.
        checkpoints: The folder from which an interrupted run goes on.
        name: This fit's place in the run, such as "fold 2/vowels".
    """

    seed: Whole = 0
    devices: Annotated[int, between(1, 64)] = 1
    logs: Path | None = None
    checkpoints: Path | None = None
    name: str = ""

    def __post_init__(self) -> None:
        check_fields(self, "trainer")

    def within(self, name: str, reseed: int = 0) -> "Job":
        return replace(self, name=f"{self.name}/{name}".lstrip("/"), seed=self.seed + 7919 * reseed)

    def checkpoint(self, suffix: str) -> Path | None:
        stem = hashlib.sha1(self.name.encode()).hexdigest()
        return self.checkpoints / f"{stem}{suffix}" if self.checkpoints else None

    @contextmanager
    def seeded(self, device: torch.device) -> Iterator[None]:
        """Seed torch, and afterwards give the caller's random numbers back."""
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            reseed(self.seed, device)
            yield


def reseed(seed: int, device: torch.device) -> None:
    # torch.manual_seed would also queue work for every accelerator that is not in use.
    torch.default_generator.manual_seed(seed % 2**63)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed % 2**63)
