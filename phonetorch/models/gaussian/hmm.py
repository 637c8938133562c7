"""A strictly left-to-right hidden Markov model for each class."""

from typing import Annotated, ClassVar, Literal

import torch
from torch import Tensor

from phonetorch.core.settings import Count, NonNegative, between
from phonetorch.models.gaussian import trellis
from phonetorch.models.gaussian.class_blocks import ClassBlocks
from phonetorch.models.gaussian.likelihood import Chunk, Likelihood
from phonetorch.models.gaussian.mixtures import normalize
from phonetorch.models.gaussian.trellis import Packing
from phonetorch.ops.device import budget
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import runs_within, unroll

# No transition becomes impossible, so a segment of any length has a finite score.
LEAST_TRANSITION = 1e-3
MOST_STARTING_FRAMES = 2**20


class HMM(Likelihood):
    """A segment with fewer frames than states has its frames repeated to fill them.

    Attributes:
        algorithm: Train and score on the best path, or on all paths.
        deltas: The orders of deltas to ask the front end for.

    Example:
        >>> import phonetorch, torch
        >>> segments = [torch.randn(frames, 4) for frames in range(1, 9)]
        >>> phonetorch.fit(HMM(states=2), segments, ["a", "i"] * 4)(segments).shape
        torch.Size([8, 2])
    """

    takes_frames: ClassVar[bool] = True

    states: Annotated[int, between(1, 100)] = 3
    algorithm: Literal["viterbi", "baum_welch"] = "viterbi"
    deltas: Literal[0, 1, 2] = 2
    restarts: Annotated[int, between(1, 1_000)] = 3
    iterations: Count = 20
    tolerance: NonNegative = 0.01

    def setup(self) -> None:
        super().setup()
        # The probability of leaving each state (states, classes), and each class's segments.
        self.leave, self.segments = self.unfitted(), self.unfitted()

    @property
    def default_deltas(self) -> int:
        return self.deltas

    def _sequences(self, frames: Frames) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The frames' indices, segments and relative positions, and the segments' lengths."""
        lengths = frames.lengths.clamp(min=self.states)
        segment, position = unroll(lengths)
        relative = (position + 0.5) / lengths[segment]
        index = frames.spans[:, 0][segment] + (relative * frames.lengths[segment]).long()
        return index, segment, relative, lengths

    def initialize(self, x: Frames, y: Tensor) -> None:
        # Each state starts from an equal part of the segments: of a sample, if they are very many.
        by_class = y.argsort(stable=True)
        rank = unroll(torch.bincount(y))[1]
        sample = by_class[rank % -(-int(x.lengths.sum()) // MOST_STARTING_FRAMES) == 0]
        index, segment, relative, _ = self._sequences(x[sample])
        group = y[sample][segment] * self.states + (relative * self.states).long()
        self.start(x.values[index], group, self.states, y)
        self.segments = torch.bincount(y).double()
        occupancy = torch.bincount(group).view(self.classes, self.states)
        self.leave = self._leave(torch.bincount(y[sample]).double(), occupancy)

    @staticmethod
    def _leave(segments: Tensor, occupancy: Tensor) -> Tensor:
        """Each segment leaves each state exactly once."""
        return (segments / occupancy.T).clamp(LEAST_TRANSITION, 1 - LEAST_TRANSITION)

    def chunks(self, x: Frames, y: Tensor, rows: Tensor, rank: int, world: int) -> list[Chunk]:
        chunks = []
        for run in self.divide(y, rows, x.lengths, rank, world):
            index, segment, _, lengths = self._sequences(x[run])
            packing = Packing.of(lengths)
            chunks.append(
                Chunk(ClassBlocks.of(index, y[run][segment]), packing, y[run][packing.order])
            )
        return chunks

    def posteriors(self, chunk: Chunk, densities: Tensor, likelihood: Tensor) -> Tensor:
        assert chunk.packing is not None and chunk.classes is not None
        totals, shares = normalize(densities)
        slots = chunk.blocks.slots[chunk.packing.frames].expand(self.states, -1)
        blocked = totals.transpose(0, 1).flatten(1)
        moves: list[Tensor] = []
        leave = self.leave[:, chunk.classes]
        scores = self._forward(blocked.gather(1, slots), leave, chunk.packing, moves)
        likelihood.index_add_(0, chunk.classes, scores)
        occupancy = trellis.occupancy(moves, self.states, len(scores), scores)
        blocked.zero_().scatter_(1, slots, occupancy)
        return shares.mul_(blocked.view(self.states, len(shares), 1, -1).transpose(0, 1))

    def _forward(
        self, emissions: Tensor, leave: Tensor, packing: Packing, moves: list[Tensor] | None = None
    ) -> Tensor:
        shape = *leave.shape[:-1], len(packing.order)
        stay, leave = (-leave).log1p().expand(shape), leave.log().expand(shape)
        best_path = self.algorithm == "viterbi"
        return trellis.forward(emissions, stay, leave, packing.running, best_path, moves)

    def update(self, statistics: Tensor, active: Tensor) -> Tensor:
        leave = self._leave(self.segments, self.mixtures.counts(statistics).sum(-1))
        self.leave = leave.where(active, self.leave)
        return super().update(statistics, active)

    def log_likelihood(self, x: Frames) -> Tensor:
        """Each segment's log density under each class, shape (segments, classes)."""
        densities = self.mixtures.densities()
        result = self.leave.new_empty(len(x), self.classes)
        # Segments of like length go together, so that few steps serve only a few of them.
        lengths, order = x.lengths.sort()
        width = max(self.classes * self.states, self.dims)
        for part in runs_within(lengths, budget(order.device).scored_values // width):
            rows = order[part]
            index, _, _, stretched = self._sequences(x[rows])
            packing = Packing.of(stretched)
            emissions = densities.every(self.mixtures.expand(x.values[index[packing.frames]]))
            scores = self._forward(emissions.transpose(0, 1), self.leave[..., None], packing)
            result[rows[packing.order]] = scores.T
        return result

    def scores(self, x: Frames) -> Tensor:
        return self.log_likelihood(x) + self.log_priors
