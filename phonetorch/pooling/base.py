"""The contract of a pooling, and the weighted sums that all of them are made of."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from phonetorch.core.stage import Stage
from phonetorch.ops.device import budget
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import starts_of, unroll


class Pooling(Stage):
    group: ClassVar[str] = "pooling"

    def pool(self, frames: Frames) -> list[Tensor]:
        """The parts of the selected segments' vectors, each of shape (segments, any)."""
        raise NotImplementedError

    def forward(self, frames: Frames | Tensor | Sequence[Tensor]) -> Tensor:
        """One vector a segment, shape (segments, dims).

        A tensor (batch, frames, dims), or a list of (frames, dims), has a segment in each item.
        """
        if not isinstance(frames, Frames):
            frames = Frames.of_sequences(list(frames))
        size = budget(frames.values.device).pooled_values // frames.values.shape[1]
        return torch.cat([torch.cat(self.pool(block), 1) for block in frames.blocks(size)])


def part_means(values: Tensor, spans: Tensor, parts: int) -> list[Tensor]:
    """Means of equal parts of each span. A frame that straddles two parts is shared by them."""
    lengths = spans[:, 1] - spans[:, 0]
    segment, position = unroll(lengths)
    index, starts = spans[:, 0][segment] + position, starts_of(lengths)
    width = (parts / lengths)[segment]
    begin = position * width
    end = begin + width
    shares = [(end.clamp(i, i + 1) - begin.clamp(i, i + 1)).to(values.dtype) for i in range(parts)]
    return [embedding_bag(index, values, starts, mode="sum", per_sample_weights=s) for s in shares]


def around(frames: Frames, anchors: Tensor, first: int, *filters: Tensor) -> list[Tensor]:
    """For each filter, the weighted sum of the frames from `anchors + first` on.

    The recording's edge frames stand in for frames beyond it.
    """
    steps = torch.arange(first, first + len(filters[0]), device=anchors.device)
    index = frames.clamp(anchors[:, None] + steps)
    weights = [f.to(frames.values.dtype).expand_as(index) for f in filters]
    return [embedding_bag(index, frames.values, mode="sum", per_sample_weights=w) for w in weights]


def log_duration(frames: Frames) -> Tensor:
    return frames.all_durations[frames.rows, None].log()
