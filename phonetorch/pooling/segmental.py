"""The segmental features of Kocsor, Tóth and Felföldi."""

from typing import Annotated

import torch
from torch import Tensor

from phonetorch.core.settings import between
from phonetorch.ops.frames import Frames
from phonetorch.pooling.base import Pooling, around, log_duration, part_means


class Segmental(Pooling):
    """Nine numbers for each coefficient, and the log duration.

    They are the means of three thirds, their two differences, the slope across each boundary,
    the strength of the modulation around the centre, and the variance.

    Attributes:
        modulation: The modulation's frequency in Hz. It is measured over one period.

    Example:
        >>> import torch
        >>> Segmental()(torch.randn(2, 12, 17)).shape
        torch.Size([2, 154])
    """

    modulation: Annotated[float, between(0.1, 1_000)] = 4.0

    def pool(self, frames: Frames) -> list[Tensor]:
        spans = frames.spans
        first, middle, last = part_means(frames.values, spans, 3)
        slope = first.new_tensor([-0.5, -0.5, 0.5, 0.5])
        edges = [around(frames, boundary, -2, slope)[0] for boundary in spans.unbind(1)]

        period = max(round(frames.rate / self.modulation), 2)
        phase = torch.arange(period, device=spans.device) * (2 * torch.pi / period)
        waves = phase.cos() / period, phase.sin() / period
        real, imaginary = around(frames, spans.sum(1) // 2, -(period // 2), *waves)
        # Unlike hypot, this has a gradient at 0.
        modulation = torch.complex(real, imaginary).abs()

        index, segment = frames.inside()
        mean = (first + middle + last) / 3
        squares = frames.values.index_select(0, index).sub_(mean.index_select(0, segment)).square_()
        variance = torch.segment_reduce(squares, "mean", lengths=frames.lengths, unsafe=True)

        thirds = [first, middle, last, middle - first, last - middle]
        return [*thirds, *edges, modulation, variance, log_duration(frames)]
