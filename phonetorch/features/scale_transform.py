"""The fast Mellin transform (De Sena and Rocchesso, 2007)."""

import torch
from torch import Tensor


def mellin_matrix(length: int, points: Tensor, weights: Tensor, size: int | None = None) -> Tensor:
    """Resample at geometrically spaced points, weight, and take the Fourier transform.

    Stretching a signal shifts its resampled copy, which leaves the magnitudes unchanged. All
    three steps are linear, so they are done once, to the identity, and are then one product.

    Args:
        length: The number of evenly spaced samples in a signal.
        points: Where to resample, in samples. Interpolation is linear.
        weights: One for each point: the points' square roots give the scale transform.
        size: The length to which the FFT is padded.

    Returns:
        A complex matrix, shape (size // 2 + 1, length).
    """
    distance = points[:, None] - torch.arange(length, device=points.device)
    return torch.fft.rfft((1 - distance.abs()).clamp(min=0) * weights[:, None], n=size, dim=0)
