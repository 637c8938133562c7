"""Mellin features: a spectral envelope's shape, whatever the length of the vocal tract."""

import math

import torch
from torch import Tensor

from phonetorch.errors import InputError
from phonetorch.features.filterbanks import bark
from phonetorch.features.plp import PLP
from phonetorch.features.scale_transform import mellin_matrix
from phonetorch.features.spectral import Spectral
from phonetorch.settings import Count, NonNegative, Positive, Share

ENVELOPE_POINTS = 96
MELLIN_POINTS = 256


class Mellin(Spectral):
    """Magnitudes of the Mellin transform, along frequency in Hz, of a compressed envelope.

    Attributes:
        low: Where the envelope begins, in Hz.
        high: Where it ends, in Hz, or at Nyquist if that is lower.
        power: The envelope's compression. 0 takes the logarithm.
        taper: The share of the log-frequency axis that a Tukey window fades.
    """

    coefficients: Count = 12
    low: Positive = 200.0
    high: Positive = 5500.0
    power: NonNegative = 0.15
    taper: Share = 0.3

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
        basis = mellin_matrix(len(grid), points, window, 2 * MELLIN_POINTS)
        # Take out what the envelope's mean would leak into each coefficient through the window.
        basis = basis - basis.sum(1, keepdim=True) * basis[0] / basis[0].sum()
        wanted = basis[1 : self.coefficients + 1]
        self.basis = self.constant(torch.cat([wanted.real, wanted.imag]))

    def magnitudes(self, log_envelope: Tensor) -> Tensor:
        """(points, frames) to (coefficients, frames)."""
        envelope = log_envelope.mul_(self.power).exp_() if self.power else log_envelope
        real, imaginary = (self.basis @ envelope).square_().chunk(2)
        return (real + imaginary).sqrt_()

    def finish(self, sums: Tensor) -> Tensor:
        return self.magnitudes(self.log_envelope(sums))


class MellinMFCC(Mellin):
    """The envelope is smoothed by a filter bank, as in MFCC.

    Attributes:
        smoothing: The Gaussian filters' standard deviation, in Hz.
    """

    smoothing: Positive = 100.0

    def weights(self, hertz: Tensor) -> Tensor:
        return (-0.5 * ((hertz - self.grid[:, None]) / self.smoothing) ** 2).softmax(1)

    def log_envelope(self, sums: Tensor) -> Tensor:
        return sums.log_()


class MellinPLP(Mellin, PLP):
    """The envelope is PLP's all-pole model of the auditory spectrum, read off in Hz."""

    preemphasis: Share = 0.0
    bands: Count | None = 40
    order: Count = 16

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
        return torch.div(gain, real.add_(imaginary)).log_().div_(0.33)
