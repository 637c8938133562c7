"""Pitch from the peaks of the autocorrelation (Boersma, 1993), and intensity."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from phonetorch.core.settings import Positive, Share
from phonetorch.features.spectral import Spectral, fast_length

LOWEST, HIGHEST, LAGS = 60.0, 600.0, 160
# In Hz. Above this, harmonics are blurred by jitter, and say little.
BAND = 1200.0
# What a candidate loses for each octave down, and for each octave from its neighbours' pitch.
OCTAVE_COST, JUMP_COST = 0.03, 0.25
# Audio is read with its speech at this power, which is called 70 dB.
SPEECH_POWER, SPEECH_DB = 0.01, 70.0


class Periodicity(Spectral):
    """Each frame's power, followed by its normalised autocorrelation at `pitches`."""

    window: Positive = 0.05
    preemphasis: Share = 0.0

    @property
    def n_fft(self) -> int:
        return fast_length(self.size + round(self.sample_rate / LOWEST / 2))

    def setup(self) -> None:
        super().setup()
        self.octaves = self.constant(self._octaves()[:, None])

    def _octaves(self) -> Tensor:
        return torch.linspace(math.log2(LOWEST), math.log2(HIGHEST), LAGS, dtype=torch.float64)

    def weights(self, hertz: Tensor) -> Tensor:
        window = torch.hamming_window(self.size, periodic=False, dtype=torch.float64)
        cosines = torch.cos(math.tau * hertz / self._octaves().exp2()[:, None])
        own = torch.fft.rfft(window, self.n_fft).abs().square()
        own[0] /= 2
        band = (hertz > LOWEST / 2) * (1 - hertz / BAND).clamp(min=0)
        power = torch.ones_like(hertz) * 2 / (self.n_fft * window.square().sum())
        return torch.cat([power[None], band[None], cosines * band / (cosines @ own / own.sum())[:, None]])

    def finish(self, sums: Tensor) -> Tensor:
        return torch.cat([sums[:1], sums[2:] / sums[1]])

    def track(self, frames: Tensor, around: Callable[[Tensor], Tensor]) -> Tensor:
        """From its frames to pitch in Hz, intensity in dB and voicing from 0 to 1, shape (3, frames).

        Args:
            around: Sums rows (n, frames) over each frame's neighbourhood.
        """
        power, strengths = frames[:, 0], frames[:, 1:].T
        merits = strengths + OCTAVE_COST * self.octaves
        best = merits.argmax(0, keepdim=True)
        weights = power * strengths.gather(0, best).clamp(min=0.01).pow(4)
        sums = around(torch.cat([weights * self.octaves[best[0], 0], weights]))
        # Only a jump of an octave or so is suspect.
        jumps = (self.octaves - sums[0] / sums[1]).abs().sub(0.3).clamp(min=0)
        best = (merits - JUMP_COST * jumps).argmax(0, keepdim=True).clamp(1, LAGS - 2)
        below, peak, above = (strengths.gather(0, best + step)[0] for step in (-1, 0, 1))
        offset = ((above - below) / (4 * peak - 2 * (above + below)).clamp(min=1e-6)).clamp(-1, 1)
        octave = self.octaves[best[0], 0] + offset * (self.octaves[1] - self.octaves[0])
        level = 10 * (power / SPEECH_POWER).log10() + SPEECH_DB
        return torch.stack([octave.exp2(), level, peak.clamp(0, 1)])
