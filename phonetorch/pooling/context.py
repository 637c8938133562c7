"""Segmental features with what is heard before and after the segment."""

from collections.abc import Sequence

from torch import Tensor

from phonetorch.core.settings import Seconds
from phonetorch.ops.frames import Frames
from phonetorch.pooling.base import around
from phonetorch.pooling.segmental import Segmental


class Context(Segmental):
    """Adds the mean frame of each of `widths` seconds on either side.

    Example:
        >>> import torch
        >>> Context()(torch.randn(2, 12, 17)).shape
        torch.Size([2, 222])
    """

    widths: Sequence[Seconds] = (0.03, 0.08)

    def pool(self, frames: Frames) -> list[Tensor]:
        parts = super().pool(frames)
        start, stop = frames.spans.unbind(1)
        for width in self.widths:
            count = max(round(width * frames.rate), 1)
            box = frames.values.new_full((count,), 1 / count)
            parts += around(frames, start, -count, box) + around(frames, stop, 0, box)
        return parts
