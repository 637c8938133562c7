"""Linear prediction. Frames lie along the last axis, so each step is a few vector operations."""

import torch
from torch import Tensor


def levinson(autocorrelation: Tensor) -> tuple[Tensor, Tensor]:
    """Solve for the linear predictor of every frame at once.

    Args:
        autocorrelation: Lags 0 to p, shape (p + 1, frames).

    Returns:
        The coefficients (p, frames) of x[t] = sum a[k] x[t - 1 - k], and the residual energy.
    """
    order = len(autocorrelation) - 1
    backwards = autocorrelation.flip(0)
    a = torch.zeros_like(autocorrelation[1:])
    error, least = autocorrelation[0].clone(), 1e-7 * autocorrelation[0]
    for i in range(order):
        explained = (a[:i] * backwards[order - i : order]).sum(0)
        k = (autocorrelation[i + 1] - explained).div_(error)
        # Once a pure tone is fully predicted, what is left is rounding, and k can pass 1.
        k.masked_fill_(k.abs() >= 1, 0)
        a[:i].addcmul_(a[:i].flip(0), k, value=-1)
        a[i] = k
        error.addcmul_(error, k * k, value=-1).clamp_(min=least)
    return a, error


def cepstrum(a: Tensor, error: Tensor, count: int) -> Tensor:
    """The first `count` cepstral coefficients of the all-pole model. c0 is the log residual."""
    a = torch.nn.functional.pad(a, (0, 0, 0, max(count - 1 - len(a), 0)))
    backwards = a.flip(0)
    # The recursion is plainest on n times c[n].
    scaled = a.new_empty(count, a.shape[1])
    scaled[0] = error.log()
    for n in range(1, count):
        earlier = (scaled[1:n] * backwards[len(a) - n + 1 :]).sum(0)
        torch.add(earlier, a[n - 1], alpha=n, out=scaled[n])
    return scaled.div_(torch.arange(count, device=a.device).clamp_(min=1)[:, None])


def lag_weights(points: int, order: int) -> Tensor:
    """The matrix that turns a power spectrum, from 0 to Nyquist, into lags 0 to `order`."""
    angles = torch.linspace(0, torch.pi, points, dtype=torch.float64)
    weights = torch.cos(torch.arange(order + 1)[:, None] * angles) / (points - 1)
    weights[:, [0, -1]] /= 2
    return weights
