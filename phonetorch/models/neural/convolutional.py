"""What a classifier's TDNN and a recogniser's have in common."""

from collections.abc import Callable
from typing import Annotated, Any

from torch import Tensor

from phonetorch.core.settings import Count, NonNegative, Positive, Share, Size, Width, between
from phonetorch.core.tensor_files import State
from phonetorch.models.neural.augmentation import Augmentable
from phonetorch.models.neural.trunk import Trunk
from phonetorch.models.neural.windows import Windowed

SIZES = ("channels", "width", "layers", "blocks", "stride")


class Convolutional(Windowed):
    """A network on a `Trunk`.

    Attributes:
        epochs: None gives a small corpus more than a large one.
        channels: Of the convolutions over time and frequency that come first. 0 skips them.
        blocks: How many residual ones follow the first two of those.
        stride: The later layers take one step for so many frames.
        width: Of the dilated residual convolutions over time, of which there are `layers`.
        warp: Augmentation stretches the frequency axis by up to this share,
        colour: and adds a smooth random curve of this many standard deviations,
        mask: and blanks this share of the frames, and a few bands.
    """

    epochs: Count | None = None  # type: ignore[assignment]
    learning_rate: Positive = 0.003
    weight_decay: NonNegative = 0.2
    patience: Count | None = None
    finetune: Share = 0.3
    narrow_band: Share = 0.15
    channels: Annotated[int, between(0, 512)] = 32
    blocks: Annotated[int, between(0, 64)] = 0
    stride: Annotated[int, between(1, 2)] = 1
    width: Width = 128
    layers: Size = 4
    dropout: Share = 0.2
    warp: Share = 0.1
    colour: NonNegative = 0.1
    mask: Share = 0.1

    @property
    def trunk_sizes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SIZES}

    def build(self) -> None:
        self.trunk = Trunk(self.dims, dropout=self.dropout, **self.trunk_sizes)

    def matrices(self) -> list[Tensor]:
        return self.trunk.matrices()

    def augmented(self, windows: Augmentable, transform: Callable) -> Tensor:
        warp = self.warp if self.trunk.spectral else 0.0
        return windows.disturb(transform(windows.warped(warp)), self.colour, self.mask)

    def lendable(self) -> State:
        return self.trunk.state_dict(prefix="trunk.")
