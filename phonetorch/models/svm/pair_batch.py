"""The state of several class pairs that are solved together."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from phonetorch.models.svm.rows import KernelRows

# Members this close to violating are let in with the violators, which saves them a round.
NEAR = 0.015
# Members this far from violating are set aside until they come near again.
DISTANT = 0.05
# When memory is full, a round brings in this many members of a class.
DRAWN = 256
# Stepping past each line's optimum saves up to a third of the steps. Any factor under 2 converges.
OVERSHOOT = 1.2
# But it can stall a badly conditioned pair, so it ends after this many steps a member.
OVERSHOT_STEPS = 4


@dataclass
class PairBatch:
    """Member arrays have shape (pairs, 2, longest class), and are padded beyond a class's size.

    The dual is written in beta = y * alpha, with y = 1 for a pair's first class. It is optimal
    when no member that can rise has a larger gradient than one that can fall.

    Attributes:
        classes: Shape (pairs, 2).
        gradient: y - K beta, for every member, whether its rows are at hand or not.
        low: The least beta. It equals `high` in the padding.
        ready: Whether a member's kernel rows are at hand. The inner loop moves only these.
        urgency: A running mean of a member's violation. Early solutions swing about, and this
            foretells the support vectors better than the latest does.
        bias: The middle of the ready members' extreme gradients, set by the inner loop.
        iterations: Counted up by the inner loop.
    """

    classes: Tensor
    beta: Tensor
    gradient: Tensor
    low: Tensor
    high: Tensor
    ready: Tensor
    urgency: Tensor
    bias: Tensor
    iterations: Tensor

    @classmethod
    def of(cls, classes: Tensor, rows: KernelRows, bounds: Tensor) -> "PairBatch":
        sizes, width = rows.sizes[classes], int(rows.lengths[classes].max())
        member = torch.arange(width, device=sizes.device)
        present = member < sizes[..., None]
        y = bounds.new_tensor([[1.0], [-1.0]])
        limit = y * bounds[classes][..., None] * present
        return cls(
            classes,
            torch.zeros_like(limit),
            y * present,
            limit.clamp(max=0),
            limit.clamp(min=0),
            torch.zeros_like(present),
            # At first all violate alike. The golden ratio spreads the choice over the speakers.
            (member * 0.618034 % 1 / 1000).expand(present.shape),
            bounds.new_zeros(len(classes)),
            sizes.new_zeros(len(classes)),
        )

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, pairs: Tensor) -> "PairBatch":
        """The batch of these ascending pairs."""
        if len(pairs) == len(self):
            return self
        return PairBatch(*(getattr(self, f.name).index_select(0, pairs) for f in fields(self)))

    def extremes(self) -> tuple[Tensor, Tensor]:
        """The gradient where a member can rise, and its negative where one can fall."""
        rising = self.gradient.where(self.beta < self.high, -torch.inf)
        return rising, self.gradient.where(self.beta > self.low, torch.inf).neg_()

    def admit(self, rows: KernelRows, rising: Tensor, falling: Tensor, quota: int) -> Tensor:
        """Make ready up to `quota` more members of each class: those that violate most.

        Returns:
            Whether each pair took in or left out so many that its solution is still far off.
        """
        bias = self.bias[:, None, None]
        violation = torch.maximum(rising - bias, falling + bias).float()
        self.ready &= violation > -DISTANT
        self.urgency = (self.urgency + violation) / 2
        wanted = (violation > -NEAR) & ~self.ready
        rank = self.urgency.where(wanted, -torch.inf)
        # The worst two always take part, so every round gains.
        worst = torch.stack([side.flatten(1).argmax(1) for side in (rising, falling)], 1)
        rank.flatten(1).scatter_(1, worst, torch.inf)
        before = self.ready.sum((1, 2))
        if self._fetch(rows, rank, quota):
            waiting = (wanted & ~self.ready).any((1, 2))
            return waiting | (self.ready.sum((1, 2)) > 1.25 * before)
        each = 2 * int(rows.lengths[self.classes].sum())
        self._make_room(rows, each * DRAWN)
        # The very worst resemble each other, and among themselves a few steps would settle them
        # all. So they are drawn by lot, and favoured the more, the more others are ready.
        generator = torch.Generator(rank.device).manual_seed(int(self.iterations.sum()))
        luck = torch.empty_like(violation).exponential_(generator=generator)
        power = (1 + self.ready.sum((1, 2), keepdim=True) / 1000).clamp(max=4)
        rank = (violation / luck ** (1 / power)).where((violation > 0) & ~self.ready, -torch.inf)
        rank.flatten(1).scatter_(1, worst, torch.inf)
        self._fetch(rows, rank, max(min(rows.room // each, DRAWN), 2))
        return torch.ones_like(before)

    def _make_room(self, rows: KernelRows, room: int) -> None:
        """Give up the latest rows. The gradient is whole without them."""
        rows.forget(room)
        pair, side, member = self.ready.nonzero().unbind(1)
        row = rows.starts[self.classes[pair, side]] + member
        self.ready[pair, side, member] = (rows.address[self.classes[pair].T, row] >= 0).all(0)

    def _fetch(self, rows: KernelRows, rank: Tensor, quota: int) -> bool:
        highest, member = rank.topk(min(quota, rank.shape[2]), sorted=False)
        pair, side, place = (highest > -torch.inf).nonzero().unbind(1)
        member = member[pair, side, place]
        row = rows.starts[self.classes[pair, side]] + member
        if not rows.fetch(self.classes[pair].T.flatten(), row.repeat(2)):
            return False
        self.ready[pair, side, member] = self.ready.new_ones(())
        return True
