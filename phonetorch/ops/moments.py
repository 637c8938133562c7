"""Means and covariances in float64, gathered block by block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from phonetorch.ops.device import budget
from phonetorch.ops.products import products

# Directions with less than this share of the largest variance hold only float32 rounding.
RANK_TOLERANCE = 1e-8
LEAST_BLOCK_ROWS = 256
CENTRE_ROWS = 256


@dataclass(frozen=True)
class Moments:
    """Covariances divide by the number of rows.

    Attributes:
        between: Each class's mean less the overall one, times the root of its share of the rows.
    """

    mean: Tensor
    total: Tensor
    between: Tensor

    @property
    def within(self) -> Tensor:
        return self.total - self.between.T @ self.between


def row_blocks(x: Tensor, width: int | None = None) -> Iterator[slice]:
    rows = max(budget(x.device).moment_values // (width or x.shape[1]), LEAST_BLOCK_ROWS)
    return (slice(start, start + rows) for start in range(0, len(x), rows))


def moments(x: Tensor, y: Tensor, expand: Callable[[Tensor], Tensor] | None = None) -> Moments:
    """The moments of x, or of `expand(x)`, which is never held whole.

    An expansion has thousands of columns, so each block's products are taken in float32.
    """
    expand = expand or Tensor.double
    # Summing around a rough centre keeps a large offset from swallowing the variance.
    centre = expand(x[:: max(len(x) // CENTRE_ROWS, 1)]).mean(0)
    counts = torch.bincount(y).double()
    sums, scatter = (counts.new_zeros(rows, len(centre)) for rows in (len(counts), len(centre)))
    for part in row_blocks(x, min(len(centre), 512)):
        block = (expand(x[part]) - centre).T
        members = (y[part] == torch.arange(len(counts), device=y.device)[:, None]).to(block.dtype)
        block = block.contiguous() if block.dtype == torch.float32 else block
        sums += products(members, block)
        scatter += products(block, block)
    shift = sums.sum(0) / len(x)
    between = (sums / counts[:, None] - shift) * (counts[:, None] / len(x)).sqrt()
    return Moments(centre + shift, scatter / len(x) - shift.outer(shift), between[counts > 0])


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
