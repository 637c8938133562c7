"""Mellin features: a spectral envelope's shape, whatever the length of the vocal tract."""

import math
from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.files import read_json
from phonetorch.core.settings import NonNegative, Positive, Share, Size
from phonetorch.features.filterbanks import bark
from phonetorch.features.plp import PLP
from phonetorch.features.scale_transform import mellin_matrix
from phonetorch.features.scales import (
    JUDGED_BAND,
    SCALES,
    TERMS,
    Scales,
    midpoints,
    readings,
    series,
)
from phonetorch.features.spectral import Spectral
from phonetorch.ops.device import budget

ENVELOPE_POINTS = 96
MELLIN_POINTS = 256
SCALED_POINTS = 64
# Keeps the gradient of a magnitude finite on digital silence.
TINY = 1e-20
# In Hz, with phases and without.
USUAL_BANDS = {True: (120.0, 7600.0), False: (175.0, 5500.0)}
# By `scripts/mellin_references.py`.
REFERENCES = Path(__file__).with_name("mellin_references.json")


class Mellin(Spectral):
    """The log envelope's Mellin transform along frequency in Hz.

    Attributes:
        phase: True gives the transform's cosine form, at one scale for each speaker. False gives
            the envelope's mean and the magnitudes, which need no scale.
        low: Where the envelope begins, in Hz.
        high: Where it ends, in Hz, or at Nyquist if that is lower.
        power: With phases, the envelope is raised to this, so that its valleys count for less.
            0 takes its logarithm.
        taper: Without phases, the share of the log-frequency axis that a Tukey window fades.
    """

    # The name of its mixture among the `REFERENCES`.
    envelope: ClassVar[str] = "mfcc"

    phase: bool = True
    coefficients: Size = 13
    low: Positive | None = None
    high: Positive | None = None
    power: Share = 0.05
    taper: Share = 0.45

    def log_envelope(self, sums: Tensor) -> Tensor:
        """The log power at `grid`, shape (points, frames)."""
        raise NotImplementedError

    @property
    def band(self) -> tuple[float, float]:
        low, high = USUAL_BANDS[self.phase]
        return self.low or low, min(self.high or high, self.sample_rate / 2)

    @property
    def whole_band(self) -> tuple[float, float]:
        """What the band and the search for a scale can reach at any scale."""
        (low, high), widest = self.band, math.exp(SCALES[-1])
        low, high = min(low, JUDGED_BAND[0]), max(high, JUDGED_BAND[1])
        return low / widest, min(high * widest, self.sample_rate / 2)

    @property
    def grid(self) -> Tensor:
        if not self.phase:
            return torch.linspace(*self.band, ENVELOPE_POINTS, dtype=torch.float64)
        low, high = self.whole_band
        return low * (high / low) ** midpoints(ENVELOPE_POINTS)

    @property
    def adapts(self) -> bool:
        return self.phase

    def setup(self) -> None:
        (low, high), most = self.band, TERMS if self.phase else MELLIN_POINTS
        if low >= high or self.coefficients > most:
            raise InputError(
                f"features.low must lie below {high:g} Hz, with {most} coefficients at most."
            )
        super().setup()
        if not self.phase:
            self.basis = self.constant(self._magnitudes_basis())
            return
        self.basis = self.constant(series(TERMS, ENVELOPE_POINTS).T)
        self.readings = self.constant(readings(self.whole_band, self.band, SCALED_POINTS))
        self.series = self.constant(series(self.coefficients, SCALED_POINTS))
        self.scales = Scales(self.whole_band, read_json(REFERENCES)[self.envelope])

    def adapted(self, values: Tensor, lengths: Tensor, speakers: Tensor) -> Tensor:
        with torch.no_grad():
            numbers = self.scales(self.scales.sample(values, lengths, speakers))
        owners = torch.segment_reduce(speakers.float(), "max", lengths=lengths, unsafe=True)
        parts = zip(values.split(lengths.tolist()), numbers[owners.long()].tolist(), strict=True)
        return torch.cat([self._scaled(part, number) for part, number in parts])

    def _scaled(self, values: Tensor, number: int) -> Tensor:
        readings = self.readings[number]
        if not self.power:
            return values @ (readings @ self.series)
        shapes, totals = [], []
        for block in values.split(budget(values.device).mapped_values // SCALED_POINTS):
            envelope = block @ readings
            totals.append(envelope.logsumexp(1, keepdim=True))
            shapes.append((self.power * (envelope - totals[-1])).expm1() @ self.series)
        # From around each frame's own level to that of the loud frames, so that a gain moves only
        # the first coefficient.
        powers = torch.cat(totals)
        level = (powers.softmax(0) * powers).sum()
        shift = self.power * (powers - level)
        offset = (shift.expm1() / self.power + level) * self.series.sum(0)
        return torch.cat(shapes) * shift.exp() / self.power + offset

    def _magnitudes_basis(self) -> Tensor:
        grid, (low, high) = self.grid, self.band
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
        return torch.cat([wanted.real, wanted.imag])

    def finish(self, sums: Tensor) -> Tensor:
        envelope = self.log_envelope(sums)
        if self.phase:
            return self.basis @ envelope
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


class MellinPLP(Mellin, PLP):  # type: ignore[misc]
    """The envelope is PLP's all-pole model of the auditory spectrum, read off in Hz.

    Example:
        >>> import torch
        >>> MellinPLP(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 13])
    """

    envelope: ClassVar[str] = "plp"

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
