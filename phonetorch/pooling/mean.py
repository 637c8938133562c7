"""Mean pooling."""

from torch import Tensor

from phonetorch.core.settings import Size
from phonetorch.ops.frames import Frames
from phonetorch.pooling.base import Pooling, log_duration, part_means


class Mean(Pooling):
    """The mean frame of the segment, or of each of its equal `parts`.

    Attributes:
        duration: Whether to append the log duration.

    Example:
        >>> import torch
        >>> Mean(parts=3)(torch.randn(2, 12, 17)).shape
        torch.Size([2, 51])
    """

    parts: Size = 1
    duration: bool = False

    def pool(self, frames: Frames) -> list[Tensor]:
        means = part_means(frames.values, frames.spans, self.parts)
        return [*means, log_duration(frames)] if self.duration else means
