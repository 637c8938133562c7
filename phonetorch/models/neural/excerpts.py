"""Cutting the stretches of frames that a batch of segments needs."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from phonetorch.models.neural.augmentation import Augmentable
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import offsets_of, starts_of, unroll

# Blank frames between excerpts: no convolution reaches further in one step.
GAP = 4
# Segments further apart than this many seconds are no neighbours.
PAUSE = 0.025
STAND_IN_SECONDS = 0.06
# Few distinct lengths let the convolution libraries reuse their plans.
LENGTH_STEP = 128


@dataclass(frozen=True)
class Excerpts(Augmentable):
    """Excerpts around segments.

    Attributes:
        present: 0 in the gaps between excerpts, shape (frames, 1).
        spans: The segments in the excerpts, with their `durations`.
        linked: Whether each of those segments touches the next, shape (segments - 1, 1).
        wanted: Which of them were asked for. The others are their neighbours.
    """

    present: Tensor
    spans: Tensor
    durations: Tensor
    linked: Tensor
    wanted: Tensor

    def thinned(self, share: float) -> Self:
        """In this share of the excerpts, cut most links between segments, and often all."""
        if not share:
            return self
        chosen, severity = self.uniform(2).unbind(1)
        chance = (chosen < share) * (0.5 + severity)
        excerpt = self.owner[self.spans[:-1, 0]]
        kept = torch.rand(len(self.linked), device=chance.device) >= chance[excerpt]
        return replace(self, linked=self.linked & kept[:, None])


def cut(x: Frames, neighbours: int, margin: int, stretch: float = 0.0) -> Excerpts:
    """The selected segments with their neighbours, and `margin` frames around them.

    Args:
        stretch: Each excerpt's speed changes at random by up to this share.
    """
    rows = with_neighbours(x, neighbours)
    first, stop = x.all_spans[rows].unbind(1)
    recording = x.recording_of(first)

    # Segments whose margins overlap share an excerpt.
    breaks = (recording.diff() != 0) | (first[1:] - stop[:-1] > 2 * margin)
    excerpt = offsets_of(breaks.long())
    count = int(excerpt[-1]) + 1

    def extreme(values: Tensor, kind: str) -> Tensor:
        return values.new_zeros(count).scatter_reduce_(0, excerpt, values, kind, include_self=False)

    begin = extreme(torch.maximum(first - margin, x.offsets[recording]), "amin")
    end = extreme(torch.minimum(stop + margin, x.offsets[recording + 1]), "amax")
    size = end - begin

    factor = torch.ones(count, device=rows.device, dtype=torch.float64)
    if stretch:
        factor = ((torch.rand_like(factor) * 2 - 1) * stretch).exp()
    lengths = (size * factor).round().long().clamp_(min=1)
    room = lengths + GAP
    room[-1] += -room.sum() % LENGTH_STEP

    # Each new frame is read from a time between two old ones.
    owner, time = unroll(room)
    source = (time + 0.5) / factor[owner] - 0.5
    source = source.clamp_(min=0).minimum(size[owner] - 1)
    values = x.values.index_select(0, begin[owner] + source.long())
    if stretch:
        later = x.values.index_select(0, begin[owner] + source.ceil().long())
        values.lerp_(later, source.frac().float()[:, None])

    spans = x.all_spans[rows] - begin[excerpt, None]
    spans = (spans * factor[excerpt, None]).round().long()
    spans[:, 1].clamp_(min=spans[:, 0] + 1)
    return Excerpts(
        values=values,
        present=(time < lengths[owner]).float()[:, None],
        owner=owner,
        count=count,
        spans=spans + starts_of(room)[excerpt, None],
        durations=x.all_durations[rows] * factor[excerpt].float(),
        linked=links(x, rows)[:, None],
        wanted=torch.searchsorted(rows, x.rows.contiguous()),
    )


def links(x: Frames, rows: Tensor) -> Tensor:
    """Whether each of these rows, which are in order, touches the next of them."""
    first, stop = x.all_spans[rows].unbind(1)
    adjacent = (x.recording_of(first).diff() == 0) & (rows.diff() == 1)
    return adjacent & ((first[1:] - stop[:-1]).abs() <= PAUSE * x.rate)


def with_stand_ins(x: Frames) -> Frames:
    """The same selection, with a neighbour of usual length on each side of every lone segment."""
    linked = pad(links(x, x.everything().rows), (1, 1))
    lone, (first, stop) = ~(linked[:-1] | linked[1:]), x.all_spans.unbind(1)
    recording, length = x.recording_of(first), round(STAND_IN_SECONDS * x.rate)
    earliest = torch.maximum(x.offsets[recording], pad(stop[:-1], (1, 0)))
    latest = torch.minimum(x.offsets[recording + 1], pad(first[1:], (0, 1), value=len(x.values)))
    edges = [earliest.maximum(first - length), first, stop, latest.minimum(stop + length)]
    spans = torch.stack(edges, 1).unfold(1, 2, 1)
    kept = lone[:, None] & (spans[..., 1] > spans[..., 0])
    kept[:, 1] = True
    durations = spans.diff()[..., 0] / x.rate
    durations[:, 1] = x.all_durations
    rows = kept.flatten().cumsum(0).view(-1, 3)[x.rows, 1] - 1
    return replace(x, all_spans=spans[kept], all_durations=durations[kept], rows=rows)


def with_neighbours(x: Frames, neighbours: int) -> Tensor:
    """The selected rows and so many on each side in their recordings, in order."""
    near = x.rows[:, None] + torch.arange(-neighbours, neighbours + 1, device=x.rows.device)
    near = near.clamp_(0, len(x.all_spans) - 1)
    same_recording = x.recording_of(x.spans[:, :1]) == x.recording_of(x.all_spans[near, 0])
    return near.where(same_recording, x.rows[:, None]).unique()
