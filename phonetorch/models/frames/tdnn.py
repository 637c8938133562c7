"""The TDNN as a frame model."""

from collections.abc import Callable
from typing import Annotated

from torch import Tensor, nn

from phonetorch.core.settings import Count, NonNegative, Positive, Share, Size, Width, between
from phonetorch.models.frames.network import FrameNetwork
from phonetorch.models.neural.augmentation import Augmentable
from phonetorch.models.neural.network import Dropout
from phonetorch.models.neural.trunk import Trunk

# The trunk takes a step for so many frames, which halves its work.
STRIDE = 2
# A corpus of this many frames gets this many epochs, and one four times as large gets half.
USUAL_FRAMES, USUAL_EPOCHS = 160_000, 70
LEAST_EPOCHS, MOST_EPOCHS = 15, 100


class FrameTDNN(FrameNetwork):
    """Its settings mean what the classifier's `TDNN`'s do."""

    epochs: Count | None = None  # type: ignore[assignment]
    learning_rate: Positive = 0.004
    weight_decay: NonNegative = 0.2
    patience: Count | None = None
    finetune: Share = 0.3
    narrow_band: Share = 0.15
    channels: Annotated[int, between(0, 512)] = 32
    blocks: Annotated[int, between(0, 64)] = 2
    width: Width = 160
    layers: Size = 6
    dropout: Share = 0.1
    warp: Share = 0.15
    colour: NonNegative = 0.2
    mask: Share = 0.1

    def build(self) -> None:
        sizes = self.channels, self.width, self.layers, self.blocks
        self.trunk = Trunk(self.dims, *sizes, STRIDE, self.dropout)
        head = nn.Linear(self.width, STRIDE * sum(self.output_sizes))
        self.head = nn.Sequential(Dropout(self.dropout), head)

    def planned_epochs(self, rows: int) -> int:
        scaled = round(USUAL_EPOCHS * (USUAL_FRAMES / self.frames) ** 0.5)
        return self.epochs or min(max(scaled, LEAST_EPOCHS), MOST_EPOCHS)

    def matrices(self) -> list[Tensor]:
        return self.trunk.matrices()

    def augmented(self, excerpts: Augmentable, transform: Callable) -> Tensor:
        warp = self.warp if self.trunk.spectral else 0.0
        return excerpts.disturb(transform(excerpts.warped(warp)), self.colour, self.mask)

    def outputs(self, values: Tensor) -> Tensor:
        return self.head(self.trunk(values)).view(*values.shape[:2], -1)
