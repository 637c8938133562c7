"""Training on windows of frames. Every step has the same shapes and reads nothing back, so a GPU
never waits in it."""

import math
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor

from phonetorch.core.settings import Share
from phonetorch.models.neural.augmentation import Augmentable
from phonetorch.models.neural.network import Network

WINDOW_FRAMES = 192
# A target that no loss counts.
UNKNOWN = -100


class Windowed(Network):
    """A network that learns from windows of `WINDOW_FRAMES`.

    Attributes:
        stretch: Training changes each window's speed by up to this share.
    """

    replays: ClassVar[bool] = True

    stretch: Share = 0.15

    @property
    def augments(self) -> bool:
        return True

    def times(self, centres: Tensor, frames: int) -> Tensor:
        """Where each window's frames lie among so many, shape (windows, WINDOW_FRAMES)."""
        steps = torch.arange(WINDOW_FRAMES, device=centres.device) - WINDOW_FRAMES // 2
        speeds = ((2 * torch.rand_like(centres) - 1) * self.stretch).exp()
        return (centres[:, None] + speeds[:, None] * steps).clamp_(0, frames - 1)

    @property
    def longest_window(self) -> int:
        return math.ceil(WINDOW_FRAMES * math.exp(self.stretch))

    def augmented(self, windows: Augmentable, transform: Callable) -> Tensor:
        return transform(windows.values)

    def heard(self, values: Tensor, transform: Callable) -> Tensor:
        """Windows of frames (windows, WINDOW_FRAMES, dims), changed at random and transformed."""
        owner = torch.arange(len(values), device=values.device).repeat_interleave(WINDOW_FRAMES)
        windows = Augmentable(values.flatten(0, 1), owner, len(values))
        return self.augmented(windows, transform).unflatten(0, values.shape[:2])


def read(values: Tensor, times: Tensor, sources: Tensor | None = None) -> Tensor:
    """The frames at fractional times, which count among `sources` if there are any."""
    sides = times.long(), times.ceil().long()
    before, after = (values[side if sources is None else sources[side]] for side in sides)
    return before.lerp_(after, times.frac().float()[..., None])
