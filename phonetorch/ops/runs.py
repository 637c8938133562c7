"""Runs of unequal length, laid end to end without padding."""

import torch
from torch import Tensor


def starts_of(lengths: Tensor) -> Tensor:
    """Where each run begins when runs of these lengths are laid end to end."""
    return lengths.cumsum(0) - lengths


def unroll(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For runs laid end to end: each element's run, and its position in that run.

    Example:
        >>> unroll(torch.tensor([2, 3]))
        (tensor([0, 0, 1, 1, 1]), tensor([0, 1, 0, 1, 2]))
    """
    run = torch.repeat_interleave(lengths)
    return run, torch.arange(len(run), device=lengths.device) - starts_of(lengths)[run]


def runs_within(lengths: Tensor, budget: int) -> list[slice]:
    """Group consecutive runs so that each group holds about `budget` elements."""
    counts = (starts_of(lengths) // budget).unique_consecutive(return_counts=True)[1]
    stops = counts.cumsum(0).tolist()
    return [slice(a, b) for a, b in zip([0, *stops], stops, strict=False)]


def offsets_of(lengths: Tensor) -> Tensor:
    """Where each run begins, followed by the total, shape (runs + 1)."""
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
