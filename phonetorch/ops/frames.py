"""Frames of whole recordings, packed end to end, and the segments that lie in them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.ops.device import budget
from phonetorch.ops.runs import offsets_of, runs_within, unroll


@dataclass(frozen=True)
class Frames:
    """A selection of segments. It keeps all the frames and all the segments as context.

    Attributes:
        values: Shape (frames, dims).
        offsets: Where each recording begins, and the total, shape (recordings + 1).
        all_spans: Every segment's first frame and the frame past its last, in time order.
        all_durations: Their lengths in seconds.
        rows: Which of those segments are selected.
        rate: Frames a second.
    """

    values: Tensor
    offsets: Tensor
    all_spans: Tensor
    all_durations: Tensor
    rows: Tensor
    rate: float = 100.0

    @classmethod
    def of_sequences(cls, sequences: Sequence[Any], rate: float = 100.0) -> Self:
        """Treat each array (frames, dims) as a recording that is one segment."""
        parts = [torch.as_tensor(sequence).float() for sequence in sequences]
        if len({part.shape[1:] for part in parts}) != 1 or any(
            part.ndim != 2 or not len(part) for part in parts
        ):
            raise InputError("Expected a list of arrays, each of shape (frames, dims).")
        values = torch.cat(parts)
        lengths = torch.tensor([len(part) for part in parts], device=values.device)
        offsets = offsets_of(lengths)
        spans = torch.stack([offsets[:-1], offsets[1:]], 1)
        rows = torch.arange(len(parts), device=values.device)
        return cls(values, offsets, spans, lengths / rate, rows, rate)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def everything(self) -> Self:
        """All the segments, also those that are only context."""
        return replace(self, rows=torch.arange(len(self.all_spans), device=self.rows.device))

    def to(self, device: torch.device) -> Self:
        tensors: dict[str, Any] = {k: v.to(device) for k, v in vars(self).items() if k != "rate"}
        return replace(self, **tensors)

    def with_values(self, values: Tensor) -> Self:
        return replace(self, values=values)

    @property
    def spans(self) -> Tensor:
        return self.all_spans[self.rows]

    @property
    def lengths(self) -> Tensor:
        return self.spans.diff(dim=1)[:, 0]

    def recording_of(self, frames: Tensor) -> Tensor:
        return torch.searchsorted(self.offsets, frames.contiguous(), right=True) - 1

    def inside(self) -> tuple[Tensor, Tensor]:
        """Every frame in a selected segment: its index, and which of the selected it is in."""
        segment, position = unroll(self.lengths)
        return self.spans[:, 0][segment] + position, segment

    def clamp(self, indices: Tensor) -> Tensor:
        """Keep indices (segments, k) within each segment's own recording."""
        recording = self.recording_of(self.spans[:, :1])
        return indices.clamp(self.offsets[recording], self.offsets[recording + 1] - 1)

    def at(self, points: Sequence[float], times: Sequence[Sequence[Any]]) -> Tensor:
        """The values at these shares of each selected segment, shape (segments, points, dims).

        Args:
            times: Each one's start and end, in seconds.
        """
        edges = self.values.new_tensor([own[:2] for own in times], dtype=torch.float64) * self.rate
        places = edges[:, :1] + edges.diff() * edges.new_tensor(points)
        places += self.offsets[self.recording_of(self.spans[:, :1])]
        before, after = (self.values[self.clamp(places.long() + step)] for step in (0, 1))
        return before.lerp(after, places.frac().float()[..., None])

    def mapped(self, function: Callable[[Tensor, Tensor], Tensor]) -> Self:
        """The same selection with new values, less the recordings that it does not touch.

        Args:
            function: From some recordings' values and lengths to their new values. It gets a few
                at a time, so that what it makes on the way is never held for the whole corpus.
        """
        recording = self.recording_of(self.all_spans[:, 0])
        lengths = self.offsets.diff()
        used = torch.zeros_like(lengths, dtype=torch.bool).index_fill_(
            0, recording[self.rows], True
        )
        kept, removed = used[recording], (lengths * ~used).cumsum(0)
        starts, lengths = self.offsets[:-1][used], lengths[used]
        width = function(self.values[:1], lengths.new_ones(1)).shape[1]
        values, done = self.values.new_empty(int(lengths.sum()), width), 0
        frames = budget(values.device).mapped_values // self.values.shape[1] + 1
        for part in runs_within(lengths, frames):
            run, position = unroll(lengths[part])
            block = self.values.index_select(0, starts[part][run] + position)
            values[done : done + len(block)] = function(block, lengths[part])
            done += len(block)
        return type(self)(
            values,
            offsets_of(lengths),
            (self.all_spans - removed[recording, None])[kept],
            self.all_durations[kept],
            (kept.cumsum(0) - 1)[self.rows],
            self.rate,
        )

    def blocks(self, frames: int) -> Iterator[Self]:
        """Consecutive selections that cover about this many frames each."""
        return (self[part] for part in runs_within(self.lengths, frames))


def frames_at(values: Tensor, times: Tensor, sources: Tensor | None = None) -> Tensor:
    """The frames at fractional times, which count among `sources` if there are any."""
    sides = times.long(), times.ceil().long()
    before, after = (values[side if sources is None else sources[side]] for side in sides)
    return before.lerp_(after, times.frac().float()[..., None])
