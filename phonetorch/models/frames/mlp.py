"""The multilayer perceptron as a frame model."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor

from phonetorch.core.settings import Count, NonNegative, Positive, Share, between
from phonetorch.models.frames.network import FrameNetwork
from phonetorch.models.neural.mlp import MLP


class FrameMLP(FrameNetwork, MLP):  # type: ignore[misc]
    """Fully connected layers over a few frames.

    Attributes:
        context: It hears each frame beside those that lie so many before and after it.
    """

    learning_rate: Positive = 0.003
    weight_decay: NonNegative = 0.2
    patience: Count | None = 10
    dropout: Share = 0.15
    narrow_band: Share = 0.2
    context: Sequence[Annotated[int, between(1, 100)]] = (2, 4, 7, 11)

    def build(self) -> None:
        inputs = self.dims * (2 * len(self.context) + 1)
        self.layers = self.perceptron(inputs, sum(self.output_sizes))

    def outputs(self, values: Tensor) -> Tensor:
        frames = torch.arange(values.shape[1], device=values.device)
        steps = (0, *self.context, *(-step for step in self.context))
        beside = [values[:, (frames + step).clamp_(0, len(frames) - 1)] for step in steps]
        return self.layers(torch.cat(beside, 2))
