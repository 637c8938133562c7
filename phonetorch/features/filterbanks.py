"""Auditory frequency scales and their filters."""

import torch
from torch import Tensor

from phonetorch.core.errors import InputError


def bark(hertz: Tensor) -> Tensor:
    """Schroeder's Bark scale, as Hermansky uses it."""
    return 6 * torch.asinh(hertz / 600)


def from_bark(barks: Tensor) -> Tensor:
    return 600 * torch.sinh(barks / 6)


def triangles(hertz: Tensor, corners: Tensor) -> Tensor:
    """Filters (corners - 2, bins) that rise from one corner to the next and fall to the third."""
    low, peak, high = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    return torch.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clamp(min=0)


def require_filled(filters: Tensor) -> Tensor:
    if not bool((filters.sum(1) > 0).all()):
        raise InputError("Some filters fall between FFT bins. Use fewer bands or a longer window.")
    return filters
