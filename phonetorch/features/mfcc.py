"""Mel filter bank log energies, and their cepstra."""

import warnings

from torch import Tensor
from torchaudio.functional import create_dct, melscale_fbanks

from phonetorch.core.errors import InputError
from phonetorch.core.settings import Size
from phonetorch.features.filterbanks import require_filled
from phonetorch.features.spectral import Spectral

LOWEST_HERTZ = 20.0


class LogMel(Spectral):
    """Log energies of triangular filters on HTK's mel scale.

    Example:
        >>> import torch
        >>> LogMel(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 40])
    """

    bands: Size = 40

    def weights(self, hertz: Tensor) -> Tensor:
        top = self.sample_rate / 2
        with warnings.catch_warnings(action="ignore"):
            filters = melscale_fbanks(len(hertz), LOWEST_HERTZ, top, self.bands, self.sample_rate)
        return require_filled(filters.T.double())

    def finish(self, sums: Tensor) -> Tensor:
        return sums.log_()


class MFCC(LogMel):
    """The orthonormal DCT of the mel log energies, c0 included.

    Example:
        >>> import torch
        >>> MFCC(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 17])
    """

    coefficients: Size = 17

    def setup(self) -> None:
        if self.coefficients > self.bands:
            raise InputError(f"features.coefficients cannot exceed the {self.bands} bands.")
        super().setup()
        self.dct = self.constant(create_dct(self.coefficients, self.bands, "ortho").T)

    def finish(self, sums: Tensor) -> Tensor:
        return self.dct @ super().finish(sums)
