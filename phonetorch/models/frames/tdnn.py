"""The TDNN as a frame model."""

from typing import Annotated

from torch import Tensor, nn

from phonetorch.core.settings import Count, NonNegative, Positive, Share, Size, Width, between
from phonetorch.models.frames.network import FrameNetwork
from phonetorch.models.neural.convolutional import Convolutional
from phonetorch.models.neural.network import Dropout

# A corpus of this many frames gets this many epochs, and one four times as large gets half.
USUAL_FRAMES, USUAL_EPOCHS = 160_000, 70
LEAST_EPOCHS, MOST_EPOCHS = 15, 100


class FrameTDNN(Convolutional, FrameNetwork):  # type: ignore[misc]
    """`Convolutional` and `FrameNetwork` explain its settings."""

    batch_size: Count = 16
    learning_rate: Positive = 0.004
    blocks: Annotated[int, between(0, 64)] = 2
    stride: Annotated[int, between(1, 2)] = 2
    width: Width = 160
    layers: Size = 6
    dropout: Share = 0.1
    warp: Share = 0.15
    colour: NonNegative = 0.2

    def build(self) -> None:
        super().build()
        head = nn.Linear(self.width, self.stride * sum(self.output_sizes))
        self.head = nn.Sequential(Dropout(self.dropout), head)

    def planned_epochs(self, rows: int) -> int:
        scaled = round(USUAL_EPOCHS * (USUAL_FRAMES / self.frames) ** 0.5)
        return self.epochs or self.shortened(min(max(scaled, LEAST_EPOCHS), MOST_EPOCHS))

    def outputs(self, values: Tensor) -> Tensor:
        return self.head(self.trunk(values)).view(*values.shape[:2], -1)
