"""A strictly left-to-right hidden Markov model for each class."""

from typing import Annotated, ClassVar, Literal

import torch
from torch import Tensor

from phonetorch.core.settings import Count, NonNegative, between
from phonetorch.models.gaussian import trellis
from phonetorch.models.gaussian.class_blocks import ClassBlocks
from phonetorch.models.gaussian.likelihood import Chunk, Likelihood
from phonetorch.models.gaussian.mixtures import normalize
from phonetorch.models.gaussian.trellis import Chains
from phonetorch.ops.device import budget, exact_float32
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import starts_of, unroll
from phonetorch.ops.threads import spread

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

    @property
    def viterbi(self) -> bool:
        return self.algorithm == "viterbi"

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
        self.leave = self._leave(torch.bincount(y[sample]).double(), occupancy).contiguous()

    @staticmethod
    def _leave(segments: Tensor, occupancy: Tensor) -> Tensor:
        """Each segment leaves each state exactly once."""
        return (segments / occupancy.T).clamp(LEAST_TRANSITION, 1 - LEAST_TRANSITION)

    def chunks(self, x: Frames, y: Tensor, rows: Tensor, rank: int, world: int) -> list[Chunk]:
        chunks = []
        for run in self.divide(y, rows, x.lengths, rank, world):
            index, segment, _, lengths = self._sequences(x[run])
            blocks = ClassBlocks.of(index, y[run][segment])
            chunks.append(Chunk(blocks, Chains(blocks.slots[starts_of(lengths)], lengths, y[run])))
        return chunks

    def posteriors(self, chunk: Chunk, densities: Tensor, likelihood: Tensor) -> Tensor:
        assert chunk.chains is not None
        totals, shares = normalize(densities)
        emissions = totals.transpose(0, 1).contiguous().flatten(1)
        occupancy = torch.zeros_like(emissions)
        scores = trellis.likelihoods(emissions, chunk.chains, self.leave, self.viterbi, occupancy)
        likelihood.index_add_(0, chunk.chains.classes, scores)
        return shares.mul_(occupancy.view(self.states, len(shares), 1, -1).transpose(0, 1))

    def add_statistics(self, total: Tensor, terms: Tensor, owner: Tensor, shares: Tensor) -> None:
        if self.viterbi and self.mixtures.full and not budget(terms.device).runs_ahead:
            # A frame lies in one state. Blocked by state, it spares the others its outer product.
            block, state, row = shares.sum(2).nonzero().unbind(1)
            group, order = (owner[block] * self.states + state).sort(stable=True)
            blocks = ClassBlocks.of(order, group)
            block, state, row = (index[blocks.rows] for index in (block, state, row))
            shares = shares[block, state, :, row].mT.contiguous().mul_(blocks.present)[:, None]
            places = (block * terms.shape[1] + row).flatten()
            terms = terms.flatten(0, 1).index_select(0, places).unflatten(0, row.shape)
            total, owner = total.flatten(0, 1)[:, None], blocks.owner
        super().add_statistics(total, terms, owner, shares)

    def update(self, statistics: Tensor, active: Tensor) -> Tensor:
        leave = self._leave(self.segments, self.mixtures.counts(statistics).sum(-1))
        torch.where(active.to(leave.device), leave, self.leave, out=self.leave)
        return super().update(statistics, active)

    def log_likelihood(self, x: Frames) -> Tensor:
        """Each segment's log density under each class, shape (segments, classes)."""
        densities = self.mixtures.densities()
        classes = torch.arange(self.classes, device=self.device)[:, None]
        width = max(self.classes * self.states, self.dims)

        def scored(block: Frames) -> Tensor:
            index, _, _, lengths = self._sequences(block)
            emissions = densities.every(self.mixtures.expand(x.values[index]))
            every = torch.broadcast_tensors(
                classes * len(index) + starts_of(lengths), lengths, classes
            )
            chains = Chains(*(part.contiguous().flatten() for part in every))
            emissions = emissions.transpose(0, 1).contiguous().flatten(1)
            scores = trellis.likelihoods(emissions, chains, self.leave, self.viterbi)
            return scores.view(self.classes, -1).T

        blocks = list(x.blocks(budget(self.device).scored_values // width))
        with exact_float32():
            parts = list(spread(scored, blocks, self.device))
        return torch.cat([self.leave.new_empty(0, self.classes), *parts])

    def scores(self, x: Frames) -> Tensor:
        return self.log_likelihood(x) + self.log_priors
