"""The convolutions over frames that a classifier's TDNN and a recogniser's have in common."""

import math
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from phonetorch.models.neural.network import Dropout

# Wider frames, such as an encoder's, are no spectra, and get no convolution along frequency.
MOST_BANDS = 128
LONGEST_DILATION = 4


class Trunk(nn.Module):
    """Convolutions over time and frequency, and then dilated residual ones over time.

    Args:
        blocks: How many residual convolutions over time and frequency follow the first two.
        stride: The trunk takes one step for so many frames.
    """

    def __init__(
        self,
        dims: int,
        channels: int,
        width: int,
        layers: int,
        blocks: int = 0,
        stride: int = 1,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        channels, self.stride = channels if dims <= MOST_BANDS else 0, stride
        self.spectral = nn.ModuleList(
            [
                nn.Conv2d(1, channels, (3, 5), (1, 2), (1, 2)),
                nn.Conv2d(channels, channels, 3, (stride, 2), 1),
                *(nn.Conv2d(channels, channels, 3, 1, 1) for _ in range(blocks)),
            ]
            if channels
            else []
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.entry = nn.Linear(channels * math.ceil(dims / 4) or dims, width)
        dilations = [1 + i % LONGEST_DILATION for i in range(layers)]
        self.temporal: Any = nn.ModuleList(Convolution(width, dilation) for dilation in dilations)
        self.drop, self.frame_norm = Dropout(dropout), nn.LayerNorm(width)
        # The frames on each side that an output depends on.
        self.reach = stride * (len(self.spectral) + sum(dilations))

    def matrices(self) -> list[Tensor]:
        """The weights that Muon trains."""
        return [self.entry.weight, *(convolution.linear.weight for convolution in self.temporal)]

    def forward(self, values: Tensor, present: Tensor | None = None) -> Tensor:
        """(excerpts, frames, dims) to (excerpts, frames / stride, width).

        Args:
            present: 0 for the frames that nothing may hear, shape (excerpts, frames, 1).
        """

        def blanked(h: Tensor) -> Tensor:
            if present is None:
                return h
            own = present[:, :: present.shape[1] // h.shape[-2]].to(h.dtype)
            return h * (own[:, None] if h.ndim == 4 else own)

        h = blanked(values)[:, None]
        for number, layer in enumerate(self.spectral):
            heard = blanked(layer(h).relu_())
            h = heard if number < 2 else h + heard
        h = h if self.spectral else h[:, :, :: self.stride]
        h = self.entry(h.permute(0, 2, 3, 1).flatten(2))
        for layer in self.temporal:
            h = h + self.drop(layer(blanked(layer.norm(h))).relu_())
        return self.frame_norm(h)


class Convolution(nn.Module):
    """A three-tap convolution along rows, as one matrix product. Its input goes through `norm`."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(width), nn.Linear(3 * width, width)
        self.dilation = dilation

    @torch.no_grad()
    def deaf(self) -> Self:
        """Zero the outer taps. Random ones would add noise where training never moves them."""
        before, _, after = self.linear.weight.chunk(3, 1)
        before.zero_()
        after.zero_()
        return self

    def forward(self, x: Tensor, linked: Tensor | None = None) -> Tensor:
        """`linked` says which rows may hear the next."""
        d = self.dilation
        exact = x.is_cpu and not (self.training or torch.is_autocast_enabled("cpu"))
        if exact and linked is None and len(x) == 1:
            return self._in_pairs(x[0])[None]
        before, after = x[..., :-d, :], x[..., d:, :]
        if linked is not None:
            before, after = before * linked, after * linked
        return self.linear(torch.cat([pad(before, (0, 0, d, 0)), x, pad(after, (0, 0, 0, d))], -1))

    def _in_pairs(self, x: Tensor) -> Tensor:
        """The same by Winograd's F(2, 3), with four products for two rows in place of six."""
        d, (rows, width) = self.dilation, x.shape
        blocks = pad(x, (0, 0, d, d + -rows % (2 * d))).view(-1, 2, d, width)
        (a, b), (c, e) = blocks[:-1].unbind(1), blocks[1:].unbind(1)
        before, own, after = self.linear.weight.T.chunk(3)
        outer = before + after
        even = torch.addmm(self.linear.bias, (b + c).flatten(0, 1), outer + own, alpha=0.5)
        odd = (c - b).flatten(0, 1) @ (outer - own)
        first = even.add(odd, alpha=0.5).addmm_((a - c).flatten(0, 1), before)
        second = even.sub_(odd, alpha=0.5).addmm_((e - b).flatten(0, 1), after)
        return torch.stack([first.view_as(a), second.view_as(a)], 1).view(-1, width)[:rows]
