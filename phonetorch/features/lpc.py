"""Linear prediction. Frames lie along the last axis, so each step is a few vector operations."""

import torch
from torch import Tensor

# As a share of the frame's energy.
LEAST_RESIDUAL = 1e-7


def levinson(autocorrelation: Tensor) -> tuple[Tensor, Tensor]:
    """Solve for the linear predictor of every frame at once.

    Args:
        autocorrelation: Lags 0 to p, shape (p + 1, frames).

    Returns:
        The coefficients (p, frames) of x[t] = sum a[k] x[t - 1 - k], and the residual energy.
    """
    order = len(autocorrelation) - 1
    backwards = autocorrelation.flip(0)
    a, error = autocorrelation[:0], autocorrelation[0]
    least = LEAST_RESIDUAL * error
    for i in range(order):
        explained = (a * backwards[order - i : order]).sum(0)
        k = (autocorrelation[i + 1] - explained) / error
        # Once a pure tone is fully predicted, what is left is rounding, and k can pass 1.
        k = k.masked_fill(k.abs() >= 1, 0)
        a = torch.cat([torch.addcmul(a, a.flip(0), k, value=-1), k[None]])
        error = torch.addcmul(error, error, k * k, value=-1).maximum(least)
    return a, error


def cepstrum(a: Tensor, error: Tensor, count: int) -> Tensor:
    """The first `count` cepstral coefficients of the all-pole model. c0 is the log residual."""
    a = torch.nn.functional.pad(a, (0, 0, 0, count - 1 - len(a)))
    numbers = torch.arange(count, device=a.device)[:, None]
    # The recursion is plainest on n times c[n]. Each of those adds its part to all later ones.
    pending, scaled = a * numbers[1:], [error.log()]
    while len(pending):
        scaled.append(pending[0])
        pending = torch.addcmul(pending[1:], a[: len(pending) - 1], pending[0])
    return torch.stack(scaled).div_(numbers.clamp(min=1))


def lag_weights(points: int, order: int) -> Tensor:
    """The matrix that turns a power spectrum, from 0 to Nyquist, into lags 0 to `order`."""
    angles = torch.linspace(0, torch.pi, points, dtype=torch.float64)
    weights = torch.cos(torch.arange(order + 1)[:, None] * angles) / (points - 1)
    weights[:, [0, -1]] /= 2
    return weights
