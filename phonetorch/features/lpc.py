"""Linear prediction. Frames lie along the last axis, so each step is a few vector operations."""

import torch
from torch import Tensor

# As a share of the frame's energy.
LEAST_RESIDUAL = 1e-7
ROOT_STEPS, LONGEST_STEP = 15, 0.6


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


def resonances(a: Tensor) -> tuple[Tensor, Tensor]:
    """The angles and radii of the poles of predictors (p, frames), each shape (p / 2, frames).

    Each polynomial is split into real quadratics by Weierstrass's iteration, all at once. An
    eigenvalue solver would take frames one by one. A pair of real poles gets the radius 0.
    """
    pairs = len(a) // 2
    angles = (torch.arange(pairs, device=a.device)[:, None] + 0.5) * (torch.pi / pairs)
    # A factor is z^2 + u z + v, and a remainder of division by it is r z + s.
    u, v = (x.expand(pairs, a.shape[1]) for x in (-1.8 * angles.cos(), 0.81 + 0 * angles))
    for _ in range(ROOT_STEPS):
        r, s = -a[0] - u, -a[1] - v
        for coefficient in a[2:]:
            r, s = torch.addcmul(s, r, u, value=-1), torch.addcmul(-coefficient, r, v, value=-1)
        m, n = u.roll(1, 0) - u, v.roll(1, 0) - v
        for shift in range(2, pairs):
            p, q = u.roll(shift, 0).sub_(u), v.roll(shift, 0).sub_(v)
            top = m * p
            m, n = (
                (m * q).addcmul_(n, p).addcmul_(top, u, value=-1),
                (n * q).addcmul_(top, v, value=-1),
            )
        # The step is that remainder, divided by the remainder m z + n of the other factors.
        cross = torch.addcmul(n, m, u, value=-1)
        du, dv = (r * n).addcmul_(s, m, value=-1), (s * cross).addcmul_(r * m, v)
        size = (n * cross).addcmul_(m * m, v)
        size = (
            torch.maximum(size.abs(), (du.abs() + dv.abs()) / LONGEST_STEP)
            .add_(1e-20)
            .copysign_(size)
        )
        u, v = torch.addcdiv(u, du, size), torch.addcdiv(v, dv, size)
    radii = v.clamp(min=1e-6).sqrt()
    cosines = -u / (2 * radii)
    return cosines.clamp(-1 + 1e-6, 1 - 1e-6).acos(), radii * (cosines.abs() < 1)
