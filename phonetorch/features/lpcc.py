"""Linear prediction cepstral coefficients."""

from torch import Tensor

from phonetorch.core.settings import Positive, Size
from phonetorch.features.lpc import cepstrum, lag_weights, levinson
from phonetorch.features.spectral import Spectral, fast_length

# White noise 60 dB below the frame's power keeps the predictor of a pure tone stable.
CONDITIONING = 1e-6


class LPCC(Spectral):
    """Cepstra, c0 included, of an all-pole model fitted by the autocorrelation method.

    Example:
        >>> import torch
        >>> LPCC(sample_rate=16000)(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 17])
    """

    window: Positive = 0.03
    order: Size = 16
    coefficients: Size = 17

    @property
    def n_fft(self) -> int:
        # Room for the lags, so that the circular autocorrelation is the linear one.
        return fast_length(self.size + self.order)

    def weights(self, hertz: Tensor) -> Tensor:
        weights = lag_weights(len(hertz), self.order)
        weights[0] *= 1 + CONDITIONING
        return weights

    def finish(self, sums: Tensor) -> Tensor:
        return cepstrum(*levinson(sums), self.coefficients)
