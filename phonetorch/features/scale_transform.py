"""The fast Mellin transform (De Sena and Rocchesso, 2007)."""

import torch
from torch import Tensor


def fast_mellin(x: Tensor, points: Tensor, weights: Tensor, size: int | None = None) -> Tensor:
    """Resample at geometrically spaced points, weight, and take the Fourier transform.

    Stretching x along its axis shifts the resampled copy, which leaves the magnitudes unchanged.

    Args:
        x: Evenly spaced samples, shape (..., n).
        points: Where to resample, in samples from 0 to n - 1. Interpolation is linear.
        weights: One for each point: the points' square roots give the scale transform.
        size: The length to which the FFT is padded.

    Returns:
        Complex coefficients, shape (..., size // 2 + 1).
    """
    below = points.long().clamp(0, x.shape[-1] - 2)
    share = (points - below).to(x.dtype)
    shape = (*x.shape[:-1], len(points))
    low, high = (x.gather(-1, index.expand(shape)) for index in (below, below + 1))
    return torch.fft.rfft(low.lerp_(high, share).mul_(weights.to(x.dtype)), n=size)
