"""An encoder's convolutions over the waveform, a block of frames at a time.

Run whole, they hold a hundred megabytes for one sentence, and a CPU spends a third of its time
on getting that memory.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from phonetorch.ops.products import products

FRAMES_A_BLOCK = 100


def receptive_field(kernels: Sequence[int], strides: Sequence[int]) -> int:
    """How many samples a frame hears."""
    return 1 + sum((size - 1) * math.prod(strides[:i]) for i, size in enumerate(kernels))


class Convolutions(nn.Module):
    """Stands in for a transformers model's `feature_extractor`, given its `conv_layers`."""

    def __init__(self, layers: Any) -> None:
        super().__init__()
        self.layers = layers
        self.shapes = [(layer.conv.kernel_size[0], layer.conv.stride[0]) for layer in layers]
        self.matrices = [layer.conv.weight.detach().mT.flatten(1) for layer in layers]

    def forward(self, signals: Tensor) -> Tensor:
        """(1, samples) to (1, channels, frames)."""
        signal, (kernels, strides) = signals[0], zip(*self.shapes, strict=True)
        step, field = math.prod(strides), receptive_field(kernels, strides)
        weights = [
            (m, layer.conv.bias) for m, layer in zip(self.matrices, self.layers, strict=True)
        ]
        norms = [getattr(layer, "layer_norm", None) for layer in self.layers]
        if isinstance(norms[0], nn.GroupNorm):
            windows = signal.unfold(0, *self.shapes[0])
            weights[0], norms[0] = _normalized(self.matrices[0], windows, norms[0]), None
        hop, blocks = FRAMES_A_BLOCK * step, []
        for start in range(0, len(signal) - field + 1, hop):
            x = signal[start : start + hop - step + field, None]
            for layer, shape, weight, norm in zip(
                self.layers, self.shapes, weights, norms, strict=True
            ):
                x = products(x.unfold(0, *shape).mT.flatten(1).contiguous(), *weight)
                x = layer.activation(norm(x) if norm else x)
            blocks.append(x)
        return torch.cat(blocks).T[None]


def _normalized(matrix: Tensor, windows: Tensor, norm: nn.GroupNorm) -> tuple[Tensor, Tensor]:
    """The weights and biases that give each channel the norm's mean and variance over all windows.

    The channels' own means and variances follow from the windows', since the layer is linear.
    """
    weights, samples = matrix.double(), windows.double()
    variance = (weights @ samples.T.cov(correction=0) * weights).sum(1)
    weights = weights * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
    return weights.float(), (norm.bias - weights @ samples.mean(0)).float()
