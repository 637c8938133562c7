"""Perceptual linear prediction (Hermansky, 1990)."""

import math

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.settings import Share, Size
from phonetorch.features.filterbanks import bark, from_bark
from phonetorch.features.lpc import cepstrum, lag_weights, levinson
from phonetorch.features.spectral import Spectral


class PLP(Spectral):
    """Cepstra, c0 included, of an all-pole model of the auditory spectrum.

    The equal-loudness curve does the work of pre-emphasis.

    Attributes:
        bands: Critical bands from 0 Hz to Nyquist. None places them about 1 Bark apart.

    Example:
        >>> import torch
        >>> PLP(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 13])
    """

    preemphasis: Share = 0.0
    bands: Size | None = None
    order: Size = 12
    coefficients: Size = 13

    def weights(self, hertz: Tensor) -> Tensor:
        top = float(bark(hertz[-1]))
        centres = torch.linspace(0, top, self.bands or math.ceil(top) + 1, dtype=hertz.dtype)
        # The masking curve is flat for a Bark, and falls by 10 dB a Bark below that and 25 above.
        distance = bark(hertz) - centres[:, None]
        masking = 10 ** torch.minimum(distance + 0.5, -2.5 * (distance - 0.5)).clamp(max=0)
        square = from_bark(centres) ** 2
        loudness = (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
        weights = loudness[:, None] * masking
        # The outermost bands reach past the spectrum, so they repeat their neighbours.
        return torch.cat([weights[1:2], weights[1:-1], weights[-2:-1]])

    def setup(self) -> None:
        super().setup()
        if self.order >= len(self.projection):
            raise InputError(f"features.order must be below the {len(self.projection)} bands.")
        self.lags = self.constant(lag_weights(len(self.projection), self.order))

    def all_pole(self, sums: Tensor) -> tuple[Tensor, Tensor]:
        """The predictor and gain of the bands' loudness, which is intensity to the power 0.33."""
        return levinson(self.lags @ sums.log_().mul_(0.33).exp_())

    def finish(self, sums: Tensor) -> Tensor:
        return cepstrum(*self.all_pole(sums), self.coefficients)
