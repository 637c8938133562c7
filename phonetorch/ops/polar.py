"""The nearest orthogonal matrix, by Newton and Schulz's iteration: products alone."""

import torch
from torch import Tensor

# Of a quintic that raises small singular values fast, and leaves all within a third of 1.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315


def polar_factor(x: Tensor, growing: int, converging: int = 0) -> Tensor:
    """Bring the singular values of matrices (batch, rows, columns) to 1.

    Args:
        growing: Steps that more than triple the small ones.
        converging: Steps that then square each one's error.
    """
    if x.shape[1] > x.shape[2]:
        return polar_factor(x.mT, growing, converging).mT
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(growing):
        gram = x @ x.mT
        powers = torch.baddbmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        x = torch.baddbmm(x, powers, x, beta=LINEAR)
    for _ in range(converging):
        x = torch.baddbmm(x, x @ x.mT, x, beta=1.5, alpha=-0.5)
    return x
