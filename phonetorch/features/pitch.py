"""Pitch from the peaks of the autocorrelation (Boersma, 1993), and intensity."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from phonetorch.core.settings import Positive, Share
from phonetorch.features.spectral import Spectral, fast_length

LOWEST, HIGHEST, LAGS = 60.0, 600.0, 160
# In Hz. Above this, harmonics are blurred by jitter, and say little.
BAND = 1200.0
# What a candidate loses for each octave down, and for each octave that it lies further than the
# third from its neighbours' pitch.
OCTAVE_COST, JUMP_COST, JUMP = 0.03, 0.25, 0.3
# Audio is read with its speech at this power, which is called 70 dB.
SPEECH_POWER, SPEECH_DB = 0.01, 70.0


class Voice(NamedTuple):
    """For each frame: pitch in octaves above 1 Hz, `voicing` from 0 to 1, and power."""

    octaves: Tensor
    voicing: Tensor
    power: Tensor

    @property
    def decibels(self) -> Tensor:
        return 10 * (self.power / SPEECH_POWER).log10() + SPEECH_DB


class Periodicity(Spectral):
    """Each frame's power, followed by its normalised autocorrelation at each pitch."""

    window: Positive = 0.05
    preemphasis: Share = 0.0

    @property
    def n_fft(self) -> int:
        return fast_length(self.size + round(self.sample_rate / LOWEST / 2))

    def setup(self) -> None:
        super().setup()
        self.octaves = self.constant(self._octaves())

    def _octaves(self) -> Tensor:
        return torch.linspace(math.log2(LOWEST), math.log2(HIGHEST), LAGS, dtype=torch.float64)

    def weights(self, hertz: Tensor) -> Tensor:
        window = torch.hamming_window(self.size, periodic=False, dtype=torch.float64)
        cosines = torch.cos(math.tau * hertz / self._octaves().exp2()[:, None])
        own = torch.fft.rfft(window, self.n_fft).abs().square()
        own[0] /= 2
        band = (hertz > LOWEST / 2) * (1 - hertz / BAND).clamp(min=0)
        power = torch.ones_like(hertz) * 2 / (self.n_fft * window.square().sum())
        return torch.cat(
            [power[None], band[None], cosines * band / (cosines @ own / own.sum())[:, None]]
        )

    def finish(self, sums: Tensor) -> Tensor:
        return torch.cat([sums[:1], sums[2:] / sums[1]])

    def voice(self, frames: Tensor, usual: Tensor | None = None) -> Voice:
        """From its frames. `usual` is the pitch around each, from which a jump is suspect."""
        strengths = frames[:, 1:]
        merits = strengths + OCTAVE_COST * self.octaves
        if usual is not None:
            merits -= JUMP_COST * (self.octaves - usual[:, None]).abs_().sub_(JUMP).clamp_(min=0)
        best = merits.max(1, keepdim=True).indices.clamp_(1, LAGS - 2)
        below, peak, above = (strengths.gather(1, best + step)[:, 0] for step in (-1, 0, 1))
        offset = ((above - below) / (4 * peak - 2 * (above + below)).clamp(min=1e-6)).clamp(-1, 1)
        octaves = self.octaves[best[:, 0]] + offset * (self.octaves[1] - self.octaves[0])
        return Voice(octaves, peak.clamp(0, 1), frames[:, 0])
