"""Means and covariances in float64, gathered block by block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

# Directions with less than this share of the largest variance hold only float32 rounding.
RANK_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Moments:
    """Covariances divide by the number of rows. `between` is that of the class means."""

    mean: Tensor
    total: Tensor
    between: Tensor
    classes: int


def row_blocks(x: Tensor, width: int | None = None) -> Iterator[slice]:
    rows = max((1 << (20 if x.is_cpu else 25)) // (width or x.shape[1]), 256)
    return (slice(start, start + rows) for start in range(0, len(x), rows))


def moments(x: Tensor, y: Tensor, expand: Callable[[Tensor], Tensor] = lambda x: x) -> Moments:
    """The moments of `expand(x)`, which is never held whole."""
    # Summing around a rough centre keeps a large offset from swallowing the variance.
    centre = expand(x[:: max(len(x) // 256, 1)]).double().mean(0)
    counts = torch.bincount(y).double()
    sums = centre.new_zeros(len(counts), len(centre))
    scatter = centre.new_zeros(len(centre), len(centre))
    for part in row_blocks(x, len(centre)):
        block = expand(x[part]).double().sub_(centre)
        sums.index_add_(0, y[part], block)
        scatter.addmm_(block.T, block)
    shift = sums.sum(0) / len(x)
    offsets = sums / counts.clamp(min=1)[:, None] - shift
    between = offsets.T @ (offsets * counts[:, None]) / len(x)
    total = scatter / len(x) - shift.outer(shift)
    return Moments(centre + shift, total, between, int((counts > 0).sum()))


def spread(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and variance."""
    total, squares = (torch.zeros_like(x[0], dtype=torch.float64) for _ in range(2))
    for part in row_blocks(x):
        block = x[part].double() - x[0]
        total += block.sum(0)
        squares += block.square_().sum(0)
    return x[0] + total / len(x), (squares / len(x) - (total / len(x)) ** 2).clamp(min=0)


def unit_scale(mean: Tensor, variance: Tensor) -> Tensor:
    """The factors that give unit variance, and 0 for a column that is constant but for rounding."""
    return torch.where(variance > 1e-13 * mean**2 + 1e-30, variance.rsqrt(), 0.0)


def principal_axes(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Variances, falling, and their axes as columns, less the directions that hold nothing."""
    variances, axes = (part.flip(-1) for part in torch.linalg.eigh(covariance))
    rank = max(int((variances > RANK_TOLERANCE * variances[0]).sum()), 1)
    variances, axes = variances[:rank].clamp(min=1e-30), axes[:, :rank]
    # An eigenvector's sign is arbitrary, and would differ between devices.
    return variances, axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
