"""A TDNN's training segments, laid out so that any window of them has the same shapes."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from phonetorch.models.neural.excerpts import Excerpts
from phonetorch.models.neural.windows import UNKNOWN, WINDOW_FRAMES
from phonetorch.ops.runs import unroll

# A window has room for as many segments as this share of the windows hold.
USUALLY = 0.95
# A segment counts if this share of it lies in the window, or it fills this share of the window.
LEAST_SEEN, LEAST_FILLED = 0.8, 0.4


class Course:
    """Excerpts with their labels. Those of mere neighbours are `UNKNOWN`."""

    def __init__(self, excerpts: Excerpts, y: Tensor, longest_window: int) -> None:
        self.excerpts, (first, stop) = excerpts, excerpts.spans.T.contiguous()
        self.labels = y.new_full((len(first),), UNKNOWN).index_copy_(0, excerpts.wanted, y)
        segment, position = unroll(stop - first)
        self.frame_labels = torch.full_like(excerpts.sources, UNKNOWN).scatter_reduce_(
            0, first[segment] + position, self.labels[segment], "amax"
        )
        self.ends = stop.cummax(0).values
        held = torch.searchsorted(first, first + longest_window) - torch.arange(
            len(first), device=y.device
        )
        self.room = int(held.sort().values[int(USUALLY * len(held))]) + 1
        self.middles, self.order = (first + stop)[excerpts.wanted].double().div_(2).sort()

    def row_near(self, places: Tensor) -> Tensor:
        """The training row that is nearest to each of these shares of the whole length."""
        borders = (self.middles[1:] + self.middles[:-1]) / 2
        return self.order[torch.searchsorted(borders, places * len(self.excerpts.sources))]

    def segments_in(self, times: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The spans, durations, links and labels of so many segments in each window as there is
        `room` for. `times` has the shape (windows, WINDOW_FRAMES)."""
        excerpts, count = self.excerpts, len(self.labels)
        rows = torch.searchsorted(self.ends, times[:, :1].round().long(), right=True)
        rows = rows + torch.arange(self.room, device=times.device)
        real, rows = rows < count, rows.clamp(max=count - 1)
        whole = excerpts.spans[rows]
        spans = torch.searchsorted(times, whole.flatten(1) - 0.5).view_as(whole)
        inside = (whole - 0.5).clamp(times[:, :1, None] - 0.5, times[:, -1:, None] + 0.5)
        seen = inside.diff()[..., 0]
        enough = seen >= (LEAST_SEEN * whole.diff()[..., 0]).clamp(max=LEAST_FILLED * WINDOW_FRAMES)
        present = real & (seen > 0)
        linked = pad(excerpts.linked, (0, 0, 0, 1))[rows[:, :-1]] & present[:, 1:, None]
        first = spans[..., 0].clamp(max=WINDOW_FRAMES - 1)
        speeds = times.diff().amax(1, keepdim=True).float()
        return (
            torch.stack([first, spans[..., 1].maximum(first + 1)], 2),
            excerpts.durations[rows] / speeds,
            linked,
            self.labels[rows].where(real & enough, UNKNOWN),
        )
