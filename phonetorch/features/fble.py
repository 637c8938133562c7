"""Filter bank log energies on the Bark scale."""

import torch
from torch import Tensor

from phonetorch.core.settings import Size
from phonetorch.features.filterbanks import bark, from_bark, require_filled, triangles
from phonetorch.features.spectral import Spectral


class FBLE(Spectral):
    """Log energies of triangular filters, evenly spaced in Bark from 0 Hz to Nyquist.

    Example:
        >>> import torch
        >>> FBLE(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 24])
    """

    bands: Size = 24

    def weights(self, hertz: Tensor) -> Tensor:
        barks = torch.linspace(0, float(bark(hertz[-1])), self.bands + 2, dtype=hertz.dtype)
        return require_filled(triangles(hertz, from_bark(barks)))

    def finish(self, sums: Tensor) -> Tensor:
        return sums.log_()
