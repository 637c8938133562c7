"""A convolutional network over frames, which pools each segment and then hears its neighbours."""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from phonetorch.core.settings import Count, NonNegative, Share, between
from phonetorch.models.fitting import Examples, Loops
from phonetorch.models.neural.augmentation import moved, scaling
from phonetorch.models.neural.convolutional import Convolutional
from phonetorch.models.neural.course import Course
from phonetorch.models.neural.excerpts import cut, links, whole_runs, with_stand_ins
from phonetorch.models.neural.network import Dropout
from phonetorch.models.neural.phonotactics import Phonotactics
from phonetorch.models.neural.trunk import Convolution
from phonetorch.models.neural.windows import WINDOW_FRAMES
from phonetorch.ops.device import budget
from phonetorch.ops.frames import Frames, frames_at
from phonetorch.transforms import Standardize

# Frames on each side of a training excerpt.
MARGIN = 12
# A corpus of this many segments gets this many epochs, and one eight times as large gets half.
USUAL_ROWS, USUAL_EPOCHS = 16_000, 36
LEAST_EPOCHS, MOST_EPOCHS = 10, 60
# As shares of the largest warp in training.
TEST_WARPS = -0.8, 0.8


class TDNN(Convolutional):
    """It sees audio and boundaries, never a neighbour's label. `Convolutional` has more settings.

    Attributes:
        neighbours: How many residual convolutions over adjacent segments follow the pooling.
        frame_loss: The weight of a second loss, which has each frame name its phone.
        sparse: In this share of the windows, most boundaries around a segment are hidden, as
            where only the studied segments are marked.
        phonotactics: The weight of an n-gram over the network's guesses at adjacent segments.

    Example:
        >>> import phonetorch, torch
        >>> segments = [torch.randn(frames, 4) for frames in range(1, 9)]
        >>> phonetorch.fit(TDNN(width=8, epochs=1), segments, ["a", "i"] * 4)(segments).shape
        torch.Size([8, 2])
    """

    takes_frames: ClassVar[bool] = True

    batch_size: Count = 256
    neighbours: Annotated[int, between(0, 512)] = 2
    frame_loss: NonNegative = 0.5
    sparse: Share = 0.4
    phonotactics: NonNegative = 0.5

    def setup(self) -> None:
        super().setup()
        self.sequences = Phonotactics()
        # Scores are averaged over the frames as they are, and under each of these warps.
        self.test_warps = self.unfitted()

    def build(self) -> None:
        super().build()
        width, wide = self.width, 2 * self.width
        self.frame_head = nn.Linear(width, self.classes)
        self.pooled, self.duration = nn.Linear(3 * width, wide), nn.Linear(1, wide)
        self.adjacent: Any = nn.ModuleList(
            Convolution(wide, 1).deaf() for _ in range(self.neighbours)
        )
        self.drop = Dropout(self.dropout)
        self.head = nn.Sequential(nn.LayerNorm(wide), nn.GELU(), nn.Linear(wide, self.classes))

    def learn(self, examples: Examples, loops: Loops) -> None:
        if self.phonotactics:
            self.sequences.estimate(examples.x, examples.y, int(examples.y.max()) + 1)
        super().learn(examples, loops)
        # After any other transform, a frame's values are no longer bands.
        warps = self.trunk.spectral and self.dims > 1 and type(examples.transform) is Standardize
        shares = TEST_WARPS if warps and self.warp else ()
        self.test_warps = self.warp * torch.tensor(shares, device=self.device)

    @property
    def relabels(self) -> bool:
        """It fits its rows so well as to absorb much of the priors that `balance` adds."""
        return self.balance or super().relabels

    def planned_epochs(self, rows: int) -> int:
        scaled = round(USUAL_EPOCHS * (USUAL_ROWS / rows) ** (1 / 3))
        return self.epochs or self.shortened(min(max(scaled, LEAST_EPOCHS), MOST_EPOCHS))

    def matrices(self) -> list[Tensor]:
        own = [self.pooled, *(convolution.linear for convolution in self.adjacent)]
        return super().matrices() + [layer.weight for layer in own]

    def prepare(self, x: Frames, y: Tensor) -> None:
        self.course = Course(cut(x, self.neighbours, MARGIN, self.stride), y, self.longest_window)

    def shuffled(self, x: Frames) -> Tensor:
        """The segments on which an epoch's windows are centred: about one for each window's
        length, with a long segment as often as it needs."""
        course, steps = self.course, self.steps(len(x))
        count = steps * math.ceil(len(course.excerpts.sources) / WINDOW_FRAMES / steps)
        places = torch.randperm(count, device=self.device) + torch.rand(count, device=self.device)
        return course.row_near(places.double() / count)

    def inputs(self, x: Frames, rows: Tensor) -> tuple[Tensor, Tensor]:
        excerpts = self.course.excerpts
        times = self.times(excerpts.spans[excerpts.wanted[rows]], len(excerpts.sources))
        return frames_at(x.values, times, excerpts.sources), times

    def loss(
        self, x: tuple[Tensor, Tensor], y: Tensor, *, weights: Tensor | None, transform: Callable
    ) -> tuple[Tensor, Tensor]:
        course, (values, times), frames = self.course, x, x[1].round().long()
        spans, durations, linked, y = course.segments_in(times)
        chosen, severity = torch.rand(2, len(y), 1, 1, device=y.device)
        chance = (chosen < self.sparse) * (0.5 + severity)
        linked = linked & (torch.rand(linked.shape, device=y.device) >= chance)
        values = self.heard(values, transform)
        with self.mixed_precision():
            hidden = self.trunk(values, course.excerpts.present[frames])
            scores = self._segments(hidden, spans, durations, linked)
            frame_scores = self.frame_head(hidden)
        frame_labels = course.frame_labels[frames[:, :: self.stride]].flatten()
        loss = self.cross_entropy(scores.float().flatten(0, 1), y.flatten(), weights)
        frame_loss = self.cross_entropy(frame_scores.float().flatten(0, 1), frame_labels, weights)
        centred = (spans[..., 0] <= WINDOW_FRAMES // 2).sum(1).sub_(1).clamp_(min=0)
        windows = torch.arange(len(y), device=y.device)
        return loss + self.frame_loss * frame_loss, scores[windows, centred]

    def scores(self, x: Frames) -> Tensor:
        # In connected speech, a lone segment has neighbours that nobody marked.
        x = with_stand_ins(x) if self.sequences.connected else x
        rows = whole_runs(x) if self.sequences.priors.numel() else x.rows
        blocks = x.everything()[rows].blocks(budget(self.device).network_frames)
        scores = torch.cat([self._acoustic_scores(block) for block in blocks])
        if not self.sequences.priors.numel():
            return scores
        scores = scores + self.sequences(scores.float(), links(x, rows), self.phonotactics)
        return scores[torch.searchsorted(rows, x.rows.contiguous())]

    def _acoustic_scores(self, x: Frames) -> Tensor:
        own = cut(x, self.neighbours, self.trunk.reach, self.stride)
        values, segments = x.values[own.sources], (own.spans, own.durations, own.linked)
        band = scaling(torch.arange(self.dims, device=self.device) / self.dims)
        # One view is enough to choose the epoch by.
        others = self.test_warps[: 0 if self.course else None]
        scores = [
            self._segments(self.trunk(view[None], own.present[None]), *(s[None] for s in segments))
            for view in (values, *(moved(values, warp * band) for warp in others))
        ]
        return torch.cat(scores)[:, own.wanted].mean(0)

    def _segments(self, hidden: Tensor, spans: Tensor, durations: Tensor, linked: Tensor) -> Tensor:
        """From the trunk's output to scores, shape (windows, segments, classes)."""

        def at(values: Tensor, steps: Tensor) -> Tensor:
            starts = torch.arange(len(values), device=steps.device)[:, None] * values.shape[1]
            return (
                values.flatten(0, 1)
                .index_select(0, (starts + steps).flatten())
                .view(*steps.shape, -1)
            )

        first, last = spans[..., 0] // self.stride, (spans[..., 1] - 1) // self.stride
        # Over more than a window, single precision would lose the difference of two sums.
        sums = hidden.cumsum(1, dtype=torch.float32 if self.training else torch.float64)
        ends = at(hidden, first), at(hidden, last)
        mean = (at(sums, last) - at(sums, first) + ends[0]) / (last + 1 - first)[..., None]
        z = self.pooled(self.drop(torch.cat([mean.float(), *ends], 2)))
        z = z + self.duration((10 * durations[..., None]).log())
        for layer in self.adjacent:
            z = z + self.drop(gelu(layer(layer.norm(z), linked.to(z.dtype))))
        return self.head(z)
