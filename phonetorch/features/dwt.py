"""Log energies of a wavelet packet decomposition."""

from math import comb
from typing import Annotated

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.settings import between
from phonetorch.features.spectral import Spectral


class DWT(Spectral):
    """Band energies of each frame's undecimated Daubechies wavelet transform, low to high.

    Such a band's energy is the power spectrum weighted by the band's squared response, so the
    coefficients themselves are never formed. It equals the decimated transform's energy averaged
    over all shifts of the frame, and so does not flicker with the frame's position.

    Attributes:
        moments: The wavelet's vanishing moments: 12 is db12.
        levels: How often the lowest band is halved.
        splits: How often each octave is halved again, down to the width of the lowest band.
            0 gives the plain wavelet transform, with one band an octave.

    Example:
        >>> import torch
        >>> DWT(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 32])
    """

    moments: Annotated[int, between(1, 38)] = 12
    levels: Annotated[int, between(1, 16)] = 6
    splits: Annotated[int, between(0, 16)] = 3

    def weights(self, hertz: Tensor) -> Tensor:
        if 2**self.levels > self.n_fft / 2:
            raise InputError("features.levels is too deep for the window.")
        angles = 2 * torch.pi * hertz / self.sample_rate

        def halves(band: Tensor, depth: int, mirrored: bool) -> list[Tensor]:
            low = daubechies_power(angles * 2**depth, self.moments)
            # Decimating a high band mirrors its spectrum, so its children swap places.
            return [band * low, band * (1 - low)][:: -1 if mirrored else 1]

        rest = torch.ones_like(angles)
        bands: list[Tensor] = []
        for level in range(self.levels):
            rest, octave = halves(rest, level, mirrored=False)
            parts = [octave]
            for depth in range(level + 1, min(level + 1 + self.splits, self.levels)):
                parts = [
                    half
                    for i, part in enumerate(parts)
                    for half in halves(part, depth, mirrored=(len(parts) + i) % 2 == 1)
                ]
            bands = parts + bands
        return torch.stack([rest, *bands]).clamp(min=0)

    def finish(self, sums: Tensor) -> Tensor:
        return sums.log_()


def daubechies_power(angles: Tensor, moments: int) -> Tensor:
    """The squared response of Daubechies' low-pass filter, scaled to 1 at 0 Hz."""
    y = torch.sin(angles / 2) ** 2
    series = torch.stack([float(comb(moments - 1 + k, k)) * y**k for k in range(moments)])
    return (1 - y) ** moments * series.sum(0)
