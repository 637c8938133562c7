"""Kernel matrices, for the SVM and the kernel transforms."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from phonetorch.ops.device import budget
from phonetorch.ops.moments import row_blocks
from phonetorch.ops.products import products

# Powers of two are faster than those of e. The floor keeps out denormal numbers, which are slow.
LEAST_EXPONENT = -80
# A direction holds only rounding if all rows together have less there than this share of a typical
# row's energy. An eigenvalue may be off by this share of the largest.
LEAST_ENERGY, EIGENVALUE_ERROR = 1e-8, 1e-15
# Finding the span pays with so many rows a dimension, and using it if it is this much narrower.
ROWS_A_DIMENSION, WIDEST_SPAN = 100, 0.9


def in_own_span(x: Tensor) -> Tensor:
    """Rows with the same products among each other, in fewer dimensions if they do not fill theirs.

    A fifth of a segmental vector's values are differences of others.
    """
    rows, dims = x.shape
    if rows < ROWS_A_DIMENSION * dims or budget(x.device).runs_ahead:
        return x
    blocks = [x[part] for part in row_blocks(x)]
    energies, axes = torch.linalg.eigh(sum(b.T @ b for b in map(Tensor.double, blocks)))
    least = LEAST_ENERGY * _squared_norms(x).median()
    span = axes[:, energies + EIGENVALUE_ERROR * energies[-1] > least]
    if not 0 < span.shape[1] <= WIDEST_SPAN * dims:
        return x
    return torch.cat([(block.double() @ span).to(x.dtype) for block in blocks])


def _squared_norms(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=1, keepdim=True).square()


@dataclass(frozen=True)
class Kernel:
    """A kernel as one matrix product of prepared rows, and one elementwise function."""

    kind: str
    gamma: float
    degree: int = 3
    coef0: float = 0.0

    def left(self, x: Tensor) -> Tensor:
        if self.kind == "linear":
            return x
        one = x.new_ones(len(x), 1)
        if self.kind == "poly":
            return torch.cat([self.gamma * x, self.coef0 * one], 1)
        halves = torch.cat([-_squared_norms(x), one], 1) / 2
        return torch.cat([x, halves], 1).mul_(2 * self.gamma / math.log(2))

    def right(self, x: Tensor) -> Tensor:
        if self.kind == "linear":
            return x
        one = x.new_ones(len(x), 1)
        if self.kind == "poly":
            return torch.cat([x, one], 1)
        return torch.cat([x, one, -_squared_norms(x)], 1)

    def diagonal(self, x: Tensor) -> Tensor:
        """Each row's value against itself."""
        if self.kind == "rbf":
            return x.new_ones(len(x))
        squares = _squared_norms(x)[:, 0]
        return (
            (self.gamma * squares + self.coef0) ** self.degree if self.kind == "poly" else squares
        )

    def finish(self, product: Tensor, out: Tensor | None = None) -> Tensor:
        """Turn products of left and right rows into kernel values: in `out`, or else in place."""
        if self.kind == "rbf":
            exponent = product.clamp_(LEAST_EXPONENT, 0)
            return exponent.exp2_() if out is None else torch.exp2(exponent, out=out)
        if self.kind == "poly":
            return torch.pow(product, self.degree, out=product if out is None else out)
        return product if out is None else out.copy_(product)

    def block(self, left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
        return self.finish(products(left, right), out)
