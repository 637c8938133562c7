"""Cutting the stretches of frames that a batch of segments needs, and augmenting them."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import starts_of, unroll

# Blank frames between excerpts: no convolution reaches further in one step.
GAP = 4
# Segments further apart than this many seconds are no neighbours.
PAUSE = 0.025


@dataclass(frozen=True)
class Excerpts:
    """Excerpts end to end.

    Attributes:
        values: Shape (frames, dims).
        present: 0 in the gaps between excerpts, shape (frames, 1).
        owner: Each frame's excerpt, of `count`.
        spans: The segments in the excerpts, with their `durations`.
        linked: Whether each of those segments touches the next, shape (segments - 1, 1).
        wanted: Which of them were asked for. The others are their neighbours.
    """

    values: Tensor
    present: Tensor
    owner: Tensor
    count: int
    spans: Tensor
    durations: Tensor
    linked: Tensor
    wanted: Tensor

    def random(self, columns: int = 1) -> Tensor:
        """Uniform numbers from -1 to 1, a row for each excerpt."""
        return torch.rand(self.count, columns, device=self.values.device) * 2 - 1

    def thinned(self, share: float) -> Self:
        """In this share of the excerpts, cut most links between segments, and often all."""
        if not share:
            return self
        chosen, severity = (self.random(2) / 2 + 0.5).unbind(1)
        chance = (chosen < share) * (0.5 + severity)
        draws = torch.rand(len(self.linked), device=chance.device)
        kept = draws >= chance[self.owner[self.spans[:-1, 0]]]
        return replace(self, linked=self.linked & kept[:, None])

    def disturb(self, standardized: Tensor, colour: float, mask: float) -> Tensor:
        """Add a random channel, and blank two runs of bands and some runs of four frames."""
        frames, dims = standardized.shape
        band = torch.arange(dims, device=standardized.device) / dims
        cosines = torch.cos(torch.arange(5, device=band.device)[:, None] * band * torch.pi)
        centres, widths = (self.random(2)[..., None] / 2 + 0.5 for _ in range(2))
        kept = ((band - centres).abs() >= 0.25 * mask * widths).all(1)
        gain, offset = (1 + colour * self.random()) * kept, colour * self.random(5) @ cosines * kept
        heard = torch.rand(frames // 4, device=band.device) >= mask
        coloured = torch.addcmul(offset[self.owner], standardized, gain[self.owner])
        return coloured * heard.repeat_interleave(4)[:, None]


def cut(x: Frames, neighbours: int, margin: int, stretch: float = 0.0) -> Excerpts:
    """The selected segments with their neighbours, and `margin` frames around them.

    Args:
        stretch: Each excerpt's speed changes at random by up to this share.
    """
    device = x.rows.device
    near = x.rows[:, None] + torch.arange(-neighbours, neighbours + 1, device=device)
    near = near.clamp_(0, len(x.all_spans) - 1)
    own = x.recording_of(x.spans[:, :1]) == x.recording_of(x.all_spans[near, 0])
    rows = near.where(own, x.rows[:, None]).unique()
    first, stop = x.all_spans[rows].unbind(1)
    recording, pause = x.recording_of(first), first[1:] - stop[:-1]
    together = recording.diff() == 0
    linked = together & (rows.diff() == 1) & (pause.abs() <= PAUSE * x.rate)
    excerpt = torch.cat([rows.new_zeros(1), (~together | (pause > 2 * margin)).cumsum(0)])
    count = int(excerpt[-1]) + 1

    def extreme(values: Tensor, kind: str) -> Tensor:
        return values.new_zeros(count).scatter_reduce_(0, excerpt, values, kind, include_self=False)

    begin = extreme(torch.maximum(first - margin, x.offsets[recording]), "amin")
    size = extreme(torch.minimum(stop + margin, x.offsets[recording + 1]), "amax") - begin
    factor = torch.ones(count, device=device, dtype=torch.float64)
    if stretch:
        factor = ((torch.rand_like(factor) * 2 - 1) * stretch).exp()
    lengths = (size * factor).round().long().clamp_(min=1)
    room = lengths + GAP
    # Few distinct shapes let the convolution libraries reuse their plans.
    room[-1] += -room.sum() % 128
    owner, time = unroll(room)
    source = ((time + 0.5) / factor[owner] - 0.5).clamp_(min=0).minimum(size[owner] - 1)
    values = x.values.index_select(0, begin[owner] + source.long())
    if stretch:
        later = x.values.index_select(0, begin[owner] + source.ceil().long())
        values.lerp_(later, source.frac().float()[:, None])
    spans = ((x.all_spans[rows] - begin[excerpt, None]) * factor[excerpt, None]).round().long()
    spans[:, 1].clamp_(min=spans[:, 0] + 1)
    return Excerpts(
        values,
        (time < lengths[owner]).float()[:, None],
        owner,
        count,
        spans + starts_of(room)[excerpt, None],
        x.all_durations[rows] * factor[excerpt].float(),
        linked[:, None],
        torch.searchsorted(rows, x.rows.contiguous()),
    )


def augment(excerpts: Excerpts, warp: float) -> Tensor:
    """The frames with their bands moved, as by a vocal tract of another length."""
    values = excerpts.values
    dims = values.shape[1]
    if not warp or dims < 2:
        return values
    band = torch.arange(dims, device=values.device) / dims
    # On an auditory scale, scaling the frequencies shifts all but the lowest bands alike.
    shift = excerpts.random() * (2 * band).clamp(max=0.5)
    ripple = excerpts.random() * 0.1 * torch.sin(2 * torch.pi * band)
    position = ((band + warp * (shift + ripple)) * dims).clamp_(0, dims - 1.001)[excerpts.owner]
    below = position.long()
    return values.gather(1, below).lerp_(values.gather(1, below + 1), position.frac())
