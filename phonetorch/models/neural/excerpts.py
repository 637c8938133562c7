"""The stretches of frames that some segments need, laid end to end."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from phonetorch.models.neural.trunk import LONGEST_DILATION
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import offsets_of, starts_of, unroll

# Segments further apart than this many seconds are no neighbours.
PAUSE = 0.025
STAND_IN_SECONDS = 0.06
# Few distinct lengths let the convolution libraries reuse their plans.
LENGTH_STEP = 128


@dataclass(frozen=True)
class Excerpts:
    """Excerpts around segments, with gaps between them that no convolution reaches across.

    Attributes:
        sources: Each frame's place among all the frames.
        present: 0 in the gaps, shape (frames, 1).
        spans: The segments in the excerpts, with their `durations`.
        linked: Whether each of those segments touches the next, shape (segments - 1, 1).
        wanted: Which of them were asked for. The others are their neighbours.
    """

    sources: Tensor
    present: Tensor
    spans: Tensor
    durations: Tensor
    linked: Tensor
    wanted: Tensor


def cut(x: Frames, neighbours: int, margin: int, stride: int) -> Excerpts:
    """The selected segments with their neighbours, and `margin` frames around them.

    Args:
        stride: Each excerpt starts on a multiple of this, in its recording and in the result.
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

    lead = (first - margin - x.offsets[recording]).clamp_(min=0)
    begin = extreme(x.offsets[recording] + lead - lead % stride, "amin")
    size = extreme(torch.minimum(stop + margin, x.offsets[recording + 1]), "amax") - begin
    room = size + -size % stride + stride * LONGEST_DILATION
    room[-1] += -room.sum() % (stride * LENGTH_STEP)
    owner, time = unroll(room)
    return Excerpts(
        sources=begin[owner] + time.minimum(size[owner] - 1),
        present=(time < size[owner]).float()[:, None],
        spans=x.all_spans[rows] + (starts_of(room) - begin)[excerpt, None],
        durations=x.all_durations[rows],
        linked=links(x, rows)[:, None],
        wanted=torch.searchsorted(rows, x.rows.contiguous()),
    )


def links(x: Frames, rows: Tensor) -> Tensor:
    """Whether each of these rows, which are in order, touches the next of them."""
    first, stop = x.all_spans[rows].unbind(1)
    adjacent = (x.recording_of(first).diff() == 0) & (rows.diff() == 1)
    return adjacent & ((first[1:] - stop[:-1]).abs() <= PAUSE * x.rate)


def whole_runs(x: Frames) -> Tensor:
    """The selected rows, and all that touch them or one that does, in order."""
    runs = offsets_of((~links(x, x.everything().rows)).long())
    return torch.isin(runs, runs[x.rows]).nonzero()[:, 0]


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
