"""What a fit needs to know besides its data."""

import hashlib
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from phonetorch.core.tensor_files import State

# Sets the seeds of a committee's members well apart.
SEED_STRIDE = 7919
LONGEST_FOLDER_NAME = 100


@dataclass(frozen=True, kw_only=True)
class FitContext:
    """A fit's seed, Trainer and folders.

    Attributes:
        devices: How many processes train a network or a likelihood model together.
        trainers: Where each fit's Trainer comes from: see `training.trainers`.
        logs: The folder for curves.
        checkpoints: The folder from which an interrupted run goes on.
        place: Where in the run this fit is, such as ("fold 2", "tune", "root", "vowels").
        refitting: Whether tuning is over, and the validation speakers are being taken in.
        initial: Weights to start from, for each network that they fit.
        refit_initial: Any that have heard the validation speakers too, for a refit.
        self_taught: Whether those come from self-training.
    """

    seed: int = 0
    devices: int = 1
    trainers: Any = None
    logs: Path | None = None
    checkpoints: Path | None = None
    place: tuple[str, ...] = ()
    refitting: bool = False
    initial: State = field(default_factory=dict)
    refit_initial: State = field(default_factory=dict)
    self_taught: bool = False

    def within(self, name: str, reseed: int = 0) -> Self:
        return replace(self, place=(*self.place, name), seed=self.seed + SEED_STRIDE * reseed)

    @property
    def name(self) -> str:
        """The place as a relative path. Nodes and members are named by users."""
        spelt = (re.sub(r"[^\w -]", lambda sign: f"%{ord(sign[0]):02X}", x) for x in self.place)
        return "/".join(part[:LONGEST_FOLDER_NAME] for part in spelt) or "fit"

    def checkpoint(self, suffix: str) -> Path | None:
        stem = hashlib.sha1(repr(self.place).encode()).hexdigest()
        return self.checkpoints / f"{stem}{suffix}" if self.checkpoints else None

    @contextmanager
    def seeded(self, device: torch.device) -> Iterator[None]:
        """Seed torch, NumPy and Python, and afterwards give the caller's random numbers back."""
        python, numpy = random.getstate(), np.random.get_state()
        try:
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                reseed(self.seed, device)
                random.seed(self.seed)
                np.random.seed(self.seed % 2**32)
                yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def reseed(seed: int, device: torch.device) -> None:
    # torch.manual_seed would also queue work for every accelerator that is not in use.
    torch.default_generator.manual_seed(seed % 2**63)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed % 2**63)
