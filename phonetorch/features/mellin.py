"""Mellin features: a spectral envelope's shape, whatever the length of the vocal tract."""

import math

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.settings import NonNegative, Positive, Share, Size
from phonetorch.features.filterbanks import bark
from phonetorch.features.plp import PLP
from phonetorch.features.scale_transform import mellin_matrix
from phonetorch.features.spectral import Spectral

ENVELOPE_POINTS = 96
MELLIN_POINTS = 256
# Keeps the gradient of a magnitude finite on digital silence.
TINY = 1e-20


class Mellin(Spectral):
    """The log envelope's mean, and the magnitudes of its Mellin transform along frequency in Hz.

    Attributes:
        low: Where the envelope begins, in Hz.
        high: Where it ends, in Hz, or at Nyquist if that is lower.
        taper: The share of the log-frequency axis that a Tukey window fades.
    """

    coefficients: Size = 13
    low: Positive = 175.0
    high: Positive = 5500.0
    taper: Share = 0.45

    def log_envelope(self, sums: Tensor) -> Tensor:
        """The log power at `grid`, shape (points, frames)."""
        raise NotImplementedError

    @property
    def grid(self) -> Tensor:
        top = min(self.high, self.sample_rate / 2)
        return torch.linspace(self.low, top, ENVELOPE_POINTS, dtype=torch.float64)

    def setup(self) -> None:
        grid = self.grid
        low, high = float(grid[0]), float(grid[-1])
        if low >= high or self.coefficients > MELLIN_POINTS:
            raise InputError(
                f"features.low must lie below {high:g} Hz, with 256 coefficients at most."
            )
        super().setup()
        position = torch.linspace(0, 1, MELLIN_POINTS, dtype=torch.float64)
        points = (low * (high / low) ** position - low) / (grid[1] - grid[0])
        edge = torch.minimum(position, 1 - position) * 2 / max(self.taper, 1e-9)
        window = torch.sin(edge.clamp(max=1) * math.pi / 2) ** 2 / MELLIN_POINTS
        size = MELLIN_POINTS * 5 // 2
        basis = mellin_matrix(len(grid), points, window, size)
        tilt = mellin_matrix(len(grid), points, window * (position - 0.5))[0].real
        # Level and slope would leak into every coefficient through the window, so the best
        # straight line over log frequency is taken out first.
        line = torch.stack([torch.ones_like(position), position - 0.5])
        fitted = torch.linalg.solve(line * window @ line.T, torch.stack([basis[0].real, tilt]))
        leaks = torch.fft.rfft(line * window, n=size)
        wanted = (basis - leaks.T @ fitted.to(basis.dtype))[1 : self.coefficients]
        self.basis = self.constant(torch.cat([wanted.real, wanted.imag]))

    def finish(self, sums: Tensor) -> Tensor:
        envelope = self.log_envelope(sums)
        real, imaginary = (self.basis @ envelope).square_().chunk(2)
        return torch.cat([envelope.mean(0, keepdim=True), (real + imaginary).add_(TINY).sqrt_()])


class MellinMFCC(Mellin):
    """The envelope is smoothed by a filter bank, as in MFCC.

    Attributes:
        smoothing: The Gaussian filters' standard deviation at 0 Hz.
        widening: What it gains for each Hz. Filters that widen blur all vocal tracts alike.

    Example:
        >>> import torch
        >>> MellinMFCC(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 13])
    """

    smoothing: Positive = 60.0
    widening: NonNegative = 0.04

    def weights(self, hertz: Tensor) -> Tensor:
        centres = self.grid[:, None]
        widths = self.smoothing + self.widening * centres
        return (-0.5 * ((hertz - centres) / widths) ** 2).softmax(1)

    def log_envelope(self, sums: Tensor) -> Tensor:
        return sums.log_()


class MellinPLP(Mellin, PLP):
    """The envelope is PLP's all-pole model of the auditory spectrum, read off in Hz.

    Example:
        >>> import torch
        >>> MellinPLP(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 13])
    """

    preemphasis: Share = 0.0
    bands: Size | None = 40
    order: Size = 10

    def setup(self) -> None:
        super().setup()
        angles = torch.pi * bark(self.grid) / bark(torch.tensor(self.sample_rate / 2))
        phases = angles[:, None] * torch.arange(self.order + 1)
        self.response = self.constant(torch.cat([phases.cos(), phases.sin()]))

    def log_envelope(self, sums: Tensor) -> Tensor:
        a, gain = self.all_pole(sums)
        inverse = torch.addmm(self.response[:, :1], self.response[:, 1:], a, alpha=-1)
        real, imaginary = inverse.square_().chunk(2)
        # The model is of loudness: undo its power of 0.33.
        return torch.div(gain, real + imaginary).log_().div_(0.33)
