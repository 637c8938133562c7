"""Training a network to name each frame's state, its neighbours, and the boundaries."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, pad

from phonetorch.core.settings import Count, NonNegative
from phonetorch.models.fitting import Examples, Loops
from phonetorch.models.frames.base import STATES, FrameModel, FrameScores
from phonetorch.models.neural.network import LEAST_STEPS
from phonetorch.models.neural.windows import UNKNOWN, WINDOW_FRAMES, Windowed
from phonetorch.ops.device import budget
from phonetorch.ops.frames import Frames, frames_at

# A recording's edge frames are repeated this often, and up to one of few lengths, for which the
# convolution libraries can reuse their plans.
MARGIN, LENGTH_STEP = 16, 64
# Dividing by the states' priors gives likelihoods. Doing so only in part recognises better.
PRIOR_POWER = 0.5


class FrameNetwork(FrameModel, Windowed):
    """A subclass gives `build` and `outputs`.

    Attributes:
        batch_size: In windows of 192 frames.
        neighbour_loss: The weight of naming the phones before and after a frame's own.
    """

    batch_size: Count = 16
    neighbour_loss: NonNegative = 0.3

    def setup(self) -> None:
        super().setup()
        self.log_priors = self.unfitted()

    def consistent(self) -> bool:
        return self.log_priors.shape == ((STATES + 1) * self.classes,)

    @property
    def output_sizes(self) -> list[int]:
        """Of the parts of `FrameScores`."""
        return [STATES * self.classes, self.classes, self.classes, 1]

    def outputs(self, values: Tensor) -> Tensor:
        """(excerpts, frames, dims) to logits, shape (excerpts, frames, sum(output_sizes))."""
        raise NotImplementedError

    def learn(self, examples: Examples, loops: Loops) -> None:
        targets, classes = _targets(examples.x, examples.y), examples.sizes[1]
        states = targets[targets[:, 0] != UNKNOWN, 0]
        self.frames = len(states)
        counts = states.bincount(minlength=STATES * classes) + 1, examples.y.bincount()
        self.log_priors = torch.cat([(own / own.sum()).log() for own in counts])
        super().learn(examples, loops)

    def prepare(self, x: Frames, y: Tensor) -> None:
        self.course = _targets(x, y)

    def steps(self, rows: int) -> int:
        return max(math.ceil(self.frames / (self.batch_size * WINDOW_FRAMES)), LEAST_STEPS // 4)

    def shuffled(self, x: Frames) -> Tensor:
        """The segments on which an epoch's windows are centred."""
        return torch.randint(len(x), (self.steps(len(x)) * self.batch_size,), device=self.device)

    def inputs(self, x: Frames, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The windows' frames, and their targets."""
        times = self.times(x[rows].spans, len(x.values))
        return frames_at(x.values, times), self.course[times.round().long().flatten()]

    def loss(
        self, x: tuple[Tensor, Tensor], y: Tensor, *, weights: Tensor | None, transform: Callable
    ) -> tuple[Tensor, Tensor]:
        count, values, targets = len(y), self.heard(x[0], transform), x[1]
        with self.mixed_precision():
            outputs = self.outputs(values)
        *named, boundary = outputs.flatten(0, 1).float().split(self.output_sizes, 1)

        own, previous, following = (
            cross_entropy(logits, target, label_smoothing=self.label_smoothing, reduction="sum")
            for logits, target in zip(named, targets.T, strict=False)
        )
        segments = targets[:, -1].view(count, -1)
        known = (segments[:, 1:] != UNKNOWN) & (segments[:, :-1] != UNKNOWN)
        boundaries = binary_cross_entropy_with_logits(
            boundary.view(count, -1)[:, 1:],
            (segments.diff() != 0).float(),
            known.float(),
            reduction="sum",
        )
        loss = (own + self.neighbour_loss * (previous + following) + boundaries) / len(targets)
        return loss, _by_class(named[0][WINDOW_FRAMES // 2 :: WINDOW_FRAMES])

    def _logits(self, values: Tensor) -> list[Tensor]:
        extra = MARGIN + -(len(values) + 2 * MARGIN) % LENGTH_STEP
        padded = pad(values.T, (MARGIN, extra), "replicate").T.contiguous()
        return list(self.outputs(padded[None])[0, MARGIN:-extra].split(self.output_sizes, 1))

    def hear(self, values: Tensor) -> FrameScores:
        states, previous, following, boundary = self._logits(values)
        of_states, of_classes = self.log_priors.split(self.output_sizes[:2])
        return FrameScores(
            states.log_softmax(1) - PRIOR_POWER * of_states,
            previous.log_softmax(1) - of_classes,
            following.log_softmax(1) - of_classes,
            boundary[:, 0],
        )

    def scores(self, x: Frames) -> Tensor:
        """Each segment's mean over its frames. Validation watches these."""
        blocks = x.values.split(budget(self.device).network_frames)
        frames = torch.cat([_by_class(self._logits(block)[0].float()) for block in blocks])
        index, segment = x.inside()
        sums = frames.new_zeros(len(x), self.classes).index_add_(0, segment, frames[index])
        return sums / x.lengths[:, None]


def _by_class(logits: Tensor) -> Tensor:
    return logits.detach().log_softmax(1).unflatten(1, (-1, STATES)).logsumexp(2)


def _targets(x: Frames, y: Tensor) -> Tensor:
    """Each frame's state, previous and following class, and segment, shape (frames, 4).

    Each segment is divided evenly among its states.
    """
    (index, segment), (first, stop) = x.inside(), x.spans.unbind(1)
    state = (STATES * (index - first[segment] + 0.5) / (stop - first)[segment]).long()
    apart = (first[1:] > stop[:-1]) | (x.recording_of(first).diff() != 0)
    previous = pad(y[:-1].masked_fill(apart, UNKNOWN), (1, 0), value=UNKNOWN)
    following = pad(y[1:].masked_fill(apart, UNKNOWN), (0, 1), value=UNKNOWN)
    own = [STATES * y[segment] + state, previous[segment], following[segment], segment]
    # A segment shorter than a frame borrows a neighbour's, and the later of the two keeps it.
    last = pad(index.diff() != 0, (0, 1), value=True)
    targets = y.new_full((len(x.values), len(own)), UNKNOWN)
    return targets.index_copy_(0, index[last], torch.stack(own, 1)[last])
