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

    def times(self, spans: Tensor, frames: int) -> Tensor:
        """Where the frames of a window around each span lie among so many frames, shape
        (windows, WINDOW_FRAMES)."""
        first, stop = spans.double().unbind(1)
        centres = first.lerp(stop, torch.rand_like(first)) - 0.5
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
