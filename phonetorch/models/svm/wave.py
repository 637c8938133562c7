"""The state of several class pairs that are solved together."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from phonetorch.models.svm.rows import KernelRows


@dataclass
class Wave:
    """Member arrays have shape (pairs, 2, longest class), and are padded beyond a class's size.

    The dual is written in beta = y * alpha, with y = 1 for a pair's first class. It is optimal
    when no member that can rise has a larger gradient than one that can fall.

    Attributes:
        classes: Shape (pairs, 2).
        gradient: y - K beta, for every member, whether its rows are at hand or not.
        low: The least beta. It equals `high` in the padding.
        ready: Whether a member's kernel rows are at hand. The inner loop moves only these.
        bias: The middle of the ready members' extreme gradients, set by the inner loop.
        iterations: Counted up by the inner loop.
    """

    classes: Tensor
    beta: Tensor
    gradient: Tensor
    low: Tensor
    high: Tensor
    ready: Tensor
    bias: Tensor
    iterations: Tensor

    @classmethod
    def of(cls, classes: Tensor, rows: KernelRows, bounds: Tensor) -> "Wave":
        sizes = rows.sizes[classes]
        present = torch.arange(int(sizes.max()), device=sizes.device) < sizes[..., None]
        y = bounds.new_tensor([[1.0], [-1.0]])
        limit = y * bounds[classes][..., None] * present
        return cls(
            classes,
            torch.zeros_like(limit),
            y * present,
            limit.clamp(max=0),
            limit.clamp(min=0),
            torch.zeros_like(present),
            bounds.new_zeros(len(classes)),
            sizes.new_zeros(len(classes)),
        )

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, pairs: Tensor) -> "Wave":
        return Wave(*(getattr(self, f.name).index_select(0, pairs) for f in fields(self)))

    def extremes(self) -> tuple[Tensor, Tensor]:
        """The gradient where a member can rise, and its negative where one can fall."""
        rising = self.gradient.where(self.beta < self.high, -torch.inf)
        return rising, self.gradient.where(self.beta > self.low, torch.inf).neg_()
